export { type MatrixFlags, runMatrix } from './run.js';
export { type RunFlags, runSuites, SUITES } from './run-suites.js';
