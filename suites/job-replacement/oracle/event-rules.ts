// The rules that one event breaks. The Job and its pods come through separate watches, so an event is wrong only if
// it fits none of the states within the lag around it.
import type { V1Job, V1Pod } from '@kubernetes/client-node';
import { nameOf, uidOf } from 'kubeproof';
import { fateOf } from './accounting.js';
import { expectedAt, type Fate, type Moment, type PodRecord } from './expected.js';
import {
  backsOffPerIndex,
  failureCountOf,
  indexOf,
  isEnding,
  isFailing,
  isIndexed,
  isInRange,
  isSucceeding,
  isTracked,
  namesOf,
  trueCondition,
  waitsForTermination,
} from './facts.js';
import type { JobCircumstance, Violation } from './finding.js';
import { around, before, jobsIn } from './timeline.js';

/** What is wrong with the pods that were created, or lost their finalizer, at this moment. */
export function* podViolations(moments: Moment[], position: number, lag: number): Iterable<Violation> {
  const { job, records } = moments[position]!;
  const earlier = moments[position - 1]?.records ?? [];
  for (const [age, { pod, fate, tracked }] of records.entries()) {
    const isNew = age >= earlier.length;
    if (isNew) {
      yield* withoutRoom(moments, position, age, lag);
      if (isIndexed(job)) yield* wrongIdentity(pod, records.slice(0, age), around(moments, position, lag));
    }
    if (isNew && !isTracked(pod)) {
      yield { rule: 'untracked-pod', message: `${nameOf(pod)} was created without the tracking finalizer` };
    } else if (!tracked && !fate && earlier[age]?.tracked) {
      yield { rule: 'untracked-pod', message: `${nameOf(pod)} lost the tracking finalizer while it was still wanted` };
    }
  }
}

// Pod events are ordered, so a stale view excuses nothing that the pods rule out: it only shows more of them live.
// It does excuse acting on a spec that had just changed.
function withoutRoom(moments: Moment[], position: number, age: number, lag: number): Violation[] {
  const { time, job: currentJob, records } = moments[position]!;
  const pod = records[age]!.pod;
  const jobs = jobsIn(around(moments, position, lag));
  const views = before(moments, position, time, lag);
  const objectionIn = (view: Moment, job: V1Job) => {
    const createdSince = records.slice(view.records.length, age).map(({ pod }) => ({ ...pod, status: undefined }));
    return objectionTo(pod, { ...view, job, pods: [...view.pods, ...createdSince] });
  };
  if (views.some((view) => jobs.some((job) => !objectionIn(view, job)))) return [];
  const objection = objectionIn(views[0]!, currentJob)!;
  const unaware = withoutRecentCounts(views[0]!, views.at(-1)!);
  if (jobs.some((job) => !objectionIn(unaware, job))) {
    objection.during = trueCondition(currentJob, 'Complete', 'Failed') ? 'just-finished' : 'just-counted';
  }
  return [{ ...objection, key: uidOf(pod) }];
}

/** A pod with no finalizer counts only through the Job's status. This is what a controller sees whose Job is old. */
function withoutRecentCounts(moment: Moment, since: Moment): Moment {
  const isRecent = ({ tracked }: PodRecord, age: number) => !tracked && (since.records[age]?.tracked ?? true);
  return {
    ...moment,
    records: moment.records.map((record, age) => (isRecent(record, age) ? { ...record, fate: undefined } : record)),
  };
}

function objectionTo(pod: V1Pod, moment: Moment): Violation | undefined {
  const { job } = moment;
  const { active, terminating, wanted, due, completedIndexes, failedIndexes } = expectedAt(moment);
  const index = isIndexed(job) ? indexOf(pod) : undefined;
  const onIndex = (pods: V1Pod[]) => pods.filter((other) => index !== undefined && indexOf(other) === index);
  const unwanted = (why: string): Violation => ({ rule: 'unwanted-pod', message: `${nameOf(pod)} was created ${why}` });

  if (isEnding(job) || due.length > 0) return unwanted('after the Job had reached its outcome');
  if (job.spec?.suspend) return unwanted('while the Job was suspended');
  if (!isInRange(job, pod)) return unwanted(`for index ${index ?? 'none'}, which the Job does not have`);
  if (index !== undefined && (completedIndexes.has(index) || failedIndexes.has(index))) {
    return unwanted(`for index ${index}, which had finished`);
  }
  if (onIndex(active).length > 0) return unwanted(`while ${namesOf(onIndex(active))} was active on index ${index}`);
  if (active.length >= wanted) return unwanted(`while ${active.length} were active and ${wanted} wanted`);
  if (!waitsForTermination(job)) return undefined;

  const early = (pods: V1Pod[], held: string): Violation => ({
    rule: 'early-replacement',
    message: `${nameOf(pod)} was created under the policy Failed while ${namesOf(pods)}, still terminating, ${held}`,
  });
  if (onIndex(terminating).length > 0) return early(onIndex(terminating), `held index ${index}`);
  if (active.length + terminating.length >= wanted) return early(terminating, `filled the ${wanted} wanted`);
  return undefined;
}

