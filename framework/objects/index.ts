export * from './kinds.js';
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
export {
  aSelector,
  matchesSelector,
  parseSelector,
  type Selector,
  SelectorError,
  selectorOf,
  selectorText,
} from './selector.js';
export { summarize } from './summary.js';
