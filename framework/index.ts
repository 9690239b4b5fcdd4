export { type ApiClient, ApiError, type ApiRequest, ConnectionError, isApiError } from './api/index.js';
export type { IpFamily } from './cleanup/index.js';
export {
  type Actor,
  type Applied,
  type ApplyFileOptions,
  type ApplyOptions,
  type BuildOptions,
  attachToPod,
  type BuiltInKinds,
  type CallResult,
  type Cluster,
  containersOnNode,
  type CreateOptions,
  createServiceAccount,
  createServingCertificate,
  defineKind,
  type FailureCause,
  fixtureContainer,
  type FixtureControl,
  type FixtureInfo,
  type FixtureOptions,
  type FixturePort,
  type FollowOptions,
  type Grant,
  type HelmRelease,
  type Kind,
  type KindOrName,
  type LogStream,
  type Namespace,
  type NamespaceOptions,
  type ObjectOf,
  podIPsFor,
  type Probe,
  type ServiceAccount,
  type ExposedHost,
  type ExposeOptions,
  type ServingCertificate,
  signalContainer,
  type SrvRecord,
  type Traffic,
  type TrafficOptions,
  type TrafficReport,
} from './cluster/index.js';
export type { Annotations, ClusterContext, Needs, Sandbox, TestContext, TestOptions } from './harness/index.js';
export { withTest, type WithTestOptions } from './harness/with-test.js';
export {
  type Check,
  type CheckOptions,
  type EventuallyOptions,
  type History,
  HistoryError,
  InconclusiveError,
  join,
  type Joined,
  type LagOptions,
  type Moment,
  record,
  type RecordOptions,
  type View,
} from './history/index.js';
export type { StartOptions } from './kind/index.js';
export {
  connectCluster,
  type ClusterOptions,
  type ConnectOptions,
  type ImageHook,
  type KubeproofConfig,
  type SetupContext,
  startCluster,
} from './launch/index.js';
export { type HostProcess, ProcessExitError, type SpawnOptions } from './os/index.js';
export type { HelmOptions, ManifestInput } from './manifests/index.js';
export type { AttachedContainer, Offers } from './nodes/index.js';
export {
  type Condition,
  conditionOf,
  hasCondition,
  ipsOf,
  isFinished,
  isPodReady,
  isServing,
  isTerminating,
  matchesSelector,
  nameOf,
  type Selector,
  SelectorError,
  summarize,
  uidOf,
} from './objects/index.js';
export type {
  AttachOptions,
  CallPodOptions,
  Component,
  CopyOptions,
  ExecOptions,
  ExecResult,
  LogOptions,
  LogWaitOptions,
  Metrics,
  MetricSample,
  PodRef,
  PodSource,
  PortForward,
} from './pods/index.js';
export { PodError } from './pods/index.js';
export { type Attempt, PermanentError, retry, RetryError, type RetryOptions } from './retry/index.js';
export { overloadDuring, type Resource, step, type WaitOptions } from './scope/index.js';
export { SetupError } from './text/index.js';
export {
  type CountOptions,
  type FailFastOptions,
  type ReadinessOptions,
  WaitError,
  waitUntil,
  waitUntilCondition,
  waitUntilCrdsAreEstablished,
  waitUntilDeleted,
  waitUntilEndpointsAreReady,
  waitUntilJobCompletes,
  waitUntilNodesAreReady,
  waitUntilPodsAreReady,
  waitUntilReady,
  waitUntilRolledOut,
  waitUntilSecretHas,
} from './wait/index.js';
export { type Change, type DeleteOptions, Fetch, FetchError, type PatchOptions, type Query } from './watch/index.js';
