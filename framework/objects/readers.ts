import type { KubernetesObject, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';

/** What the conditions of all kinds have in common. */
export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
}

export const nameOf = (object: KubernetesObject): string => object.metadata?.name ?? '';

export const uidOf = (object: KubernetesObject): string => object.metadata?.uid ?? '';

export const isTerminating = (object: KubernetesObject): boolean => Boolean(object.metadata?.deletionTimestamp);

export function byName(a: KubernetesObject, b: KubernetesObject): number {
  return nameOf(a) < nameOf(b) ? -1 : nameOf(a) > nameOf(b) ? 1 : 0;
}

export function conditionsOf(object: KubernetesObject): Condition[] {
  return (object as { status?: { conditions?: Condition[] } }).status?.conditions ?? [];
}

export function conditionOf(object: KubernetesObject, type: string): Condition | undefined {
  return conditionsOf(object).find((condition) => condition.type === type);
}

export const hasCondition = (object: KubernetesObject, type: string): boolean =>
  conditionOf(object, type)?.status === 'True';

/** The pod's Ready condition, which stays true for a while after its deletion. */
export const isPodReady = (pod: V1Pod): boolean => hasCondition(pod, 'Ready');

export const isFinished = (pod: V1Pod): boolean => pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';

/** Ready, and neither terminating nor finished. */
export const isServing = (pod: V1Pod): boolean => isPodReady(pod) && !isTerminating(pod) && !isFinished(pod);

/** The primary address first. */
export function ipsOf({ status }: V1Pod): string[] {
  return status?.podIPs?.map(({ ip }) => ip) ?? (status?.podIP ? [status.podIP] : []);
}

/** Init containers first. */
export function containerStatusesOf({ status }: V1Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}
