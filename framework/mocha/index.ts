export { type Annotations, type ClusterContext, isSlowRun, type NamespaceOptions } from '../harness/index.js';
export type { Needs, Sandbox, TestContext, TestOptions } from '../harness/index.js';
export type { ClusterOptions, KubeproofConfig } from '../launch/index.js';
export { concurrently, type ConcurrentOptions, type DefineScenario, disruptive, slow } from './define.js';
export { useCluster, useNamespace } from './define.js';
