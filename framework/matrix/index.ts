export { type MatrixFlags, runMatrix } from './run.js';
export { runSuites, SUITES } from './run-suites.js';
