export { isSlowRun, type Needs } from '../harness/index.js';
export type { ClusterOptions, KubeproofConfig } from '../launch/index.js';
export { concurrently, type ConcurrentOptions, type DefineScenario } from './concurrently.js';
export type { ClusterContext, Sandbox, TestContext } from './context.js';
export type { Annotations } from './facts.js';
export { disruptive, slow, type TestOptions } from './special-tests.js';
export { type NamespaceOptions, useCluster, useNamespace } from './use.js';
