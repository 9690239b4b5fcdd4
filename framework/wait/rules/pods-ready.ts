// "Ready" for a set of pods. Only live pods of their workload's present revision count, and all of those must be ready.
// Without a count, the workloads say how many there should be, so the rule does not pass on a set that is about to
// change. It gives up only on a pod that is stuck and that no controller is about to remove.
// A rollout is judged from the other side, from the workload down to its pods, by the same tests of each pod.
import type { KubernetesObject, V1DaemonSet, V1Deployment, V1Job, V1Pod, V1StatefulSet } from '@kubernetes/client-node';
import {
  conditionOf,
  DAEMON_SET,
  DEPLOYMENT,
  hasCondition,
  isFinished,
  isKind,
  isPodReady,
  isTerminating,
  JOB,
  POD,
  REPLICA_SET,
  selectorOf,
  STATEFUL_SET,
  uidOf,
  WORKLOAD_KINDS,
} from '../../objects/index.js';
import { matcherOf } from '../../watch/index.js';
import { outdatedContainer, podObstacle } from './pod-trouble.js';
import { everyObject, met, type Obstacle, type Rule, type RuleContext, unmet } from './rule.js';
import {
  controllerOf,
  describeCondition,
  desiredPods,
  isStale,
  isUnobserved,
  jobFailure,
  type Ownership,
  ownershipOf,
  pauseObstacle,
  staleObstacle,
  whyNotReplaced,
  workloadObstacle,
} from './workloads.js';

export interface PodsWanted {
  count?: number;
  /** Whether every pod made from a template with these labels is among those judged. Absent for a pod chosen by name. */
  coversTemplate?: (labels: Record<string, string>) => boolean;
}

export type OwnedPod = Ownership & { pod: V1Pod };

const withOwners = (pods: V1Pod[], context: RuleContext): OwnedPod[] =>
  pods.map((pod) => ({ pod, ...ownershipOf(pod, context) }));

export const isLive = ({ pod }: OwnedPod): boolean => !isTerminating(pod) && !isFinished(pod);

function unreadyObstacles(pods: V1Pod[], context: RuleContext): Obstacle[] {
  return pods.flatMap((pod) => {
    if (isStale(pod)) return staleObstacle(pod);
    if (!isPodReady(pod)) return podObstacle(pod, context.crashLoopRestarts);
    if (isStale(pod, conditionOf(pod, 'Ready')?.observedGeneration)) return staleObstacle(pod);
    return outdatedContainer(pod, context) ?? [];
  });
}

function finishedObstacle({ pod, workload }: OwnedPod): Obstacle {
  const hasEnded = workload
    ? hasCondition(workload, 'Complete') || hasCondition(workload, 'Failed')
    : !controllerOf(pod);
  const { why } = podObstacle(pod, Infinity);
  const verdict = hasEnded ? 'it has finished, and nothing replaces it' : 'it has finished';
  return { object: pod, why: why ? `${verdict}: ${why}` : verdict, hopeless: hasEnded };
}

/** For a pod that is not live and current. It is hopeless if nothing is going to replace it. */
function whyUncounted({ pod, revision, workload }: OwnedPod, context: RuleContext): Obstacle {
  if (isTerminating(pod)) return { object: pod, why: 'it is being deleted' };
  if (revision === 'unknown') return { object: pod, why: 'its owner is not to be seen' };
  const isStuck = podObstacle(pod, context.crashLoopRestarts).hopeless ?? false;
  const kept = workload && !isFinished(pod) ? whyNotReplaced(workload, isStuck) : undefined;
  return { object: pod, why: 'it is of a superseded revision', ...kept };
}

const isCovered = (workload: KubernetesObject, { coversTemplate }: PodsWanted): boolean =>
  coversTemplate?.((workload as V1Deployment).spec?.template?.metadata?.labels ?? {}) ?? false;

function wantsPods(workload: KubernetesObject): boolean {
  // Its Deployment speaks for it.
  if (isKind(workload, REPLICA_SET) && isKind(controllerOf(workload) ?? {}, DEPLOYMENT)) return false;
  if (!isKind(workload, JOB)) return desiredPods(workload) !== 0 || isUnobserved(workload);
  const { suspend, parallelism } = (workload as V1Job).spec ?? {};
  return !suspend && parallelism !== 0 && !hasCondition(workload, 'Complete') && !hasCondition(workload, 'Failed');
}

/** Workloads that should have matching pods and have none yet, so that no pod leads to them. */
function absentWorkloads(
  wanted: PodsWanted,
  present: Set<KubernetesObject>,
  context: RuleContext,
): Obstacle[] | undefined {
  const lists = WORKLOAD_KINDS.map((kind) => context.relatedIfAllowed(kind));
  if (!lists.every((list) => list !== undefined)) return undefined;
  return lists
    .flat()
    .filter((one) => !present.has(one) && !isTerminating(one) && wantsPods(one) && isCovered(one, wanted))
    .map((object) => {
      const refusal = conditionOf(object, 'ReplicaFailure');
      const why = `it has no pods yet${refusal ? `; ${describeCondition(refusal)}` : ''}`;
      return pauseObstacle(object, context) ?? { object, why };
    });
}

