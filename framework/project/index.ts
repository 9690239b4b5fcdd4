export { openRun, type RunFlags, runRounds, runTests, type TestFlags } from './run-tests.js';
export { RUNNERS } from './runner.js';
