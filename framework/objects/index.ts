export {
  CONTROLLER_REVISION,
  DAEMON_SET,
  DEPLOYMENT,
  ENDPOINT_SLICE,
  JOB,
  POD,
  REPLICA_SET,
  STATEFUL_SET,
} from './kinds.js';
export {
  byName,
  type Condition,
  conditionOf,
  conditionsOf,
  containerStatusesOf,
  hasCondition,
  ipsOf,
  isFinished,
  isPodReady,
  isServing,
  isTerminating,
  nameOf,
  uidOf,
} from './readers.js';
export { matchesSelector, parseSelector, type Selector, SelectorError, selectorOf, selectorText } from './selector.js';
export { summarize } from './summary.js';
