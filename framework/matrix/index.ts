export { clearCell } from './cell-results.js';
export { type Ended, type Kubeproof, runCell } from './cell.js';
export { describeCell, readMatrix, selectCells } from './file.js';
export { clearGrid, publishGrid } from './publish.js';
export { type RunFlags, runSuites, SUITES } from './run-suites.js';
