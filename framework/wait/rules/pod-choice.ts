// Which pod a command or a read goes to, when it is aimed at a workload, a Service or several pods. Only pods of the
// present revision count, so that what follows an update never reaches the old code. The order is stable, so that a
// copy and the command after it meet in one pod.
import type { KubernetesObject, V1Pod, V1Service } from '@kubernetes/client-node';
import {
  byName,
  containerStatusesOf,
  DEPLOYMENT,
  hasCondition,
  isFinished,
  isKind,
  isPodReady,
  isServing,
  isTerminating,
  JOB,
  POD,
  REPLICA_SET,
  SERVICE,
  STATEFUL_SET,
  uidOf,
  WORKLOAD_KINDS,
} from '../../objects/index.js';
import { plural } from '../../text/index.js';
import { matcherOf, type Query } from '../../watch/index.js';
import { podObstacle } from './pod-trouble.js';
import type { OwnedPod } from './pods-ready.js';
import { met, type Obstacle, type Rule, type RuleContext, unmet } from './rule.js';
import {
  controllerOf,
  desiredPods,
  hasOwner,
  isUnobserved,
  ownershipOf,
  pauseObstacle,
  whyNotReplaced,
  workloadObstacle,
} from './workloads.js';

/** What makes a pod fit for the purpose. */
export interface PodNeed {
  /** Such as "a ready pod". */
  expected: string;
  fits: (pod: V1Pod) => boolean;
  /** Whether to wait for a workload that does not exist. */
  awaitsWorkload?: boolean;
}

export const READY_POD: PodNeed = { expected: 'a ready pod', fits: isServing };

export const RUNNING_POD: PodNeed = { expected: 'a running pod', fits: ({ status }) => status?.phase === 'Running' };

/** A pod that crashes or has finished has a log too, and that is often the one that is wanted. */
export const podWithLog = (containerOf: (pod: V1Pod) => string | undefined): PodNeed => ({
  expected: 'a pod that has started',
  fits(pod) {
    const status = containerStatusesOf(pod).find(({ name }) => name === containerOf(pod));
    // For a container that the pod does not have, the read itself says so.
    if (!status) return containerStatusesOf(pod).length > 0;
    return Boolean(status.state?.running ?? status.state?.terminated ?? status.lastState?.terminated);
  },
});

function podsOf(subject: KubernetesObject, context: RuleContext): OwnedPod[] {
  const owned = (pod: V1Pod): OwnedPod => ({ pod, ...ownershipOf(pod, context) });
  if (isKind(subject, POD)) return [owned(subject)];
  const pods = context.related<V1Pod>(POD) ?? [];
  if (isKind(subject, SERVICE)) {
    const { selector = {} } = (subject as V1Service).spec ?? {};
    return Object.keys(selector).length > 0 ? pods.filter(matcherOf({ ...POD, selector })).map(owned) : [];
  }
  const isChild = (object: KubernetesObject): boolean => controllerOf(object)?.uid === uidOf(subject);
  // Whoever names a ReplicaSet means its pods, whatever its Deployment wants.
  if (isKind(subject, REPLICA_SET))
    return pods.filter(isChild).map((pod) => ({ pod, revision: 'current', workload: subject }));
  if (!isKind(subject, DEPLOYMENT)) return pods.filter(isChild).map(owned);
  const replicaSets = (context.related(REPLICA_SET) ?? []).filter(isChild).map(uidOf);
  return pods.filter((pod) => replicaSets.includes(controllerOf(pod)?.uid ?? '')).map(owned);
}

/** Why a pod is passed over, whatever its state. */
function whyExcluded({ pod, revision, workload }: OwnedPod, context: RuleContext): string | undefined {
  if (isTerminating(pod)) return 'it is being deleted';
  if (revision === 'unknown') return 'its owner is not to be seen';
  if (!workload || isKind(workload, JOB)) return undefined;
  if (isFinished(pod)) return 'it has finished';
  if (isKind(workload, STATEFUL_SET) && isUnobserved(workload)) return 'its StatefulSet has changed';
  if (desiredPods(workload) === 0) return `its ${workload.kind} wants no pods`;
  const isKept = revision === 'current' || pauseObstacle(workload, context) || whyNotReplaced(workload, false);
  return isKept ? undefined : 'it is of a superseded revision';
}

const hasEnded = (job: KubernetesObject): boolean => hasCondition(job, 'Complete') || hasCondition(job, 'Failed');

