export type { Applied, ApplyFileOptions, ApplyOptions } from './apply.js';
export { type AttachOptions, attachToPod } from './attach-to-pod.js';
export { type Actor, Cluster, clusterOf } from './cluster.js';
export type { NamespaceOptions } from './create-namespace.js';
export {
  fixtureContainer,
  type FixtureControl,
  type FixtureInfo,
  type FixtureOptions,
  type FixturePort,
} from './fixture/fixture.js';
export type { CallResult, Probe, SrvRecord } from './fixture/probe.js';
export type { Traffic, TrafficOptions, TrafficReport } from './fixture/traffic.js';
export type { HelmRelease } from './helm-release.js';
export type { FollowOptions, LogStream } from './log-stream.js';
export { Namespace } from './namespace.js';
export { containersOnNode, signalContainer } from './node-containers.js';
export { awaitNamespaceDeletions, collectKept, openCluster } from './open-cluster.js';
export { podIPsFor } from './pod-ips.js';
export { createServiceAccount, type Grant, type ServiceAccount } from './service-account.js';
export { createServingCertificate, type ServingCertificate } from './serving-certificate.js';
export { assertAlive, ClusterDownError, watchHealth } from './health.js';
