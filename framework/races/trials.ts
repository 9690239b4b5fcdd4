// From the traffic of one undisturbed run to the trials, and from a trial back to its write in another run. All pure.
//
// A write is known by its verb, resource and name, and by how many such writes succeeded before it, so that a conflict
// that the controller meets in one run and not in the next does not shift the count. Names lose the namespace and the
// parts that look generated. One that still differs from all that were seen is known by its place among the writes of
// its verb and resource instead.
import { createHash } from 'node:crypto';
import type { RaceTrial, TrialKind, TrialWrite } from './search-types.js';
import type { ControllerRequest } from './types.js';

export const KINDS: readonly TrialKind[] = ['crashAfter', 'loseAnswer', 'holdAnswer', 'refuse', 'holdWatch'];
/** Milliseconds of silence that end a hold, and a run. */
export const LEAST_QUIET = { hold: 1_000, end: 2_000 };
const MOST_QUIET = 4_000;
const REFUSALS = [409, 429, 500];

// A UID, a timestamp or hash, and the suffix that the API server makes.
const GENERATED =
  /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\b(?=[a-f]*\d)[\da-f]{8,}\b|(?<=-)[bcdfghj-np-tv-xz24-9]{5}$/g;
const TRIAL_ID = /^(\w+)(?:=([^:]+))?:(\w+):([^:]+):([1-9]\d*):(.*)$/;

/** A write of the undisturbed run. */
export interface ObservedWrite extends TrialWrite {
  /** Among the writes of its verb and resource, from 1. */
  position: number;
  /** Milliseconds from the start of the scenario. */
  offset: number;
}

export interface PlannedTrial extends RaceTrial {
  write: ObservedWrite;
}

type Variant = Pick<RaceTrial, 'kind' | 'status' | 'watch'>;
type Action = Pick<TrialWrite, 'verb' | 'group' | 'resource'>;

export const succeeded = ({ status }: ControllerRequest): boolean => status !== undefined && status < 300;

const isSameAction = (a: Action, b: Action): boolean =>
  a.verb === b.verb && a.group === b.group && a.resource === b.resource;

/** `jobs` includes `jobs/status`. */
export const isAmong = (resources: readonly string[] | undefined, resource: string): boolean =>
  resources?.some((one) => one === resource || resource.startsWith(`${one}/`)) ?? false;

/** Twice the longest that the controller took to act, since one that batches its work is silent without being done. */
export function quietFrom(
  writes: readonly { time: number }[],
  events: readonly { time: number }[],
  startedAt: number,
): typeof LEAST_QUIET {
  const times = [...writes, ...events].map(({ time }) => time).sort((a, b) => a - b);
  const pauses = writes.map(({ time }) => time - (times.findLast((other) => other < time) ?? startedAt));
  const hold = pauses.reduce((most, pause) => Math.max(most, Math.min(2 * pause, MOST_QUIET)), LEAST_QUIET.hold);
  return { hold, end: Math.max(hold, LEAST_QUIET.end) };
}

function patternOf({ name = '', generateName }: ControllerRequest, namespaces: readonly string[]): string {
  const own = namespaces.reduce((text, one) => text.replaceAll(one, 'NAMESPACE'), generateName ?? name);
  return (generateName ? `${own}*` : own).replace(GENERATED, '*');
}

function placeOf(request: ControllerRequest, earlier: readonly ControllerRequest[], namespaces: readonly string[]) {
  const name = patternOf(request, namespaces);
  const alike = earlier.filter((one) => isSameAction(one, request));
  const nth = alike.filter((one) => patternOf(one, namespaces) === name).length + 1;
  return { name, nth, position: alike.length + 1 };
}

/** The successful ones of a run's writes, in order. */
export function observeWrites(
  requests: readonly ControllerRequest[],
  namespaces: readonly string[],
  startedAt: number,
): ObservedWrite[] {
  return requests.filter(succeeded).map((request, index, all) => {
    const { method, verb, group, resource, time } = request;
    const place = placeOf(request, all.slice(0, index), namespaces);
    return { method, verb, group, resource, ...place, offset: time - startedAt };
  });
}

