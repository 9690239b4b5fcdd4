export * from './fetch.js';
export { listAll } from './protocol.js';
export { type Change, ObjectSet } from './object-set.js';
export { matcherOf, type Observation, observe } from './observe.js';
