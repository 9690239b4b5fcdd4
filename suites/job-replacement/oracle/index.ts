// The Job oracle: a pure function from a recorded history of Jobs and pods to findings. It works out what each Job
// should be doing from its spec and pods alone, and never trusts the Job's own counters.
//
//   timeline.ts     splits the history by Job, and adds ticks, since back-offs and deadlines pass without an event
//   accounting.ts   decides how each pod counts (its fate), and remembers that after the pod is gone
//   expected.ts     adds the fates up: the counters, the outcome that is due, and the slots that need a pod
//   event-rules.ts  what one pod's creation or one status write proves wrong
//   state-rules.ts  where the Job and its pods disagree at one moment
//
// The controller takes a moment, so a disagreement is a finding only if its span outlasts the lag. This file measures
// the spans, and notes what the Job was going through, which is how known-bugs.ts tells one bug from another.
//
// While a test holds the controller up, no span runs, and the controller may act on a spec that is that much older.
// What its own pods rule out is wrong even then.
//
// Under overload a finding is marked as inconclusive in two cases: its span has no calm stretch as long as the lag, or
// it would not be one had the controller, or a watch, been as far behind as it liked when it began.
import type { V1Job } from '@kubernetes/client-node';
import { isPodReady, overloadDuring, uidOf } from 'kubeproof';
import { checkArguments, checkSettings, is, listOf, optionsOf, satisfying } from '#arguments';
import * as v from 'valibot';
import { having, overloadThroughout, schemas } from '../../support/index.js';
import { accountForPods } from './accounting.js';
import { podViolations, writeViolations } from './event-rules.js';
import { expectedAt, openSlotsOf, overlapsOf, type Moment } from './expected.js';
import { isEnding, trueCondition } from './facts.js';
import type { JobCircumstance, JobFinding, Violation } from './finding.js';
import { stateViolations } from './state-rules.js';
import { timelinesOf, type JobState, type Snapshot } from './timeline.js';

export type { JobCircumstance, JobFinding, JobRule } from './finding.js';
export type { JobState } from './timeline.js';

export const defaultLag = 5000;

const stateSchema = having({ time: schemas.time, value: having({ jobs: schemas.objects, pods: schemas.objects }) });

const delaysSchema = listOf(having({ from: schemas.time, to: v.optional(schemas.time) }));

const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

/** The options of `judgeJobs`. */
export interface JobOracleOptions {
  /** How long the controller may take to react, and how far apart the two watches may be. Default: 5 s. */
  lag?: number;
  /** Until when the last state is known to have held. Default: its own time. */
  end?: number;
  /** When the controller was held up or down, on the history's clock. Lags count from each `to`. */
  delays?: readonly { readonly from: number; readonly to?: number }[];
  /** Tells when the machine was overloaded, on the history's clock. Default: what this process has measured. */
  overloadDuring?: (from: number, to: number) => string | undefined;
}

/** What `judgeJobs` makes of a history. */
export interface JobVerdict {
  /** The rules that were broken, in order of time. */
  findings: JobFinding[];
  /** Violations still within the lag when the history ends. Judge a longer history to decide them. */
  pending: JobFinding[];
}

/**
 * Judges every Job in a history against its own spec and pods. The history must hold every change, from before the
 * Jobs started; one that does not, or that holds no Job, is an InconclusiveError.
 */
export function judgeJobs(history: Iterable<JobState>, options: JobOracleOptions = {}): JobVerdict {
  checkArguments('judgeJobs', arguments, {
    history: satisfying((value) => typeof value === 'object' && Symbol.iterator in Object(value), 'a list of states'),
    options: optionsOf({ lag: v.unknown(), end: schemas.time, delays: delaysSchema, overloadDuring: is.callback }),
  });
  const states = [...history];
  const { lag = defaultLag, end = states.at(-1)?.time ?? 0 } = options;
  checkSettings('judgeJobs()', lag, schemas.lag, 'options.lag');
  checkArguments('judgeJobs', [states], { history: listOf(stateSchema) });
  const delays = (options.delays ?? []).map(({ from, to = Infinity }): Stretch => [from, to]);
  const timing = { lag, delays, overloaded: options.overloadDuring ?? overloadDuring };
  const verdicts = timelinesOf(states, end, lag / 10).map((timeline) => judgeJob(timeline, timing));
  const inOrder = (findings: JobFinding[]) => findings.sort((a, b) => a.time - b.time);
  return {
    findings: inOrder(verdicts.flatMap(({ findings }) => findings)),
    pending: inOrder(verdicts.flatMap(({ pending }) => pending)),
  };
}

