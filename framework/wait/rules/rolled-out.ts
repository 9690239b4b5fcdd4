import type { KubernetesObject, V1DaemonSet, V1Deployment, V1Pod, V1StatefulSet } from '@kubernetes/client-node';
import {
  conditionOf,
  DAEMON_SET,
  DEPLOYMENT,
  isFinished,
  isKind,
  isPodReady,
  isTerminating,
  POD,
  REPLICA_SET,
  selectorOf,
  STATEFUL_SET,
  uidOf,
} from '../../objects/index.js';
import { matcherOf } from '../../watch/index.js';
import { isLive, unreadyObstacles, whyUncounted, withOwners } from './pods-ready.js';
import { everyObject, type Obstacle, type Rule, type RuleContext } from './rule.js';
import {
  describeCondition,
  desiredPods,
  isUnobserved,
  pauseObstacle,
  staleObstacle,
  workloadObstacle,
} from './workloads.js';

function countersOf(workload: KubernetesObject): Record<string, number | undefined> {
  if (isKind(workload, DAEMON_SET)) {
    const { status } = workload as V1DaemonSet;
    return { updated: status?.updatedNumberScheduled, available: status?.numberAvailable };
  }
  const { spec, status } = workload as V1StatefulSet;
  const isPartial = isKind(workload, REPLICA_SET) || spec?.updateStrategy?.rollingUpdate?.partition;
  return {
    existing: status?.replicas,
    available: status?.availableReplicas,
    ...(!isPartial && { updated: status?.updatedReplicas }),
  };
}

function statusObstacles(workload: KubernetesObject, desired: number): Obstacle[] {
  if (isKind(workload, DAEMON_SET) && desired === 0) return [{ object: workload, why: 'no node wants its pod' }];
  const behind = Object.entries(countersOf(workload)).filter(([, number = 0]) => number !== desired);
  if (behind.length === 0) return [];
  const refusal = conditionOf(workload, 'ReplicaFailure');
  const reasons = [
    `it wants ${desired} and has ${behind.map(([state, number = 0]) => `${number} ${state}`).join(', ')}`,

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
  const paused = pauseObstacle(workload, context);
  const ofStatus = paused ? [paused] : statusObstacles(workload, desired);
  const isMiscounted = ofStatus.length === 0 && current.length !== desired;
  const obstacles = [
    ...unreadyObstacles(current, context).map((one) => ({
      ...one,
      hopeless: one.hopeless && current.length <= desired,
    })),
    ...ofStatus,
    ...(isMiscounted ? [{ object: workload, why: `it has ${current.length} of ${desired} pods` }] : []),
    ...old
      .map((one) => whyUncounted(one, context))
      .map((obstacle) => (obstacle.fix ? obstacle : { ...obstacle, why: 'this old pod is still there' })),
  ];
  return own && obstacles.length > 0 ? [own, ...obstacles] : obstacles;
}

export const ROLLING_KINDS = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET];

export const isRolledOut = <T extends KubernetesObject>(): Rule<T> => everyObject<T>('rolled out', rolloutObstacles);

/** Like a rollout, but it also accepts a workload that has come to rest short of one, as it was told to. */
export function unsettledObstacles(workload: KubernetesObject, context: RuleContext): Obstacle[] {
  const { spec } = workload as V1Deployment & V1StatefulSet;
  const isHeld = spec?.paused === true || spec?.updateStrategy?.type === 'OnDelete';
  if (isUnobserved(workload)) return [staleObstacle(workload)];
  if (isKind(workload, DAEMON_SET) && desiredPods(workload) === 0) return [];
  const obstacles = rolloutObstacles(workload, context);
  if (!isHeld) return obstacles;
  const { available = 0, existing = 0 } = countersOf(workload);
  const wanted = pauseObstacle(workload, context) ? existing : (desiredPods(workload) ?? 0);
  if (available >= wanted) return [];
  const unready = obstacles.filter(({ object }) => isKind(object, POD) && !isPodReady(object));
  return [{ object: workload, why: `${available} of its ${wanted} pods are available` }, ...unready];
}
