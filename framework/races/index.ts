export { NotReachedError } from './disturbance.js';
export { intercept } from './intercept.js';
export { InterceptionLimitError } from './traffic.js';
export type * from './types.js';
export type * from './search-types.js';
export { exploreRaces, type SearchContext } from './explore.js';
export { RaceError } from './search-report.js';
/** @internal */
export type { TrialHost } from './run.js';
