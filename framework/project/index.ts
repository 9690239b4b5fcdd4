export { type InitFlags, initProject } from './init.js';
export { openRun, type RunFlags, runRounds, runTests, selectionEnv, type TestFlags } from './run-tests.js';
export { RUNNERS } from './runner.js';
export { show, type ShowFlags } from './show.js';
export { printStatus } from './status.js';
