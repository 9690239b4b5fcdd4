export const POD = { apiVersion: 'v1', kind: 'Pod' };
export const JOB = { apiVersion: 'batch/v1', kind: 'Job' };
export const DEPLOYMENT = { apiVersion: 'apps/v1', kind: 'Deployment' };
export const REPLICA_SET = { apiVersion: 'apps/v1', kind: 'ReplicaSet' };
export const STATEFUL_SET = { apiVersion: 'apps/v1', kind: 'StatefulSet' };
export const DAEMON_SET = { apiVersion: 'apps/v1', kind: 'DaemonSet' };
export const CONTROLLER_REVISION = { apiVersion: 'apps/v1', kind: 'ControllerRevision' };
export const ENDPOINT_SLICE = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' };