function* wrongIdentity(pod: V1Pod, older: PodRecord[], nearby: Moment[]): Iterable<Violation> {
  const { job } = nearby[0]!;
  const index = indexOf(pod);
  const hostname = `${job.metadata?.name}-${index}`;
  if (pod.spec?.hostname !== hostname) {
    yield { rule: 'pod-identity', message: `${nameOf(pod)} has hostname ${pod.spec?.hostname}, not ${hostname}` };
  }
  if (!backsOffPerIndex(job)) return;
  const age = older.findLastIndex((record) => indexOf(record.pod) === index);
  const previous = older[age];
  const countAfter = (fate?: Fate) => (previous ? failureCountOf(previous.pod) + (fate === 'failed' ? 1 : 0) : 0);
  const failures = countAfter(previous?.fate);
  // Until it is counted, a terminating pod's fate can change with its exit or the policy, just as it is replaced.
  const fates = previous?.tracked
    ? nearby.flatMap(({ job, records }) => [records[age]?.fate ?? [], fateOf(job, previous.pod) ?? []].flat())
    : [];
  if ([failures, ...fates.map(countAfter)].includes(failureCountOf(pod))) return;
  yield {
    rule: 'index-failure-count',
    message: `${nameOf(pod)} has job-index-failure-count ${failureCountOf(pod)}, but index ${index} has had ${failures}`,
    published: failureCountOf(pod),
    during: previous?.fate === 'dropped' ? 'restart-of-index' : undefined,
  };
}

const endings = [
  { interim: 'FailureTarget', terminal: 'Failed' },
  { interim: 'SuccessCriteriaMet', terminal: 'Complete' },
];

/** What is wrong with the status that was written at this moment. No lag excuses a status that contradicts itself. */
export function* writeViolations(moments: Moment[], position: number, lag: number): Iterable<Violation> {
  const { job } = moments[position]!;
  const previous = moments[position - 1]?.job ?? job;
  if (previous === job) return;
  yield* impossibleCounters(job, previous);
  for (const message of disorder(job, previous)) yield { rule: 'condition-order', message };

  for (const { interim } of endings) {
    const condition = trueCondition(job, interim);
    if (!condition || trueCondition(previous, interim)) continue;
    const due = around(moments, position, lag).flatMap((moment) => expectedAt(moment).due);
    if (due.some(({ type, reason }) => type === interim && reason === condition.reason)) continue;
    const justified = [...new Set(due.map(({ reason }) => reason))].join(' or ') || 'no outcome';
    yield {
      rule: 'unfounded-outcome',
      message: `it has ${interim} for ${condition.reason}, but its spec and pods justify ${justified}`,
      during: condition.reason === 'DeadlineExceeded' ? misreadDeadline(moments, position) : undefined,
    };
  }
}

const LONGEST_GO_DURATION = 2 ** 63 / 1e9;

function misreadDeadline(moments: Moment[], position: number): JobCircumstance | undefined {
  const { job, time } = moments[position]!;
  const { activeDeadlineSeconds = Infinity } = job.spec ?? {};
  if (activeDeadlineSeconds < Infinity && activeDeadlineSeconds > LONGEST_GO_DURATION) return 'long-deadline';
  const startTime = job.status?.startTime?.valueOf();
  const started = moments.find((moment) => moment.job.status?.startTime?.valueOf() === startTime)!;
  // startTime is cut to whole seconds.
  const hasPassed = time + 1000 >= started.time + activeDeadlineSeconds * 1000;
  return hasPassed && !job.spec?.suspend && trueCondition(job, 'Suspended') ? 'deadline-after-resume' : undefined;
}

function* impossibleCounters(job: V1Job, previous: V1Job): Iterable<Violation> {
  const { active = 0, ready = 0 } = job.status ?? {};
  const repeated = active === (previous.status?.active ?? 0) && ready === (previous.status?.ready ?? 0);
  if (ready > active && !repeated) {
    yield { rule: 'ready-above-active', message: `status has ready ${ready} with active ${active}`, published: active };
  }
  // An Indexed Job that shrinks gives up successes; the rule succeeded-count judges that.
  for (const counter of isIndexed(job) ? (['failed'] as const) : (['failed', 'succeeded'] as const)) {
    const [was, is] = [previous.status?.[counter] ?? 0, job.status?.[counter] ?? 0];
    if (is < was) yield { rule: 'counter-decreased', message: `status.${counter} fell from ${was} to ${is}` };
  }
}

function* disorder(job: V1Job, previous: V1Job): Iterable<string> {
  const isTorn = (job: V1Job) => isFailing(job) && isSucceeding(job);
  if (isTorn(job) && !isTorn(previous)) yield 'it has conditions of both success and failure';

  for (const { interim, terminal } of endings) {
    for (const type of [interim, terminal]) {
      if (trueCondition(previous, type) && !trueCondition(job, type)) yield `${type} was taken back`;
    }
    if (!trueCondition(job, terminal) || trueCondition(previous, terminal)) continue;
    if (!trueCondition(previous, interim)) yield `${terminal} was set without ${interim} before it`;

    const { active = 0, terminating = 0, uncountedTerminatedPods } = job.status ?? {};
    const { failed = [], succeeded = [] } = uncountedTerminatedPods ?? {};
    const uncounted = failed.length + succeeded.length;
    if (active + terminating + uncounted > 0) {
      yield `${terminal} was set with ${active} active, ${terminating} terminating and ${uncounted} uncounted`;
    }
  }
}
