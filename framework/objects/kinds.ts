import type { KindRef } from '../api/index.js';

/** An object, a query or a reference: whatever says which kind it is of. */
export type OfKind = Partial<KindRef>;

export const POD = { apiVersion: 'v1', kind: 'Pod' };
export const NODE = { apiVersion: 'v1', kind: 'Node' };
export const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace' };
export const SERVICE = { apiVersion: 'v1', kind: 'Service' };
export const SERVICE_ACCOUNT = { apiVersion: 'v1', kind: 'ServiceAccount' };
export const SECRET = { apiVersion: 'v1', kind: 'Secret' };
export const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' };
export const ENDPOINTS = { apiVersion: 'v1', kind: 'Endpoints' };
export const EVENT = { apiVersion: 'v1', kind: 'Event' };
export const VOLUME = { apiVersion: 'v1', kind: 'PersistentVolume' };
export const VOLUME_CLAIM = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
export const REPLICATION_CONTROLLER = { apiVersion: 'v1', kind: 'ReplicationController' };
export const JOB = { apiVersion: 'batch/v1', kind: 'Job' };
export const CRON_JOB = { apiVersion: 'batch/v1', kind: 'CronJob' };
export const DEPLOYMENT = { apiVersion: 'apps/v1', kind: 'Deployment' };
export const REPLICA_SET = { apiVersion: 'apps/v1', kind: 'ReplicaSet' };
export const STATEFUL_SET = { apiVersion: 'apps/v1', kind: 'StatefulSet' };
export const DAEMON_SET = { apiVersion: 'apps/v1', kind: 'DaemonSet' };
export const CONTROLLER_REVISION = { apiVersion: 'apps/v1', kind: 'ControllerRevision' };
export const ENDPOINT_SLICE = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' };
export const CRD = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };

/** The API group, which is empty for the core one. */
export const groupOf = ({ apiVersion = '' }: OfKind): string =>
  apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));

/** A kind is its group and its name, in any version. Custom resources are called Service, Job and Namespace too. */
export function isKind(subject: OfKind, ...kinds: readonly OfKind[]): boolean {
  return kinds.some((one) => one.kind === subject.kind && groupOf(one) === groupOf(subject));
}

/** Such as `Deployment.apps`, for a map's key or a message. */
export function groupKindOf(subject: OfKind): string {
  return [subject.kind, groupOf(subject)].filter(Boolean).join('.');
}

/** The built-in controllers that own pods, directly or through a ReplicaSet. */
export const WORKLOAD_KINDS = [DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB, REPLICATION_CONTROLLER];

/** Whether pods go when this object is deleted. */
export const ownsPods = (subject: OfKind): boolean => isKind(subject, ...WORKLOAD_KINDS, CRON_JOB);
