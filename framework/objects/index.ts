export * from './kinds.js';
export * from './readers.js';
export * from './selector.js';
