export {
  aFetch,
  aQuery,
  patchParameters,
  queryOf,
  queryWith,
  type DeleteOptions,
  Fetch,
  FetchError,
  type PatchOptions,
  type Query,
} from './fetch.js';
export { listAll } from './protocol.js';
export { type Change, ObjectSet } from './object-set.js';
export { matcherOf, type Observation, observe } from './observe.js';
