export { type MatrixFlags, runMatrix } from './run.js';
export { listSuites, runSuites, SUITES } from './run-suites.js';
