import type { V1Job, V1Pod } from '@kubernetes/client-node';
import { uidOf } from 'kubeproof';
import { expectedAt, surplusOf, type Fate, type Moment, type PodRecord } from './expected.js';
import {
  failureAction,
  indexOf,
  isActive,
  isFailing,
  isInRange,
  isLive,
  isSucceeding,
  isTerminating,
  isTracked,
  parseIndexes,
  waitsForTermination,
} from './facts.js';
import { around, before, jobsIn, type Snapshot } from './timeline.js';

/**
 * Keeps the books on a Job's pods. A pod's fate follows its state for as long as it carries the tracking finalizer,
 * and is final once that is gone. A pod that loses the finalizer for no reason is left without a fate.
 */
export function accountForPods(timeline: Snapshot[], lag: number): Moment[] {
  const reportedFateOf = reportedFatesOf(timeline);
  const records = new Map<string, PodRecord>();
  const moments: Moment[] = [];

  for (const [position, snapshot] of timeline.entries()) {
    const { time, job, pods } = snapshot;
    const present = new Map(pods.map((pod) => [uidOf(pod), pod]));
    for (const [uid, pod] of present) if (!records.has(uid)) records.set(uid, { pod, changedAt: time, tracked: true });

    for (const [uid, record] of records) {
      if (!record.tracked) {
        // An Indexed Job that shrinks forgets the successes beyond its new size.
        if (record.fate === 'succeeded' && !isInRange(job, record.pod))
          records.set(uid, { ...record, fate: 'dropped' });
        continue;
      }
      const pod = present.get(uid) ?? record.pod;
      const reported = reportedFateOf(pod, time + lag);
      const counted = record.fate === 'failed' && reported === 'failed';
      const wasCause = counted && !record.abandoned;
      if (present.has(uid) && isTracked(pod)) {
        const fate = counted ? 'failed' : fateOf(job, pod);
        const changed = fate !== record.fate || pod.metadata?.resourceVersion !== record.pod.metadata?.resourceVersion;
        const abandoned = !wasCause && !endsByItself(job, pod);
        if (changed) records.set(uid, { pod, fate, changedAt: time, tracked: true, abandoned });
        continue;
      }
      const nearby = around(timeline, position, lag);
      const recent = before(moments, position, time, lag);
      const fate = counted ? 'failed' : finalFate(pod, reported, nearby, recent, records);
      const abandoned = !wasCause && !nearby.some(({ job }) => endsByItself(job, pod));
      records.set(uid, { pod, fate, changedAt: record.fate ? record.changedAt : time, tracked: false, abandoned });
    }
    moments.push({ ...snapshot, records: [...records.values()] });
  }
  return moments;
}

// The controller acted on some recent state of the pod and some nearby state of the Job. Any such pair is right.
function finalFate(
  pod: V1Pod,
  reported: Fate | undefined,
  nearby: Snapshot[],
  recent: Moment[],
  records: Map<string, PodRecord>,
): Fate | undefined {
  const jobs = jobsIn(nearby);
  const states = new Set([pod, ...recent.flatMap(({ pods }) => pods.filter((other) => uidOf(other) === uidOf(pod)))]);
  const fates = [...states].flatMap((state) => jobs.flatMap((job) => fateOf(job, state) ?? []));
  if (reported && fates.includes(reported)) return reported;
  if (!reported && fates[0] !== 'ignored') {
    const unwanted =
      fates.includes('dropped') ||
      nearby.some(({ deleted }) => deleted) ||
      recent.some((moment) => jobs.some((job) => wasSurplus(pod, moment, job, records)));
    if (unwanted) return 'dropped';
  }
  return fates[0];
}

function wasSurplus(pod: V1Pod, moment: Moment, job: V1Job, records: Map<string, PodRecord>): boolean {
  const kept = moment.pods.filter((other) => records.get(uidOf(other))?.fate !== 'dropped');
  if (!kept.some((other) => uidOf(other) === uidOf(pod) && isActive(other))) return false;
  const expected = expectedAt({ ...moment, job, pods: kept });
  // The pods of a failing Job are not surplus: they count as failed.
  const failing = isFailing(job) || expected.due.some(({ type }) => type === 'FailureTarget');
  return !failing && surplusOf(job, expected) > 0;
}

/** Whether the pod is over even if its Job goes on. */
function endsByItself(job: V1Job, pod: V1Pod): boolean {
  return !isLive(pod) || (isTerminating(pod) && !waitsForTermination(job));
}

/** How a tracked pod counts under this Job; undefined while it is still running its course. */
export function fateOf(job: V1Job, pod: V1Pod): Fate | undefined {
  if (!isInRange(job, pod)) return isLive(pod) ? undefined : 'dropped';
  if (pod.status?.phase === 'Succeeded') return 'succeeded';
  if (endsByItself(job, pod) || isFailing(job)) {
    return failureAction(job, pod) === 'Ignore' ? 'ignored' : 'failed';
  }
  return isSucceeding(job) ? 'dropped' : undefined;
}

/**
 * How the controller says that it counted each pod. The oracle consults this only to choose between fates that are
 * both right, such as for a deleted pod that exits with 0 before the controller has looked.
 */
function reportedFatesOf(timeline: Snapshot[]): (pod: V1Pod, by: number) => Fate | undefined {
  const jobs = jobsIn(timeline);
  const failedAt = new Map<string, number>();
  for (const { time, job } of timeline.toReversed()) {
    for (const uid of job.status?.uncountedTerminatedPods?.failed ?? []) failedAt.set(uid, time);
  }
  const succeeded = new Set(jobs.flatMap(({ status }) => status?.uncountedTerminatedPods?.succeeded ?? []));
  const completed = new Set(jobs.flatMap(({ status }) => parseIndexes(status?.completedIndexes)));
  return (pod, by) => {
    if ((failedAt.get(uidOf(pod)) ?? Infinity) <= by) return 'failed';
    const completedItsIndex = pod.status?.phase === 'Succeeded' && completed.has(indexOf(pod) ?? -1);
    return succeeded.has(uidOf(pod)) || completedItsIndex ? 'succeeded' : undefined;
  };
}
