import type { KubernetesObject, V1DaemonSet, V1Deployment, V1Pod, V1StatefulSet } from '@kubernetes/client-node';
import { conditionOf, isFinished, isTerminating, POD, selectorOf, uidOf } from '../../objects/index.js';
import { matcherOf } from '../../watch/index.js';
import { isLive, withOwners, unreadyObstacles } from './pods-ready.js';
import { everyObject, type Obstacle, type Rule, type RuleContext } from './rule.js';
import { describeCondition, desiredPods, workloadObstacle } from './workloads.js';

function countersOf(workload: KubernetesObject): Record<string, number | undefined> {
  if (workload.kind === 'DaemonSet') {
    const { status } = workload as V1DaemonSet;
    return { updated: status?.updatedNumberScheduled, available: status?.numberAvailable };
  }
  const { spec, status } = workload as V1StatefulSet;
  const isPartial = workload.kind === 'ReplicaSet' || spec?.updateStrategy?.rollingUpdate?.partition;
  return {
    existing: status?.replicas,
    available: status?.availableReplicas,
    ...(!isPartial && { updated: status?.updatedReplicas }),
  };
}

function statusObstacles(workload: KubernetesObject, desired: number): Obstacle[] {
  if (workload.kind === 'DaemonSet' && desired === 0) return [{ object: workload, why: 'no node wants its pod' }];
  const behind = Object.entries(countersOf(workload)).filter(([, number = 0]) => number !== desired);
  if (behind.length === 0) return [];
  const refusal = conditionOf(workload, 'ReplicaFailure');
  const reasons = [
    `it wants ${desired} and has ${behind.map(([state, number = 0]) => `${number} ${state}`).join(', ')}`,
    (workload as V1Deployment).spec?.paused && 'it is paused',
    refusal && describeCondition(refusal),
  ];
  return [{ object: workload, why: reasons.filter(Boolean).join('; ') }];
}

function rolloutObstacles(workload: KubernetesObject, context: RuleContext): Obstacle[] {
  const own = workloadObstacle(workload, context);
  if (own && !own.hopeless) return [own];
  const pods = context.related<V1Pod>(POD);
  if (!pods) return [{ object: workload, why: 'its pods have not been listed yet' }];

  const isSelected = matcherOf({ ...POD, selector: selectorOf((workload as V1Deployment).spec?.selector ?? {}) });
  const candidates = pods.filter((pod) => pod.metadata?.namespace === workload.metadata?.namespace && isSelected(pod));
  const owned = withOwners(candidates, context).filter(
    // An evicted pod stays until it is collected, and is no part of the rollout.
    (one) =>
      (one.revision === 'unknown' || uidOf(one.workload ?? {}) === uidOf(workload)) &&
      (isTerminating(one.pod) || !isFinished(one.pod)),
  );
  const current = owned.filter((one) => one.revision === 'current' && isLive(one)).map(({ pod }) => pod);
  const old = owned.filter(({ pod }) => !current.includes(pod));
  const desired = desiredPods(workload) ?? 0;
  const ofStatus = statusObstacles(workload, desired);
  const isMiscounted = ofStatus.length === 0 && current.length !== desired;
  const obstacles = [
    ...unreadyObstacles(current, context).map((one) => ({
      ...one,
      hopeless: one.hopeless && current.length <= desired,
    })),
    ...ofStatus,
    ...(isMiscounted ? [{ object: workload, why: `it has ${current.length} of ${desired} pods` }] : []),
    ...old.map(({ pod }) => ({ object: pod, why: 'this old pod is still there' })),
  ];
  return own && obstacles.length > 0 ? [own, ...obstacles] : obstacles;
}

export const ROLLING_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'];

export const isRolledOut = <T extends KubernetesObject>(): Rule<T> => everyObject<T>('rolled out', rolloutObstacles);