interface Timing {
  lag: number;
  delays: Stretch[];
  overloaded: typeof overloadDuring;
}

function judgeJob(timeline: Snapshot[], timing: Timing): JobVerdict {
  const { lag, delays, overloaded } = timing;
  const [start, end] = [timeline[0]!.time, timeline.at(-1)!.time];
  const delayed = delays.reduce((sum, [from, to]) => sum + Math.max(0, Math.min(to, end) - Math.max(from, start)), 0);
  const { findings, pending } = applyRules(timeline, lag + delayed, timing);
  let certain: JobFinding[] | undefined;
  for (const finding of findings) {
    const overload = overloaded(finding.time - lag, finding.time + lag);
    if (!overload || finding.overload) continue;
    certain ??= Object.values(applyRules(timeline, end - start + lag, timing)).flat() as JobFinding[];
    if (!certain.some(({ rule, time }) => rule === finding.rule && Math.abs(time - finding.time) <= lag)) {
      finding.overload = overload;
    }
  }
  return { findings, pending };
}

/** `staleness` is how old a state the controller may have acted on, and how far apart the two watches may be. */
function applyRules(timeline: Snapshot[], staleness: number, { lag, delays, overloaded }: Timing): JobVerdict {
  const moments = accountForPods(timeline, staleness);
  const verdict: JobVerdict = { findings: [], pending: [] };
  const [first, last] = [moments[0]!, moments.at(-1)!];
  const job = first.job.metadata?.name ?? '';
  const toFinding = ({ rule, message, published, during }: Violation, time: number, length = ''): JobFinding => {
    const when = `${seconds(time - first.time)} after it was created${length}`;
    return { rule, message: `Job ${job}: ${message} (${when})`, job, time, published, during };
  };
  const isDelayed = ({ time }: Moment) => delays.some(([from, to]) => from <= time && time < to);
  const ofPods = moments.map((_, position) => [...podViolations(moments, position, staleness)]);
  const latecomers = ofPods.flat().flatMap(({ during, key }) => (during === 'just-finished' ? [key] : []));
  const samples = moments.map((moment) => ({
    ...sampleOf(moment, lag, latecomers),
    ...(isDelayed(moment) && { violations: [] }),
  }));

  for (const [position, { time }] of moments.entries()) {
    for (const violation of [...ofPods[position]!, ...writeViolations(moments, position, staleness)]) {
      const during = violation.during ?? circumstanceNear(samples, time, lag);
      const finding = toFinding({ ...violation, during }, time);
      // What excuses it may still be on its way through the other watch.
      verdict[time + lag > last.time ? 'pending' : 'findings'].push(finding);
    }
  }
  const outlastsLag = ([from, to]: Stretch) => to - from > lag;
  for (const span of spansOf(samples, lag)) {
    const { violation, start, end, open } = span;
    if (end - start <= lag && !open) continue;
    const length = `, for ${seconds(end - start)}${open ? ' so far' : ''}`;
    // A span that is a finding even without its circumstances is judged by the stretches outside them.
    const unexplained = stretchesOutside(span, ({ circumstance }) => !!circumstance).filter(outlastsLag);
    const during = unexplained.length > 0 ? undefined : mainCircumstanceOf(span);
    const stretches: Stretch[] = unexplained.length > 0 ? unexplained : [[start, end]];
    const overloads = stretches.map(([from, to]) => overloadThroughout(from, to, lag, overloaded));
    const finding = toFinding({ ...violation, during }, start, length);
    if (
      during === 'back-off' &&
      !stretchesOutside(span, backsOffBesideReadyPod).some(outlastsLag) &&
      wasTrue(span, moments)
    ) {
      finding.staleBesideReadyPod = true;
    }
    if (open) finding.ongoing = true;
    if (overloads.every(Boolean)) finding.overload = overloads[0];
    verdict[end - start > lag ? 'findings' : 'pending'].push(finding);
  }
  return verdict;
}

