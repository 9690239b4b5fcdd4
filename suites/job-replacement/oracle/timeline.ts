import type { V1Job, V1Pod } from '@kubernetes/client-node';
import { InconclusiveError, uidOf } from 'kubeproof';

/** Jobs and pods as two watches showed them at one time: an item of a joined view's `states()`. */
export interface JobState {
  /** When the state began, in milliseconds. */
  time: number;
  /** Every Job and pod that existed then. */
  value: { jobs: V1Job[]; pods: V1Pod[] };
}

/** One Job and its pods at one time. */
export interface Snapshot {
  time: number;
  /** As last seen, once it is gone; as first seen, if its pods were seen before it. */
  job: V1Job;
  deleted: boolean;
  pods: V1Pod[];
  /** When its startTime appeared or it was last resumed, on the history's clock, which need not be the cluster's. */
  startedAt?: number;
}

const startTimeOf = (job: V1Job) => job.status?.startTime?.valueOf();
const sameItems = <T>(a: T[], b: T[]) => a.length === b.length && a.every((item, i) => item === b[i]);

/** Splits a history by Job. Snapshots repeat every `tick`, because back-offs and deadlines pass without an event. */
export function timelinesOf(states: JobState[], end: number, tick: number): Snapshot[][] {
  const jobs = new Map<string | undefined, V1Job>();
  // A pod stays with its first owner: deleting a Job can strip the reference.
  const owners = new Map<string, string | undefined>();
  for (const { value } of states) {
    for (const job of value.jobs) if (!jobs.has(job.metadata?.uid)) jobs.set(job.metadata?.uid, job);
    for (const pod of value.pods) {
      const owner = pod.metadata?.ownerReferences?.find(({ controller }) => controller);
      if (owner && !owners.has(uidOf(pod))) owners.set(uidOf(pod), owner.uid);
    }
  }
  if (jobs.size === 0) throw new InconclusiveError('the history holds no Job: check its namespace and selector');
  return [...jobs].map(([uid, job]) =>
    withTicks(
      timelineOf(job, states, (pod) => owners.get(uidOf(pod)) === uid),
      end,
      tick,
    ),
  );
}

function timelineOf(first: V1Job, states: JobState[], owns: (pod: V1Pod) => boolean): Snapshot[] {
  const timeline: Snapshot[] = [];
  let seen = false;
  for (const [position, { time, value }] of states.entries()) {
    const current = value.jobs.find((job) => job.metadata?.uid === first.metadata?.uid);
    const pods = value.pods.filter(owns);
    if (position === 0 && (pods.length > 0 || current?.status?.startTime)) {
      throw new InconclusiveError(
        `Job ${first.metadata?.name} had started before its history began, so its counters cannot be checked: ` +
          'start recording before creating it',
      );
    }
    seen ||= current !== undefined;
    if (!seen && pods.length === 0) continue;
    if (timeline.length === 0) timeline.push({ time, job: first, deleted: false, pods: [] });
    const last = timeline.at(-1)!;
    const job = current ?? last.job;
    const deleted = seen && (!current || !!current.metadata?.deletionTimestamp);
    if (job === last.job && deleted === last.deleted && sameItems(pods, last.pods)) continue;
    const restarts = startTimeOf(job) !== startTimeOf(last.job) || (last.job.spec?.suspend && !job.spec?.suspend);
    const startedAt = restarts ? time : last.startedAt;
    timeline.push({ time, job, deleted, pods, startedAt });
  }
  return timeline;
}

function withTicks(timeline: Snapshot[], end: number, tick: number): Snapshot[] {
  const ticking = timeline.flatMap((snapshot, position) => {
    const length = (timeline[position + 1]?.time ?? end) - snapshot.time;
    return Array.from({ length: Math.max(1, Math.ceil(length / tick)) }, (_, i) => ({
      ...snapshot,
      time: snapshot.time + i * tick,
    }));
  });
  const last = ticking.at(-1)!;
  return [...ticking, { ...last, time: Math.max(end, last.time) }];
}

/** The items in force during the `lag` before the one at `position`, newest first. */
export function before<T extends Snapshot>(timeline: T[], position: number, time: number, lag: number): T[] {
  let first = position - 1;
  while (first > 0 && timeline[first]!.time > time - lag) first--;
  return timeline.slice(Math.max(first, 0), position).reverse();
}

/** The item at `position`, then all within `lag` of it. Either watch may be the one that is behind. */
export function around<T extends Snapshot>(timeline: T[], position: number, lag: number): T[] {
  const { time } = timeline[position]!;
  let end = position + 1;
  while (end < timeline.length && timeline[end]!.time <= time + lag) end++;
  return [...timeline.slice(position, end), ...before(timeline, position, time, lag)];
}

export const jobsIn = (snapshots: Snapshot[]): V1Job[] => [...new Set(snapshots.map(({ job }) => job))];
