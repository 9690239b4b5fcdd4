// What a Job should look like at one moment, given its spec and the fates of its pods.
import type { V1Job, V1Pod } from '@kubernetes/client-node';
import {
  backsOffPerIndex,
  failureAction,
  failureCountOf,
  ignoredCountOf,
  indexesOf,
  indexOf,
  isActive,
  isEnding,
  isIndexed,
  isInRange,
  isTerminating,
  parseIndexes,
  waitsForTermination,
} from './facts.js';
import type { Snapshot } from './timeline.js';

/** How a pod counts. `ignored` is a failure that a podFailurePolicy excuses; `dropped` is a pod no longer wanted. */
export type Fate = 'succeeded' | 'failed' | 'ignored' | 'dropped';

/** A pod in the oracle's own books, which outlive it. */
export interface PodRecord {
  pod: V1Pod;
  fate?: Fate;
  /** The last time that the pod or its fate changed while it was tracked. */
  changedAt: number;
  tracked: boolean;
  /** If it failed, then only because its Job did: it is a result of that failure, not a cause. */
  abandoned?: boolean;
}

export interface Moment extends Snapshot {
  /** Every pod that the Job has had, oldest first. */
  records: PodRecord[];
}

/** What the pods add up to. Nothing here is read from the Job's counters. */
export interface Tally {
  active: V1Pod[];
  terminating: V1Pod[];
  succeeded: number;
  failed: PodRecord[];
  completedIndexes: Set<number>;
  failedIndexes: Set<number>;
  /** The pods that would fail their index, had another pod not completed it. */
  overruled: PodRecord[];
}

export interface Expected extends Tally {
  /** The ways in which the Job has earned its end. */
  due: Outcome[];
  /** How many pods should be running. */
  wanted: number;
}

export function expectedAt(moment: Moment): Expected {
  const { job, pods, records } = moment;
  const successes = records.filter(({ fate }) => fate === 'succeeded').map(({ pod }) => pod);
  const failed = records.filter(({ fate }) => fate === 'failed');
  const completedIndexes = indexesOf(successes.filter((pod) => isInRange(job, pod)));
  const final = failed.filter((record) => failsItsIndex(job, record));
  const overruled = final.filter(({ pod }) => completedIndexes.has(indexOf(pod) ?? -1));
  const tally: Tally = {
    active: pods.filter(isActive),
    terminating: pods.filter(isTerminating),
    succeeded: isIndexed(job) ? completedIndexes.size : successes.length,
    failed,
    completedIndexes,
    failedIndexes: indexesOf(final.filter((record) => !overruled.includes(record)).map(({ pod }) => pod)),
    overruled,
  };
  const due = dueOutcomes(moment, tally);
  const stopped = due.length > 0 || isEnding(job) || job.spec?.suspend;
  return { ...tally, due, wanted: stopped ? 0 : wantedPods(job, tally) };
}

function failsItsIndex(job: V1Job, { pod, abandoned }: PodRecord): boolean {
  if (!backsOffPerIndex(job) || abandoned || !isInRange(job, pod)) return false;
  return failureAction(job, pod) === 'FailIndex' || failureCountOf(pod) >= (job.spec?.backoffLimitPerIndex ?? 0);
}

/** The overruled failures that the controller trips over: it has not counted them, or lets them fail their index. */
export function overlapsOf({ job, deleted }: Moment, { overruled }: Tally): V1Pod[] {
  const published = parseIndexes(job.status?.failedIndexes);
  const isUnresolved = ({ pod, tracked }: PodRecord) => tracked || published.includes(indexOf(pod) ?? -1);
  return deleted ? [] : overruled.filter(isUnresolved).map(({ pod }) => pod);
}

function wantedPods(job: V1Job, { active, succeeded }: Tally): number {
  const { parallelism = 1, completions } = job.spec ?? {};
  // In a work queue, the first success means that the queue is empty: the rest finish, and none is added.
  if (completions === undefined) return succeeded > 0 ? active.length : parallelism;
  return Math.max(0, Math.min(parallelism, completions - succeeded));
}

/** How many active pods should go: those beyond the wanted number, or on a repeated or unknown index. */
export function surplusOf(job: V1Job, { active, wanted }: Expected): number {
  const useful = isIndexed(job) ? indexesOf(active.filter((pod) => isInRange(job, pod))).size : active.length;
  return active.length - Math.min(useful, wanted);
}

export interface Outcome {
  type: 'FailureTarget' | 'SuccessCriteriaMet';
  reason: string;
}

