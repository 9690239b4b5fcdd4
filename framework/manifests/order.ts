import type { Manifest } from './manifest.js';

const BEFORE_WORKLOADS = [
  'Namespace',
  'CustomResourceDefinition',
  'PriorityClass',
  'RuntimeClass',
  'StorageClass',
  'IngressClass',
  'ResourceQuota',
  'LimitRange',
  'NetworkPolicy',
  'ServiceAccount',
  'Secret',
  'ConfigMap',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'ClusterRole',
  'Role',
  'ClusterRoleBinding',
  'RoleBinding',
  'Service',
];

/** These send requests to a workload, which must therefore exist first. */
export const SERVED_BY_WORKLOADS = ['APIService', 'MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];

/** Dependencies first, otherwise as written. Custom resources come last, so they go before their operator does. */
export function inDependencyOrder(manifests: Manifest[]): Manifest[] {
  return manifests.toSorted((a, b) => rankOf(a) - rankOf(b));
}

function rankOf({ object: { apiVersion, kind } }: Manifest): number {
  const isBuiltIn = /^([^.]*|[^.]+\.k8s\.io\/.*|rbac\.authorization\.k8s\.io\/.*)$/.test(apiVersion);
  if (!isBuiltIn) return BEFORE_WORKLOADS.length + 2;
  if (SERVED_BY_WORKLOADS.includes(kind)) return BEFORE_WORKLOADS.length + 1;
  return BEFORE_WORKLOADS.includes(kind) ? BEFORE_WORKLOADS.indexOf(kind) : BEFORE_WORKLOADS.length;
}
