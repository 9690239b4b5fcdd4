// The way into a search: its arguments, the variables that it reads, its time, and its verdict. search.ts does the work.
import { randomInt } from 'node:crypto';
import * as v from 'valibot';
import type { Cluster } from '../cluster/index.js';
import { variable } from '../os/index.js';
import { captureCallSite, currentScope, setLimit, step, timeLeft, TimeLimitError } from '../scope/index.js';
import {
  checkArguments,
  checkSettings,
  firstOf,
  formatDuration,
  indent,
  is,
  isRecord,
  matching,
  messageOf,
  nonEmptyListOf,
  oneOf,
  optionsOf,
  progress,
  satisfying,
  SEARCH_NOTE,
  SetupError,
  waitOptions,
  wholeNumber,
} from '../text/index.js';
import { aTarget, intercept } from './intercept.js';
import { ProxyInterception } from './interception.js';
import { isChatter } from './requests.js';
import type { Stage, TrialHost } from './run.js';
import { Search } from './search.js';
import { describeBriefly, RaceError, tagOf } from './search-report.js';
import type { ExploreOptions, SearchResult, TrialContext } from './search-types.js';
import { isAmong, isTrialId, KINDS, LEAST_QUIET } from './trials.js';
import type { ControllerRequest, Interception, Target } from './types.js';

/** What a search needs of a test's `t`. */
export interface SearchContext<T> {
  /** The cluster that the controller serves. */
  readonly cluster: Cluster;
  /** Its type says what a scenario's `t` is. */
  sandbox(): Promise<{ run(fn: (t: T) => unknown): unknown }>;
  /** For the tests that a replay is not about. */
  skip(reason: string): never;
}

type Test = SearchContext<unknown> & { trials(): TrialHost<unknown> };

const REPLAY = /^(?:([\da-f]{6})-(\d+)\/)?(.*)$/s;

const searchesOf = new WeakMap<object, number>();

const isInterception = (value: unknown): value is ProxyInterception => value instanceof ProxyInterception;

const aReplay = satisfying(
  (value) => typeof value === 'string' && isTrialId(REPLAY.exec(value)?.[3] ?? ''),
  "a trial's id, as a failure prints it",
);
const parameters = {
  t: satisfying((value) => isRecord(value) && typeof value.trials === 'function', "a test's t"),
  target: v.lazy((value) => (isInterception(value) ? v.unknown() : aTarget)),
  scenario: is.callback,
  options: optionsOf({
    ...waitOptions,
    budget: optionsOf({ time: is.duration, trials: wholeNumber(1) }),
    seed: satisfying(Number.isSafeInteger, 'a whole number'),
    kinds: nonEmptyListOf(oneOf(...KINDS)),
    resources: nonEmptyListOf(matching(/^[a-z][a-z\d-]*(\/[\w-]+)?$/, "a plural, as in 'pods' or 'jobs/status'")),
    only: is.callback,
    ignore: is.callback,
    concurrency: wholeNumber(1),
    quietFor: is.duration,
    maxFindings: v.lazy((value) => (value === Infinity ? v.unknown() : wholeNumber(1))),
    knownBug: is.callback,
    replay: aReplay,
  }),
};

function seedOfRun(): number {
  const text = variable('SEED')?.trim();
  if (!text) return randomInt(2 ** 31);
  checkSettings('the environment', text, matching(/^-?\d{1,15}$/, 'a whole number'), 'KUBEPROOF_SEED');
  return Number(text);
}

/** What the controller manager puts into every namespace. */
const isFurniture = ({ resource, name }: ControllerRequest): boolean =>
  (resource === 'serviceaccounts' && name === 'default') || (resource === 'configmaps' && name === 'kube-root-ca.crt');

function stageOf(
  parts: Pick<Stage, 'host' | 'interception' | 'scenario'>,
  { resources, ignore, quietFor }: ExploreOptions,
): Stage {
  return {
    ...parts,
    isNoise: (request) =>
      isFurniture(request) ||
      (isChatter(request) && !isAmong(resources, request.resource)) ||
      Boolean(ignore?.(request)),
    // The controller manager always has other work.
    ownsShared: parts.interception.traffic.controller !== 'kube-controller-manager',
    quiet: quietFor === undefined ? LEAST_QUIET : { hold: quietFor, end: quietFor },
    writes: [],
    watches: [],
  };
}

