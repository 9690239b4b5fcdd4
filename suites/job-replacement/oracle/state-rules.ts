import type { V1Job } from '@kubernetes/client-node';
import { isPodReady, nameOf, uidOf } from 'kubeproof';
import {
  isFailure,
  overlapsOf,
  surplusOf,
  type Expected,
  type Moment,
  type OpenSlot,
  type PodRecord,
} from './expected.js';
import {
  backsOffPerIndex,
  indexesOf,
  indexOf,
  isEnding,
  isFailing,
  isIndexed,
  isLive,
  namesOf,
  parseIndexes,
  trueCondition,
} from './facts.js';
import type { Violation } from './finding.js';

/** Where the Job and its pods disagree at this moment. Each is allowed for as long as the lag. */
export function* stateViolations(moment: Moment, expected: Expected, openSlots: OpenSlot[]): Iterable<Violation> {
  const overlaps = overlapsOf(moment, expected);
  for (const pod of overlaps) {
    const message = `index ${indexOf(pod)} is complete, but the failure of its other pod ${nameOf(pod)} fails it too`;
    yield { rule: 'index-completed-and-failed', key: uidOf(pod), message };
  }
  const held = heldForReplacement(moment, expected);
  for (const record of moment.records) {
    if (!record.tracked || !(moment.deleted || (record.fate && !held.includes(record)))) continue;
    const why = moment.deleted ? 'its Job is deleted' : `it counts as ${record.fate}`;
    const message = `${nameOf(record.pod)} keeps the tracking finalizer, though ${why}`;
    yield { rule: 'finalizer-leak', key: uidOf(record.pod), message };
  }
  if (moment.deleted) return;
  // A controller that takes the Job for failed makes no more pods. That is part of the same finding.
  const seemsFailed = overlaps.length > 0 && failsWith(moment.job, expected, indexesOf(overlaps).size);
  yield* wrongPods(moment, expected, seemsFailed ? [] : openSlots);
  if (!isEnding(moment.job)) yield* abandonedPods(moment, expected);
  yield* wrongCounters(moment, expected, held);
  if (isIndexed(moment.job)) yield* wrongIndexes(moment, expected);
  yield* wrongConditions(moment, expected);
}

/** Whether the Job would be over if `more` of its indexes had failed. */
function failsWith({ spec }: V1Job, { failedIndexes, succeeded }: Expected, more: number): boolean {
  const failed = failedIndexes.size + more;
  return failed > (spec?.maxFailedIndexes ?? Infinity) || failed + succeeded >= (spec?.completions ?? 0);
}

// With backoffLimitPerIndex, a failed pod carries its index's failure count, so it stays uncounted until replaced.
function heldForReplacement({ job, records }: Moment, expected: Expected): PodRecord[] {
  if (!backsOffPerIndex(job) || isEnding(job)) return [];
  const settled = new Set([...indexesOf(expected.active), ...expected.completedIndexes, ...expected.failedIndexes]);
  return records.filter((record) => record.tracked && isFailure(record) && !settled.has(indexOf(record.pod) ?? -1));
}

function* wrongPods({ job, time, records }: Moment, expected: Expected, openSlots: OpenSlot[]): Iterable<Violation> {
  const { active, wanted } = expected;
  const counts = `${active.length} active of ${wanted} wanted`;
  const overdue = openSlots.find(({ dueAt }) => dueAt <= time);
  if (overdue) {
    const place = overdue.index === undefined ? '' : ` for index ${overdue.index}`;
    // Keyed by the pods made so far: a controller that is still creating pods is not stuck.
    const message = `no pod is created${place}, with ${counts} and no back-off left`;
    yield { rule: 'missing-pod', key: String(records.length), message };
  }
  const surplus = surplusOf(job, expected);
  if (surplus > 0)
    yield { rule: 'surplus-pod', key: String(surplus), message: `it keeps ${counts}: ${namesOf(active)}` };
}

/** The controller takes the finalizer off a pod that it is about to delete. If it lets that pod run, no result counts. */
function* abandonedPods({ records }: Moment, { active }: Expected): Iterable<Violation> {
  const dropped = records.filter(({ tracked, fate }) => !tracked && fate === 'dropped').map(({ pod }) => uidOf(pod));
  for (const pod of active.filter((pod) => dropped.includes(uidOf(pod)))) {
    const message = `${nameOf(pod)} runs on without the tracking finalizer, so its result will not be counted`;
    yield { rule: 'abandoned-pod', key: uidOf(pod), message };
  }
}

function* wrongCounters({ job }: Moment, expected: Expected, held: PodRecord[]): Iterable<Violation> {
  const actual = {
    active: expected.active.length,
    ready: expected.active.filter((pod) => isPodReady(pod)).length,
    terminating: expected.terminating.length,
    succeeded: expected.succeeded,
    failed: expected.failed.length,
  };
  for (const counter of ['active', 'ready', 'terminating', 'succeeded', 'failed'] as const) {
    const published = job.status?.[counter] ?? 0;
    const mayLack = counter === 'failed' ? held.filter(({ fate }) => fate === 'failed').length : 0;
    if (published <= actual[counter] && published >= actual[counter] - mayLack) continue;
    const message = `status.${counter} is ${job.status?.[counter] ?? 'absent'}, but the pods say ${actual[counter]}`;
    yield { rule: `${counter}-count`, key: String(published), message, published };
  }
}

function* wrongIndexes({ job, records }: Moment, expected: Expected): Iterable<Violation> {
  // Whether a pod that was cut short by its Job's failure also fails its index is left open.
  const cutShort = indexesOf(
    isFailing(job)
      ? records
          .filter(isFailure)
          .map(({ pod }) => pod)
          .filter(isLive)
      : [],
  );
  const fields = [
    ['completed-indexes', 'completedIndexes', new Set<number>()],
    ['failed-indexes', 'failedIndexes', cutShort],
  ] as const;
  for (const [rule, field, open] of fields) {
    const list = (indexes: number[]) => String(indexes.filter((index) => !open.has(index)).sort((a, b) => a - b));
    const [published, actual] = [list(parseIndexes(job.status?.[field])), list([...expected[field]])];
    if (published === actual) continue;
    yield { rule, key: published, message: `status.${field} is [${published}], but the pods say [${actual}]` };
  }
}

function* wrongConditions({ job }: Moment, { active, terminating, due }: Expected): Iterable<Violation> {
  const live = [...active, ...terminating];
  const terminal = trueCondition(job, 'Failed', 'Complete');
  if (terminal) {
    if (live.length > 0) yield { rule: 'ended-early', message: `it is ${terminal.type} while ${namesOf(live)} runs` };
  } else if (isEnding(job)) {
    if (live.length === 0) yield { rule: 'ended-late', message: 'no pod is left, but it is not Complete or Failed' };
  } else if (due[0]) {
    yield { rule: 'missing-outcome', message: `it lacks ${due[0].type}, which is due for ${due[0].reason}` };
  } else if (!!job.spec?.suspend !== !!trueCondition(job, 'Suspended')) {
    const suspend = !!job.spec?.suspend;
    const message = `spec.suspend is ${suspend}, but the condition Suspended is ${suspend ? 'not' : 'still'} True`;
    yield { rule: 'suspended-condition', key: String(suspend), message };
  }
}