/** Every condition, with its reason, that the spec and the pods justify at this moment. */
function dueOutcomes({ job, time, startedAt = Infinity }: Snapshot, tally: Tally): Outcome[] {
  const { backoffLimit = 6, maxFailedIndexes = Infinity, activeDeadlineSeconds = Infinity } = job.spec ?? {};
  const { completions, suspend } = job.spec ?? {};
  const { active, terminating, succeeded, failedIndexes } = tally;
  const causes = tally.failed.filter(({ abandoned }) => !abandoned);
  const failures = {
    PodFailurePolicy: causes.some(({ pod }) => failureAction(job, pod) === 'FailJob'),
    BackoffLimitExceeded:
      causes.length > backoffLimit || restartsOf(job, [...active, ...terminating]) >= Math.max(backoffLimit, 1),
    DeadlineExceeded: !suspend && time >= startedAt + activeDeadlineSeconds * 1000,
    MaxFailedIndexesExceeded: failedIndexes.size > maxFailedIndexes,
    FailedIndexes: failedIndexes.size > 0 && failedIndexes.size + succeeded >= (completions ?? 0),
  };
  const successes = {
    SuccessPolicy: meetsSuccessPolicy(job, tally.completedIndexes),
    CompletionsReached: completions === undefined ? succeeded > 0 && active.length === 0 : succeeded >= completions,
  };
  return [...outcomes('FailureTarget', failures), ...outcomes('SuccessCriteriaMet', successes)];
}

function outcomes(type: Outcome['type'], reasons: Record<string, boolean>): Outcome[] {
  return Object.entries(reasons).flatMap(([reason, applies]) => (applies ? [{ type, reason }] : []));
}

function restartsOf(job: V1Job, pods: V1Pod[]): number {
  if (job.spec?.template.spec?.restartPolicy !== 'OnFailure') return 0;
  return pods
    .flatMap(({ status }) => [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])])
    .reduce((sum, { restartCount }) => sum + restartCount, 0);
}

function meetsSuccessPolicy(job: V1Job, completed: Set<number>): boolean {
  return (job.spec?.successPolicy?.rules ?? []).some(({ succeededIndexes, succeededCount }) => {
    const named = succeededIndexes === undefined ? [...completed] : parseIndexes(succeededIndexes);
    const done = named.filter((index) => completed.has(index));
    return done.length > 0 && done.length >= (succeededCount ?? named.length);
  });
}

/** How long the controller waits before it makes a pod after this many failures in a row. */
export function backOffAfter(failures: number): number {
  return Math.min(10_000 * 2 ** (failures - 1), 600_000);
}

/** A place for a pod that the Job does not have. */
export interface OpenSlot {
  index?: number;
  /** The latest time at which its back-off can end. */
  dueAt: number;
}

export function openSlotsOf(moment: Moment, expected: Expected, lag: number): OpenSlot[] {
  const { job, records } = moment;
  const occupants = waitsForTermination(job) ? [...expected.active, ...expected.terminating] : expected.active;
  const count = Math.max(0, expected.wanted - occupants.length);
  if (count === 0) return [];
  const dueAt = backOffEnd(records, lag);
  if (!isIndexed(job)) return Array.from({ length: count }, () => ({ dueAt }));

  const taken = new Set([...indexesOf(occupants), ...expected.completedIndexes, ...expected.failedIndexes]);
  const openSlots: OpenSlot[] = [];
  for (let index = 0; index < (job.spec?.completions ?? 0) && openSlots.length < count; index++) {
    if (taken.has(index)) continue;
    openSlots.push({ index, dueAt: backsOffPerIndex(job) ? indexBackOffEnd(records, index) : dueAt });
  }
  return openSlots;
}

export const isFailure = ({ fate }: PodRecord): boolean => fate === 'failed' || fate === 'ignored';
const latest = (records: PodRecord[]) => records.reduce((time, { changedAt }) => Math.max(time, changedAt), -Infinity);

function backOffEnd(records: PodRecord[], lag: number): number {
  // A success clears the failures before it. Within the lag, which of two pods ended first is not known.
  const cleared = latest(records.filter(({ fate }) => fate === 'succeeded')) - lag;
  const failures = records.filter((record) => isFailure(record) && record.changedAt >= cleared);
  return latest(failures) + backOffAfter(failures.length);
}

function indexBackOffEnd(records: PodRecord[], index: number): number {
  const last = records.findLast(({ pod }) => indexOf(pod) === index);
  if (!last || !isFailure(last)) return -Infinity;
  return last.changedAt + backOffAfter(failureCountOf(last.pod) + ignoredCountOf(last.pod) + 1);
}