/** Why no pod is to come from it. */
function deadEnd(subject: KubernetesObject, context: RuleContext): Obstacle | undefined {
  if (isKind(subject, POD)) return undefined;
  const because = (why: string, fix?: string): Obstacle => ({
    object: subject,
    why,
    fix,
    hopeless: !hasOwner(subject),
  });
  if (isKind(subject, SERVICE)) {
    const { selector = {} } = (subject as V1Service).spec ?? {};
    return Object.keys(selector).length > 0 ? undefined : because('it has no selector', 'name one of its pods');
  }
  if (isKind(subject, JOB) && hasCondition(subject, 'Complete'))
    return { object: subject, why: 'it is complete', hopeless: true };
  const own = workloadObstacle(subject, context);
  return own ?? (desiredPods(subject) === 0 ? because('it wants no pods') : undefined);
}

const createdAt = ({ metadata }: V1Pod): number => Number(new Date(metadata?.creationTimestamp ?? 0));

/** Current before kept, ready before running before finished. Then the oldest, but of finished pods the last. */
function byPreference(a: OwnedPod, b: OwnedPod): number {
  const flaws = ({ pod, revision }: OwnedPod): number =>
    [revision !== 'current', isFinished(pod), !isPodReady(pod), pod.status?.phase === 'Failed'].reduce(
      (rank, flaw) => 2 * rank + Number(flaw),
      0,
    );
  const older = createdAt(a.pod) - createdAt(b.pod);
  return flaws(a) - flaws(b) || (isFinished(a.pod) ? -older : older) || byName(a.pod, b.pod);
}

/** Met with every pod that fits, the best first. It judges what `query` matches: pods, workloads or Services. */
export function podsThatFit(query: Query, wanted: PodNeed): Rule<KubernetesObject> {
  // There is nothing to choose for whoever names a pod, so it only has to run.
  const isNamed = isKind(query, POD) && query.name !== undefined;
  const need = isNamed && wanted === READY_POD ? RUNNING_POD : wanted;
  return (subjects, context) => {
    const { expected } = need;
    if (subjects.length === 0) {
      const { apiVersion, kind, name } = query;
      const isMistake = name !== undefined && !need.awaitsWorkload;
      const absent = { object: { apiVersion, kind, metadata: { name } }, why: 'it does not exist', hopeless: true };
      return unmet(expected, 'nothing matches', isMistake ? [absent] : []);
    }
    const owned = subjects.flatMap((subject) => podsOf(subject, context));
    const eligible = owned.filter((one) => isNamed || !whyExcluded(one, context));
    const fitting = eligible.filter(({ pod }) => need.fits(pod)).sort(byPreference);
    // The kinds are listed one by one, and a better pod may be among those whose owner is still to come.
    const isListed = owned.every(({ pod, revision }) => revision !== 'unknown' || hasListedOwners(pod, context));
    if (!isListed || (!isKind(query, POD) && !context.related(POD))) return unmet(expected, 'no answer yet');
    if (fitting.length > 0) return met(fitting.map(({ pod }) => pod));

    const ofPods = owned.map((one): Obstacle => {
      const { pod, workload } = one;
      const why = !isNamed && whyExcluded(one, context);
      if (why) return { object: pod, why };
      if (!isFinished(pod)) return podObstacle(pod, context.crashLoopRestarts);
      return { object: pod, why: 'it has finished', hopeless: workload ? hasEnded(workload) : !controllerOf(pod) };
    });
    const deadEnds = subjects.map((subject) => deadEnd(subject, context));
    // One stuck pod proves nothing while another may still do.
    const hopes = ofPods.filter((_, index) => eligible.includes(owned[index]!));
    const isOver =
      hopes.every(({ hopeless }) => hopeless) && (hopes.length > 0 || deadEnds.every((end) => end?.hopeless));
    const obstacles = [...deadEnds.filter((end) => end !== undefined), ...ofPods];
    return unmet(
      expected,
      owned.length === 0 ? 'no pods' : `none among ${plural(owned.length, 'pod')}`,
      obstacles.map((obstacle) => ({ ...obstacle, hopeless: obstacle.hopeless && isOver })),
    );
  };
}

function hasListedOwners(pod: V1Pod, context: RuleContext): boolean {
  const kind = WORKLOAD_KINDS.find((one) => isKind(controllerOf(pod) ?? {}, one));
  const kinds = kind === REPLICA_SET ? [kind, DEPLOYMENT] : kind ? [kind] : [];
  return kinds.every((one) => context.related(one));
}
