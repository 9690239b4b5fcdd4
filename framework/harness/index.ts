export { appendToMessage, ForgottenAwaitError, noteOpenSteps } from './failure-message.js';
export { concurrencyCap, isSlowRun, keepsFailures, SLOW_REASON } from './flags.js';
export { keep } from './keep.js';
export { checkNeeds, type Needs, unmetNeed } from './needs.js';
export { parseShard, type Shard, shareOf } from './shards.js';
export { askToKeepSetup, installOnceAmongWorkers } from './shared-setup.js';
export { claimStrayErrors, findUnawaitedCalls } from './stray-errors.js';
