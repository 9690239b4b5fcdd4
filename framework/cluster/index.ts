export type { Applied, ApplyFileOptions, ApplyOptions, CreateOptions, NamespaceOptions } from './apply.js';
export { type Actor, Cluster, clusterOf, podIPsFor } from './cluster.js';
export * from './containers.js';
export {
  fixtureContainer,
  type FixtureControl,
  type FixtureInfo,
  type FixtureOptions,
  type FixturePort,
} from './fixture/fixture.js';
export type { CallResult, FailureCause, Probe, SrvRecord } from './fixture/probe.js';
export type { Traffic, TrafficOptions, TrafficReport } from './fixture/traffic.js';
export type { HelmRelease } from './helm-release.js';
export { Namespace } from './namespace.js';
export { abandonCluster, awaitNamespaceDeletions, collectKept, openCluster } from './open-cluster.js';
export { aCluster, aNamespace, aNamespaceName } from './parameters.js';
export { createServiceAccount, type Grant, type ServiceAccount } from './service-account.js';
export { createServingCertificate, type ServingCertificate } from './serving-certificate.js';
export { assertAlive, ClusterDownError, watchHealth } from './health.js';
export { type BuiltInKinds, defineKind, type Kind, type KindOrName, type ObjectOf } from './typed-kinds.js';
