import type { KubernetesObject, V1DaemonSet, V1Deployment, V1ReplicaSet } from '@kubernetes/client-node';
import { type Condition, conditionOf, nameOf, REPLICA_SET, uidOf } from '../../objects/index.js';
import { controllerOf, isCurrentReplicaSet } from './lineage.js';
import type { Obstacle, Surroundings } from './verdict.js';

export const describeCondition = ({ type, status, reason, message }: Condition): string =>
  [`${type} is ${status}`, reason, message].filter(Boolean).join(': ');

/** How many pods it wants. A Job has no such number. */
export function desiredPods(workload: KubernetesObject): number | undefined {
  if (workload.kind === 'Job') return undefined;
  if (workload.kind === 'DaemonSet') return (workload as V1DaemonSet).status?.desiredNumberScheduled;
  return (workload as V1Deployment).spec?.replicas ?? 1;
}

/** Whether its status was written for an earlier spec. */
export function isStale(
  object: KubernetesObject,
  observed = (object as V1Deployment).status?.observedGeneration,
): boolean {
  return observed !== undefined && observed < (object.metadata?.generation ?? 0);
}

export function staleObstacle(object: KubernetesObject): Obstacle {
  return { object, why: `its controller has not yet seen generation ${object.metadata?.generation}` };
}

export function jobFailure(job: KubernetesObject): Obstacle | undefined {
  const failed = conditionOf(job, 'Failed');
  return failed?.status === 'True' ? { object: job, why: describeCondition(failed), hopeless: true } : undefined;
}

function missedDeadline(deployment: V1Deployment, surroundings: Surroundings): Obstacle | undefined {
  const progressing = conditionOf(deployment, 'Progressing');
  if (progressing?.reason !== 'ProgressDeadlineExceeded') return undefined;
  // The condition outlives an update for a moment, still naming the old ReplicaSet.
  const current = surroundings
    .related<V1ReplicaSet>(REPLICA_SET)
    ?.find((one) => controllerOf(one)?.uid === uidOf(deployment) && isCurrentReplicaSet(one, deployment));
  const isAboutCurrent = current && progressing.message?.includes(`"${nameOf(current)}"`);
  return isAboutCurrent ? { object: deployment, why: describeCondition(progressing), hopeless: true } : undefined;
}

/** What the workload itself says is wrong. */
export function workloadObstacle(workload: KubernetesObject, surroundings: Surroundings): Obstacle | undefined {
  if (workload.kind === 'Job') return jobFailure(workload);
  if (isStale(workload, (workload as V1Deployment).status?.observedGeneration ?? 0)) return staleObstacle(workload);
  return workload.kind === 'Deployment' ? missedDeadline(workload, surroundings) : undefined;
}
