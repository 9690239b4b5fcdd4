export { type Annotations, appendToMessage, Attempt, DEFAULT_TIMEOUT, haltIfInterrupted } from './attempt.js';
export type { TestFacts } from './attempt.js';
export { clusterContext, type ClusterContext, type Sandbox, type TestContext } from './context.js';
export { TestRun } from './run.js';
export { checkNeeds, isSlowRun, type Needs, parseShard, type Shard, shareOf, SLOW_REASON } from './selection.js';
export { type Adapter, addUse, declareCluster, declareNamespace, type NamespaceOptions } from './suite.js';
export { type Outcome, type TestOptions, TestSuite, type WholeTest } from './suite.js';
