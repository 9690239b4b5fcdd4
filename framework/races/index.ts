export type * from './types.js';
export type * from './search-types.js';