/** `latecomers` has the UIDs of the pods that were made just after the Job had finished. */
function sampleOf(moment: Moment, lag: number, latecomers: unknown[]): Sample {
  const { time, job } = moment;
  const expected = expectedAt(moment);
  const openSlots = openSlotsOf(moment, expected, lag);
  let circumstance: JobCircumstance | undefined;
  if (expected.active.some((pod) => latecomers.includes(uidOf(pod)))) {
    circumstance = 'just-finished';
  } else if (overlapsOf(moment, expected).length > 0) {
    circumstance = 'index-overlap';
  } else if (job.spec?.completions === 0 && job.spec.suspend && !job.status?.startTime) {
    circumstance = 'empty-and-suspended';
  } else if (!job.spec?.suspend && trueCondition(job, 'Suspended') && job.status?.startTime && !isEnding(job)) {
    circumstance = 'resume';
  } else if (expected.active.length > 0 && openSlots.some(({ dueAt }) => dueAt > time)) {
    circumstance = 'back-off';
  }
  const hasReadyPod = expected.active.some((pod) => isPodReady(pod));
  return { time, job, circumstance, hasReadyPod, violations: [...stateViolations(moment, expected, openSlots)] };
}

const backsOffBesideReadyPod = ({ circumstance, hasReadyPod }: Sample) => circumstance === 'back-off' && hasReadyPod;

/** Whether the status with which a span began fitted the pods at some earlier time. If not, it was wrong when written. */
function wasTrue({ violation, samples, start }: Span, moments: Moment[]): boolean {
  const { job } = samples[0]!;
  return moments.some((moment) => {
    if (moment.time > start) return false;
    const then = { ...moment, job };
    return ![...stateViolations(then, expectedAt(then), [])].some(({ rule }) => rule === violation.rule);
  });
}

/** The violations and the circumstance of one moment. */
export interface Sample {
  time: number;
  job: V1Job;
  hasReadyPod: boolean;
  violations: Violation[];
  circumstance?: JobCircumstance;
}

/** One violation, from the sample where it appeared to the first one without it. */
export interface Span {
  /** As it stood when it outlasted the lag, or else when it was last seen. */
  violation: Violation;
  samples: Sample[];
  start: number;
  end: number;
  open: boolean;
}

function spansOf(samples: Sample[], lag: number): Span[] {
  const spans: Span[] = [];
  let current = new Map<string, Span>();
  for (const sample of samples) {
    for (const span of current.values()) Object.assign(span, { end: sample.time, open: false });
    const next = new Map<string, Span>();
    for (const violation of sample.violations) {
      const key = `${violation.rule} ${violation.key}`;
      const span = current.get(key) ?? { violation, samples: [], start: sample.time, end: sample.time, open: true };
      if (!current.has(key)) spans.push(span);
      if (sample.time - span.start <= lag) span.violation = violation;
      span.samples.push(sample);
      span.open = true;
      next.set(key, span);
    }
    current = next;
  }
  return spans;
}

type Stretch = [from: number, to: number];

/** The parts of a span whose samples are not `inside`. */
function stretchesOutside({ samples, end }: Span, inside: (sample: Sample) => boolean): Stretch[] {
  return samples.flatMap((sample, position): Stretch[] => {
    if (inside(sample) || (position > 0 && !inside(samples[position - 1]!))) return [];
    return [[sample.time, samples.slice(position).find(inside)?.time ?? end]];
  });
}

/** The circumstance that the Job was in for the longest. */
function mainCircumstanceOf({ samples, end }: Span): JobCircumstance | undefined {
  const totals = new Map<JobCircumstance, number>();
  for (const [position, { time, circumstance }] of samples.entries()) {
    const length = (samples[position + 1]?.time ?? end) - time;
    if (circumstance) totals.set(circumstance, (totals.get(circumstance) ?? 0) + length);
  }
  return [...totals].sort((a, b) => b[1] - a[1])[0]?.[0];
}

/** The circumstance nearest to an event, if there is one within the lag. */
function circumstanceNear(samples: Sample[], time: number, lag: number): JobCircumstance | undefined {
  const distance = (sample: Sample) => Math.abs(sample.time - time);
  const near = samples.filter((sample) => sample.circumstance && distance(sample) <= lag);
  return near.sort((a, b) => distance(a) - distance(b))[0]?.circumstance;
}