/** Whether `request`, which follows `earlier` in a run in `namespaces`, is that run's `write`. */
export function isTheWrite(
  write: ObservedWrite,
  observed: readonly ObservedWrite[],
  request: ControllerRequest,
  earlier: readonly ControllerRequest[],
  namespaces: readonly string[],
): boolean {
  if (!isSameAction(write, request)) return false;
  const counted = earlier.filter((one) => succeeded(one) || (one.status ?? one.endedAt) === undefined);
  const { name, nth, position } = placeOf(request, counted, namespaces);
  const isFamiliar = observed.some((one) => isSameAction(one, request) && one.name === name);
  return isFamiliar ? name === write.name && nth === write.nth : position === write.position;
}

function ordinal(nth: number): string {
  const ending = Math.floor(nth / 10) % 10 === 1 ? undefined : ['th', 'st', 'nd', 'rd'][nth % 10];
  return `${nth}${ending ?? 'th'}`;
}

function describeWrite({ method, resource, name, nth }: TrialWrite): string {
  const [plural, subresource] = resource.split('/');
  return `its ${nth > 1 ? `${ordinal(nth)} ` : ''}${method} of ${[plural, name, subresource].filter(Boolean).join('/')}`;
}

function trialOf(variant: Variant, write: ObservedWrite, next?: TrialWrite): PlannedTrial {
  const { kind, status, watch } = variant;
  const its = describeWrite(write);
  const title = {
    crashAfter: `the controller killed after ${its}${next ? ` and before ${describeWrite(next)}` : ''}`,
    loseAnswer: `the answer to ${its} lost`,
    holdAnswer: `the answer to ${its} late`,
    refuse: `${its} refused with ${status}`,
    holdWatch: `its watch of ${watch} held across ${its}`,
  }[kind];
  const how = [kind, status ?? watch].filter(Boolean).join('=');
  return { ...variant, id: [how, write.verb, write.resource, write.nth, write.name].join(':'), title, write };
}

/** Every disturbance of every write. */
export function deriveTrials(writes: readonly ObservedWrite[], watches: readonly string[]): PlannedTrial[] {
  const variants = KINDS.flatMap((kind): Variant[] => {
    if (kind === 'refuse') return REFUSALS.map((status) => ({ kind, status }));
    return kind === 'holdWatch' ? watches.map((watch) => ({ kind, watch })) : [{ kind }];
  });
  return variants.flatMap((variant) => writes.map((write, index) => trialOf(variant, write, writes[index + 1])));
}

export function isTrialId(text: string): boolean {
  const [, kind, detail] = TRIAL_ID.exec(text) ?? [];
  if (kind === 'refuse') return REFUSALS.includes(Number(detail));
  return KINDS.includes(kind as TrialKind) && (kind === 'holdWatch') === (detail !== undefined);
}

/** The trials that an id from another run may mean: one, unless its write's name is new in each run. */
export function trialsWithId(id: string, writes: readonly ObservedWrite[]): PlannedTrial[] {
  const [, kind, detail, verb, resource, count, name] = TRIAL_ID.exec(id) ?? [];
  const variant = {
    kind: kind as TrialKind,
    ...(kind === 'refuse' && { status: Number(detail) }),
    ...(kind === 'holdWatch' && { watch: detail }),
  };
  const nth = Number(count);
  const alike = writes.filter((write) => write.verb === verb && write.resource === resource);
  const named = alike.filter((write) => write.name === name);
  const meant = (named.length > 0 ? named : alike).filter((write) => write.nth === nth);
  // This run may have made fewer such writes than that one.
  const last = named.at(-1);
  if (meant.length === 0 && last) return [trialOf(variant, { ...last, nth, position: last.position + nth - last.nth })];
  return meant.map((write) => trialOf(variant, write, writes[writes.indexOf(write) + 1]));
}

/** The order depends only on the seed and each trial's id, so a run with a write more or less has much the same. */
export function shuffled(trials: readonly PlannedTrial[], seed: number): PlannedTrial[] {
  const rank = new Map(trials.map((one) => [one, createHash('sha256').update(`${seed} ${one.id}`).digest()]));
  return [...trials].sort((a, b) => Buffer.compare(rank.get(a) as Buffer, rank.get(b) as Buffer));
}

/** What a trial does to every namespace, and so can share with others that do the same. */
export const sharedPartOf = ({ kind, watch }: RaceTrial): string | undefined =>
  kind === 'crashAfter' ? kind : kind === 'holdWatch' ? `${kind} ${watch}` : undefined;
