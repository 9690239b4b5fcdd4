export * from './waits.js';
export { everyObject, type FailFastOptions, met, type Obstacle, type Rule, unmet } from './rules/rule.js';
export { isStale, staleObstacle } from './rules/workloads.js';
export { type ReadinessOptions, WaitError, waitFor } from './wait-for.js';