/** The trial that the test's `index`th search is to replay, if any. */
function trialToReplay(t: Test, title: string[], index: number, option: string | undefined): string | undefined {
  if (option) return REPLAY.exec(option)?.[3];
  const asked = variable('RACE')?.trim();
  if (!asked) return undefined;
  checkSettings('the environment', asked, aReplay, 'KUBEPROOF_RACE');
  const [, tag = tagOf(title), search = index, id] = REPLAY.exec(asked) ?? [];
  if (tag !== tagOf(title)) t.skip('KUBEPROOF_RACE replays a trial of another test');
  return Number(search) === index ? id : undefined;
}

/** A search that passed no trial is no pass, and nor is one that mostly missed its writes. */
function assertTried(result: SearchResult, coverage: string): void {
  const passed = result.passed.length + result.known.length;
  if (passed > 0 && passed >= result.unreached.length) return;
  const problem = passed > 0 ? 'missed more trials than it passed' : 'passed no trial';
  const failures = result.unrepeated.map((finding) => indent(`only once, ${describeBriefly(finding)}`));
  const fix =
    result.untried.length > 0 && passed === 0
      ? 'give it more time'
      : 'make the scenario cause the same writes in each run';
  throw new SetupError([`the search for races ${problem}: it ${coverage}`, ...failures].join('\n'), fix);
}

/** What the search may spend of the test's time. The rest is for evidence and clean-up, and lets waits run their course. */
function timeAvailable(): number {
  const left = timeLeft();
  return left - Math.min(Math.max(0.15 * left, 5_000), 0.6 * left, 30_000);
}

/**
 * Runs `scenario` once undisturbed, and then again in a new namespace for each disturbance of each write that it caused.
 * It rejects with a `RaceError` if a trial fails twice, and otherwise resolves with what it covered.
 */
export async function exploreRaces<T>(
  t: SearchContext<T>,
  target: Target | Interception,
  scenario: (t: T, trial: TrialContext) => unknown,
  options: ExploreOptions = {},
): Promise<SearchResult> {
  checkArguments('exploreRaces', arguments, parameters);
  const atCallSite = captureCallSite();
  const host = (t as Test).trials();
  const index = (searchesOf.get(host.title) ?? 0) + 1;
  searchesOf.set(host.title, index);

  const replay = trialToReplay(t as Test, host.title, index, options.replay);
  const { budget, timeout = Infinity, signal, seed = seedOfRun() } = options;

  const [started, available] = [Date.now(), timeAvailable()];
  const scope = currentScope().child('the search for races');
  const abort = (): void => scope.abort(signal?.reason);
  const expire = (): void => {
    const headline = `the search for races timed out after ${formatDuration(timeout)}`;
    scope.abort(new TimeLimitError(headline, timeout, search?.result().summary));
  };
  const limits = [setLimit(expire, timeout)];
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);

  let search: Search | undefined;
  const explore = async (): Promise<void> => {
    scope.signal.throwIfAborted();
    const interception = isInterception(target) ? target : await intercept(t.cluster, target as Target);
    const stage = stageOf({ host, scenario, interception: interception as ProxyInterception }, options);
    search = new Search(stage, { ...options, seed, replay }, `${tagOf(host.title)}-${index}`);
    await search.plan();
    const after = (time: number, end: () => void): void => {
      const left = started + time - Date.now();
      if (left <= 0) end();
      else limits.push(setLimit(end, left));
    };
    after(budget?.time ?? Infinity, () => search?.cutShort('the budget', { hasTime: true }));
    after(available, () => search?.cutShort("the test's timeout"));
    await search.playAll();
  };
  const outcomes = await Promise.allSettled([step('search for races', () => scope.run(explore))]);
  for (const cancel of limits) cancel();
  signal?.removeEventListener('abort', abort);
  outcomes.push(...(await Promise.allSettled([scope.close()])));
  const trouble = outcomes.find((outcome) => outcome.status === 'rejected');
  if (trouble && outcomes[0] === trouble) search?.cutShort('an error');

  const result = search?.result();
  const failures = [...(result?.findings ?? []), ...(result?.unconfirmed ?? [])];
  // What it has found is not lost to what came after.
  if (!result || (trouble && failures.length === 0)) throw trouble?.reason;
  const missed = firstOf(
    result.unreached.map(({ title }) => `  not reached: ${title}`),
    10,
  );
  const coverage = [result.summary, ...missed].join('\n');
  progress(`${search?.title}: ${coverage}`);
  host.annotate({ notes: [`${SEARCH_NOTE} ${coverage}`] });
  if (failures.length === 0) {
    assertTried(result, coverage);
    return result;
  }
  const error = atCallSite(new RaceError(result, trouble && `then: ${messageOf(trouble.reason)}`));
  const evidence = failures.find((finding) => finding.evidence)?.evidence;
  if (evidence) host.attachEvidence(error, evidence);
  throw error;
}