/** `have` is the number of its current, live pods. */
function obstaclesOfWorkload(
  workload: KubernetesObject,
  have: number,
  wanted: PodsWanted,
  context: RuleContext,
): Obstacle[] {
  if (isTerminating(workload)) return [];
  const own = workloadObstacle(workload, context);
  if (own) return [own];
  const desired = desiredPods(workload) ?? have;

  // Without a count, passing while pods are still to be made or removed would return a set that is about to change.
  const isChanging = wanted.count === undefined && isCovered(workload, wanted) && have !== desired;
  return isChanging ? [{ object: workload, why: `it has ${have} of ${desired} pods` }] : [];
}

/** Finished pods and their failed Jobs. They end the wait only if pods are missing and nothing can still make one. */
function endedObstacles(finished: OwnedPod[], owned: OwnedPod[], isShort: boolean): Obstacle[] {
  const failedJobs = [...new Set(finished.map(({ workload }) => workload))].flatMap(
    (job) => (job && jobFailure(job)) ?? [],
  );
  const ended = [...failedJobs, ...finished.map(finishedObstacle)];
  const isAnyReplaced = owned.some(({ workload }) => workload && !isKind(workload, JOB));
  const isOver = isShort && !isAnyReplaced && ended.every(({ hopeless }) => hopeless);
  return ended.map((obstacle) => ({ ...obstacle, hopeless: isOver }));
}

/** Whether the wait can pass only once old pods are replaced. A count may also be reached by pods that are still to come. */
function cannotDoWithoutUpdate(
  wanted: PodsWanted,
  workloads: KubernetesObject[],
  owned: OwnedPod[],
  isShort: boolean,
): boolean {
  if (!wanted.coversTemplate) return isShort;
  if (wanted.count === undefined) return workloads.every((workload) => isCovered(workload, wanted));
  const [only, ...others] = workloads;
  return isShort && only !== undefined && others.length === 0 && owned.filter(isLive).length === desiredPods(only);
}

function describeTally(ready: number, unready: Obstacle[], finished: OwnedPod[], uncounted: OwnedPod[]): string {
  const stuck = unready.filter(({ hopeless }) => hopeless).length;
  const tally = {
    stuck,
    'not ready': unready.length - stuck,
    finished: finished.length,
    'not counted': uncounted.length,
  };
  const others = Object.entries(tally).flatMap(([state, number]) => (number > 0 ? `${number} ${state}` : []));
  return [`${ready} ready`, ...others].join(', ');
}

export function podsAreReady(wanted: PodsWanted): Rule<V1Pod> {
  const { count } = wanted;
  const expected = count === undefined ? 'all ready, and at least one' : `${count} ready`;

  return (pods, context) => {
    const owned = withOwners(pods, context);
    const current = owned.filter((one) => one.revision === 'current' && isLive(one));
    const currentPods = current.map(({ pod }) => pod);
    const workloads = new Set(owned.flatMap((one) => (isLive(one) && one.workload ? [one.workload] : [])));
    const podsOf = (workload: KubernetesObject): number => current.filter((one) => one.workload === workload).length;

    const ofWorkloads = [...workloads].flatMap((one) => obstaclesOfWorkload(one, podsOf(one), wanted, context));
    const unready = unreadyObstacles(currentPods, context);
    const ready = current.length - unready.length;
    const absent = count === undefined && wanted.coversTemplate ? absentWorkloads(wanted, workloads, context) : [];
    ofWorkloads.push(...(absent ?? []));
    const isKnown = absent !== undefined && owned.every((one) => one.revision !== 'unknown' || !isLive(one));
    const isEnough = count === undefined ? ready > 0 : ready === count;
    // A workload's own failure, such as a missed deadline, does not stand in the way of a count that is met.
    const workloadsAllow = ofWorkloads.every(({ hopeless }) => hopeless && count !== undefined);
    if (isEnough && isKnown && unready.length === 0 && workloadsAllow) return met(currentPods);

    // A stuck pod proves nothing while its workload may be about to remove it.
    const isSettled = [...workloads].every(
      (workload) => !isStale(workload) && podsOf(workload) <= (desiredPods(workload) ?? Infinity),
    );
    const isShort = current.length < (count ?? 1) && isKnown;
    const finished = owned.filter(
      ({ pod, revision }) => isFinished(pod) && !isTerminating(pod) && revision === 'current',
    );
    const uncounted = owned.filter((one) => !current.includes(one) && !finished.includes(one));
    const paused = [...workloads].flatMap((workload) => pauseObstacle(workload, context) ?? []);
    const needsNewPods = cannotDoWithoutUpdate(wanted, [...workloads], owned, isShort);
    return unmet(expected, pods.length === 0 ? 'nothing matches' : describeTally(ready, unready, finished, uncounted), [
      ...unready.map((obstacle) => ({ ...obstacle, hopeless: obstacle.hopeless && isSettled })),
      ...ofWorkloads,
      ...endedObstacles(finished, owned, isShort && absent?.length === 0),
      ...[...paused, ...uncounted.map((one) => whyUncounted(one, context))].map((obstacle) => ({
        ...obstacle,
        hopeless: obstacle.hopeless && needsNewPods,
      })),
    ]);
  };
}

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
