export * from './waits.js';
export { everyObject, type FailFastOptions, met, type Obstacle, type Rule, unmet } from './rules/rule.js';
export { whyStillThere } from './rules/deleted.js';
export { type PodNeed, podsThatFit, podWithLog, READY_POD, RUNNING_POD } from './rules/pod-choice.js';
export { controllerOf, isStale, staleObstacle } from './rules/workloads.js';
export { type ReadinessOptions, WaitError, waitFor } from './wait-for.js';
