export { registerContents, waitUntilReady } from './ready.js';
export { everyObject, type FailFastOptions, met, type Obstacle, type Rule, unmet } from './rules/rule.js';
export { isStale, staleObstacle } from './rules/workloads.js';
export { type ReadinessOptions, WaitError, waitFor } from './wait-for.js';
export {
  type CountOptions,
  countOptions,
  waitUntil,
  waitUntilCondition,
  waitUntilCrdsAreEstablished,
  waitUntilDeleted,
  waitUntilEndpointsAreReady,
  waitUntilJobCompletes,
  waitUntilNodesAreReady,
  waitUntilPodsAreReady,
  waitUntilRolledOut,
  waitUntilSecretHas,
  waitUntilSettled,
} from './waits.js';
