import type { V1Job, V1Pod } from '@kubernetes/client-node';
import { isFinished, isKind, JOB, POD } from '../../objects/index.js';
import { formatDuration } from '../../text/index.js';
import type { Highlight } from './model.js';
import { type DraftLane, mentionsOf } from './object-history.js';

// Controllers follow a change within milliseconds. Shorter stretches are their ordinary lag.
const ordinaryLag = 1_000;
// An endpoint that is still listed when the trace ends may stay for much longer, so less is enough to mark it.
const unfinishedLag = 250;

/** When a pod finished or vanished. */
function endOf(pod: DraftLane): number | undefined {
  return pod.states.find(({ object }) => isFinished(object as V1Pod))?.time ?? pod.deletedAt;
}

function indexOf(pod: DraftLane): string | undefined {
  return (pod.states[0]?.object as V1Pod).metadata?.annotations?.['batch.kubernetes.io/job-completion-index'];
}

function crowdAt(
  time: number,
  job: DraftLane,
  live: DraftLane[],
): Pick<Highlight<DraftLane>, 'message' | 'lanes'> | undefined {
  const twin = live.find(
    (pod) => indexOf(pod) && live.some((other) => other !== pod && indexOf(other) === indexOf(pod)),
  );
  if (twin) {
    const lanes = live.filter((pod) => indexOf(pod) === indexOf(twin));
    return { lanes, message: `${lanes.length} pods of Job ${job.name} hold index ${indexOf(twin)} at once` };
  }
  const state = job.states.findLast((one) => one.time <= time) ?? job.states[0];
  const parallelism = (state?.object as V1Job).spec?.parallelism ?? 1;
  if (live.length <= Math.max(parallelism, 1)) return undefined;
  return { lanes: live, message: `${live.length} pods of Job ${job.name} overlap; its parallelism is ${parallelism}` };
}

function overlaps(job: DraftLane, pods: DraftLane[], end: number): Highlight<DraftLane>[] {
  const lives = pods.map((pod) => ({ pod, from: pod.states[0]?.time ?? end, to: endOf(pod) ?? end }));
  const moments = [...new Set(lives.flatMap(({ from, to }) => [from, to]))].sort((a, b) => a - b);
  const found: Highlight<DraftLane>[] = [];
  moments.forEach((from, index) => {
    const live = lives.filter((life) => life.from <= from && from < life.to).map(({ pod }) => pod);
    const crowd = crowdAt(from, job, live);
    if (crowd) found.push({ ...crowd, from, to: moments[index + 1] ?? end });
  });
  return found;
}

function outliving(endpoints: DraftLane[], pod: DraftLane, end: number): Highlight<DraftLane>[] {
  const from = endOf(pod) ?? end;
  const late = endpoints.filter(
    ({ deletedAt }) => (deletedAt ?? end) - from > (deletedAt ? ordinaryLag : unfinishedLag),
  );
  if (late.length === 0) return [];
  const to = Math.max(...late.map(({ deletedAt }) => deletedAt ?? end));
  const message = `endpoint ${late[0]?.name} outlives pod ${pod.name} by ${formatDuration(to - from)}${to === end ? ' or more' : ''}`;
  return [{ from, to, message, lanes: [...late, pod] }];
}

/** Finds what a picture should shout: a Job's pods that overlap, and endpoints that outlive their pods. */
export function highlightsOf(
  lanes: DraftLane[],
  children: (lane: DraftLane) => DraftLane[],
  end: number,
): Highlight<DraftLane>[] {
  const recordedUnder = (lane: DraftLane, kind: { apiVersion?: string; kind: string }) =>
    children(lane).filter((child) => child.recorded && isKind(child, kind));
  return lanes
    .flatMap((lane) => {
      if (isKind(lane, POD)) return outliving(recordedUnder(lane, { kind: 'endpoint' }), lane, end);
      // The search is cubic, and a picture of hundreds of pods shows no overlap anyway.
      return isKind(lane, JOB) && children(lane).length <= 200 ? overlaps(lane, recordedUnder(lane, POD), end) : [];
    })
    .sort((a, b) => b.to - a.to);
}

/** An oracle's finding. One without a time is about the state in which the test ended. */
export interface TracedFinding {
  rule: string;
  message: string;
  time?: number;
  ongoing?: boolean;
}

const mostFindings = 100;

/** Marks each finding on the objects that its message names, of which the first named is its subject. */
export function findingHighlights(
  findings: TracedFinding[],
  lanes: DraftLane[],
  { start, failedAt }: { start: number; failedAt: number },
): Highlight<DraftLane>[] {
  return findings.slice(0, mostFindings).map(({ rule, message, time = failedAt, ongoing }) => {
    const mentions = mentionsOf(message);
    // A Service, its Endpoints and its Deployment often share a name, and then the message says which it means.
    const position = ({ kind, name }: DraftLane) => message.indexOf(name) - Number(message.includes(`${kind} ${name}`));
    const named = lanes.filter(({ name }) => mentions(name)).sort((a, b) => position(a) - position(b));
    const from = time >= start && time <= failedAt ? time : failedAt;
    return { rule, message: message.split('\n')[0] ?? '', from, to: ongoing ? failedAt : from, lanes: named };
  });
}
