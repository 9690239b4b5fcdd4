export { NotReachedError } from './disturbance.js';
export { intercept } from './intercept.js';
export { InterceptionLimitError } from './traffic.js';
export type * from './types.js';
export type * from './search-types.js';
