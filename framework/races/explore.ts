// The search runs the scenario once undisturbed, derives its trials from that traffic (trials.ts), and plays them in
// waves (wave.ts). After each wave it sorts the runs: one that was withdrawn or missed its write goes back into the
// queue, and one that failed is repeated alone before it counts as a finding.
import { randomInt } from 'node:crypto';
import { rm } from 'node:fs/promises';
import * as v from 'valibot';
import type { Cluster } from '../cluster/index.js';
import { variable } from '../os/index.js';
import { captureCallSite, currentScope, LONGEST_TIMER, step, timeLeft, TimeLimitError } from '../scope/index.js';
import {
  checkArguments,
  checkSettings,
  firstOf,
  formatDuration,
  indent,
  is,
  isRecord,
  matching,
  nonEmptyListOf,
  oneOf,
  optionsOf,
  plural,
  progress,
  satisfying,
  SetupError,
  waitOptions,
  wholeNumber,
} from '../text/index.js';
import { aTarget, intercept } from './intercept.js';
import { ProxyInterception } from './interception.js';
import { describeBriefly, describeFinding, findingOf, RaceError, summarize, tagOf } from './search-report.js';
import type { ExploreOptions, RaceFinding, SearchResult, TrialContext } from './search-types.js';
import { deriveTrials, isTrialId, KINDS, observeWrites, type PlannedTrial } from './trials.js';
import { sharedPartOf, shuffled, trialsWithId } from './trials.js';
import type { ControllerRequest, Interception, Target } from './types.js';
import { isBackground, type Run, type Stage, type TrialHost, Wave } from './wave.js';

/** What a search needs of a test's `t`. */
export interface SearchContext<T> {
  /** The cluster that the controller serves. */
  readonly cluster: Cluster;
  /** Its type says what a scenario's `t` is. */
  sandbox(): Promise<{ run(fn: (t: T) => unknown): unknown }>;
  /** For the tests that a replay is not about. */
  skip(reason: string): never;
  /** For known bugs. */
  annotate(annotations: { knownBugs: { id: string; message: string }[] }): void;
}

type Test = SearchContext<unknown> & { trials(): TrialHost<unknown> };

const CONCURRENCY = 12;
const MOST_FINDINGS = 3;
/** How often a trial may miss its write, and how often one that failed is repeated. */
const TRIES = 2;
const QUIET = { leastHold: 1_000, mostHold: 4_000, leastEnd: 2_000 };
const REPLAY = /^(?:([\da-f]{6})-(\d+)\/)?(.*)$/s;

const searchesOf = new WeakMap<object, number>();

const isInterception = (value: unknown): value is Interception => value instanceof ProxyInterception;

const aReplay = satisfying(
  (value) => typeof value === 'string' && isTrialId(REPLAY.exec(value)?.[3]),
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

const isAmong = (resources: readonly string[] | undefined, resource: string): boolean =>
  resources?.some((one) => one === resource || resource.startsWith(`${one}/`)) ?? false;

/** Twice the longest that the controller took to act, since one that batches its work is silent without being done. */
function quietAfter(run: Run): Stage['quiet'] {
  const times = [run.startedAt, ...[...run.writes(), ...run.events()].map(({ time }) => time)];
  const pauses = run
    .writes()
    .map(({ time }) => time - Math.max(...times.filter((other) => other < time - 5), run.startedAt));
  const hold = Math.min(Math.max(2 * Math.max(...pauses), QUIET.leastHold), QUIET.mostHold);
  return { hold, end: Math.max(hold, QUIET.leastEnd) };
}

/** The resources whose watches told the controller of the run's objects. Events that the proxy cannot read hide none. */
function watchesOf(run: Run, { interception, isNoise }: Stage): string[] {
  const carriers = run.events().map(({ watch }) => watch);
  const open = interception.requests({ verb: 'watch' }).filter((one) => one.endedAt === undefined && !isNoise(one));
  const mayCarry = open.filter(({ namespace }) => !namespace || run.namespaces.includes(namespace));
  return [...new Set((carriers.length > 0 ? carriers : mayCarry).map(({ resource }) => resource))].sort();
}

class Search {
  private readonly lists = {
    passed: [] as PlannedTrial[],
    findings: [] as RaceFinding[],
    known: [] as (RaceFinding & { bug: string })[],
    unrepeated: [] as RaceFinding[],
    unconfirmed: [] as RaceFinding[],
    unreached: [] as PlannedTrial[],
  };
  private readonly misses = new Map<PlannedTrial, number>();
  private trials: PlannedTrial[] = [];
  private queue: PlannedTrial[] = [];
  /** How many runs a wave may have, and how many of them the controller lets us park. */
  private width: number;
  private parkable = Infinity;
  private usualTime = 0;
  private wave: Wave | undefined;
  private endedBy: string | undefined;

  constructor(
    private readonly t: Test,
    private readonly stage: Stage,
    private readonly options: ExploreOptions & { seed: number },
    private readonly name: string,
  ) {
    this.width = options.concurrency ?? CONCURRENCY;
  }

  /** Runs the scenario undisturbed, and derives the trials. */
  async plan(): Promise<void> {
    const { stage } = this;
    const { resources, kinds = KINDS, only = () => true, replay, seed, budget, quietFor } = this.options;
    const run = await this.playUndisturbed();
    const isChosen = ({ resource }: ControllerRequest): boolean => !resources || isAmong(resources, resource);
    stage.writes = observeWrites(run.writes, run.namespaces, run.startedAt);
    stage.watches = run.watches;
    if (quietFor === undefined) stage.quiet = run.quiet;
    // Objects that are not named after a namespace would be shared by runs side by side.
    stage.ownsCluster = false;
    stage.ownsCluster = run.writes.some((write) => isChosen(write) && !run.owns(write));
    if (stage.ownsCluster) this.width = 1;
    if (stage.writes.length === 0) {
      throw new SetupError(
        `the scenario caused no write by the controller in ${run.namespaces.join(', ')}, so there is nothing to disturb`,
        'make its objects in the t.ns that the scenario is given, and let the controller serve every namespace',
      );
    }

    const wanted = (trial: PlannedTrial): boolean =>
      kinds.includes(trial.kind) &&
      (!resources ||
        [trial.watch ?? trial.write.resource, trial.write.resource].every((one) => isAmong(resources, one))) &&
      only(trial);
    this.trials = replay
      ? trialsWithId(replay, stage.writes)
      : deriveTrials(stage.writes, stage.watches).filter(wanted);
    if (this.trials.length === 0) {
      const seen = firstOf([...new Set(run.writes.map(({ title }) => title))], 10).join('\n');
      throw new SetupError(
        `${replay ? `no write fits the trial ${replay}` : 'the options leave no trial'}; the controller made these:\n${indent(seen, 4)}`,
        replay ? 'search again, since the scenario or the controller has changed' : 'widen kinds, resources or only',
      );
    }
    const chosen = shuffled(this.trials, seed).slice(0, budget?.trials);
    // A crash goes first, since it makes the plainest story of a bug that other trials find too.
    this.queue = chosen.sort((a, b) => Number(b.kind === 'crashAfter') - Number(a.kind === 'crashAfter'));
    const why = stage.ownsCluster ? ', one at a time since the controller writes to cluster-scoped objects' : '';
    progress(`${this.title}: ${plural(chosen.length, 'trial')} with seed ${seed}${why}`);
  }

  async playAll(): Promise<void> {
    const started = Date.now();
    while (this.queue.length > 0 && !this.endedBy) {
      const shared = sharedPartOf(this.queue[0] as PlannedTrial);
      const width = shared ? Math.min(this.width, this.parkable) : this.width;
      const trials = this.queue.filter((trial) => sharedPartOf(trial) === shared).slice(0, width);
      this.queue = this.queue.filter((trial) => !trials.includes(trial));
      for (const suspect of await this.playTogether(trials)) await this.repeat(suspect);
      const done = Object.values(this.lists).flat().length;
      const failed = this.lists.findings.length;
      if (this.queue.length === 0 || this.endedBy) break;
      progress(
        `${this.title}: ${done} of ${done + this.queue.length} trials in ${formatDuration(Date.now() - started)}${failed ? `, ${failed} failed` : ''}`,
      );
    }
  }

  /** Ends the search. A run that is long overdue has failed, or a budget would hide a controller that is stuck. */
  cutShort(endedBy: string): void {
    this.endedBy ??= endedBy;
    for (const run of this.wave?.runs ?? []) {
      if (!run.trial) continue;
      const waited = Date.now() - (run.releasedAt ?? Infinity);
      const steps = run.scope.openSteps.filter(({ kind }) => kind !== 'fault').map(({ title }) => title);
      const problem = `the scenario had not ended ${formatDuration(waited)} after the disturbance, when ${endedBy} ran out`;
      if (run.isOver || waited < 2 * this.usualTime + this.stage.quiet.end) run.withdraw();
      else run.scope.abort(new Error(`${problem}\n\n  still running:\n${indent(steps.join('\n'), 4)}`));
    }
  }

  result(): SearchResult {
    const { lists, trials, stage } = this;
    const tried = new Set(
      Object.values(lists).flatMap((list) => list.map((one) => ('trial' in one ? one.trial : one))),
    );
    const untried = trials.filter((trial) => !tried.has(trial));
    const result = { seed: this.options.seed, writes: stage.writes, watches: stage.watches, trials, ...lists, untried };
    return { ...result, summary: summarize(result, this.endedBy ?? 'the budget') };
  }

  get title(): string {
    return `races in "${this.stage.host.title.at(-1)}"`;
  }

  private async play(trials: PlannedTrial[]): Promise<Run[]> {
    const wave = (this.wave = new Wave(this.stage, trials));
    await wave.play().catch((error: unknown) => {
      if (!wave.runs.every(({ isWithdrawn }) => isWithdrawn)) throw error;
    });
    currentScope().signal.throwIfAborted();
    if (wave.runs.some(({ error, isWithdrawn }) => error && !isWithdrawn)) await this.stage.host.assertAlive();
    return wave.runs;
  }

  private async playUndisturbed() {
    const [run] = (await step('the undisturbed run', () => this.play([]))) as [Run];
    const { namespaces, startedAt, attempt } = run;
    // The clean-up causes traffic too.
    const seen = { writes: run.writes(), watches: watchesOf(run, this.stage), quiet: quietAfter(run) };
    this.usualTime = Date.now() - startedAt;
    const evidence = run.error && (await attempt.collectEvidence(run.error));
    if (run.error) attempt.keep();
    const error = await attempt.end(run.error);
    attempt.annotateTest(true);
    if (!error) return { ...seen, namespaces, startedAt, owns: (write: ControllerRequest) => run.owns(write) };
    const { message, stack } = error;
    const longer = `with no disturbance: ${message}`;
    Reflect.defineProperty(error, 'message', { value: longer, writable: true, configurable: true });
    Reflect.defineProperty(error, 'stack', {
      value: stack?.replace(message, () => longer),
      writable: true,
      configurable: true,
    });
    if (evidence) this.stage.host.attachEvidence(error, evidence);
    throw error;
  }

  /** Resolves with the failures that no known bug explains. */
  private async playTogether(trials: PlannedTrial[]): Promise<RaceFinding[]> {
    const runs = await step(`${plural(trials.length, 'trial')}, such as with ${trials[0]?.title}`, () =>
      this.play(trials),
    );
    const crowdedOut = runs.filter(({ isWithdrawn, isSettling }) => isWithdrawn && !isSettling).length;
    const parked = runs.filter(({ isWithdrawn }) => !isWithdrawn).length;
    if (crowdedOut > 0 && crowdedOut >= parked) this.parkable = Math.max(parked, 1);
    else if (this.parkable > 1 && runs.length === this.parkable && crowdedOut === 0) this.parkable++;

    // Evidence takes seconds, and most failures repeat. So only the first has some, in case it does not.
    const first = runs.find(({ error, isWithdrawn }) => error && !isWithdrawn);
    const findings = await Promise.all(runs.map((run) => this.conclude(run, run === first ? 'collect' : undefined)));
    return runs.flatMap((run, index) => {
      const [trial, finding] = [run.trial as PlannedTrial, findings[index]];
      if (finding) return finding === 'known' ? [] : [finding];
      if (!run.isWithdrawn && run.isCovered) this.lists.passed.push(trial);
      else if (!this.endedBy || !run.isWithdrawn) this.requeue(trial, !run.isWithdrawn || run.isSettling);
      return [];
    });
  }

  private requeue(trial: PlannedTrial, hasMissed: boolean): void {
    const misses = (this.misses.get(trial) ?? 0) + Number(hasMissed);
    this.misses.set(trial, misses);
    if (misses >= TRIES) this.lists.unreached.push(trial);
    else if (hasMissed) this.queue.push(trial);
    else this.queue.unshift(trial);
  }

  /** Cleans up after a run, and resolves with its failure. With `report`, that is one that the test will fail with. */
  private async conclude(run: Run, evidenceFor?: 'collect' | 'report'): Promise<RaceFinding | 'known' | undefined> {
    const { attempt, trial } = run;
    if (run.isWithdrawn || !trial) return void (await attempt.end(run.error));
    const explain = (cause: Error): RaceFinding | 'known' => {
      const finding = findingOf(trial, cause, this.name, run.struck !== undefined);
      const bug = this.options.knownBug?.(finding);
      if (!bug) return finding;
      this.t.annotate({ knownBugs: [{ id: bug, message: finding.message.split('\n')[0] ?? '' }] });
      this.lists.known.push({ ...finding, bug });
      return 'known';
    };
    let finding = run.error && explain(run.error);
    if (typeof finding === 'object' && evidenceFor) {
      // With the cause's own fields, such as an oracle's findings, which the trace highlights.
      const shown = Object.assign(new Error(), finding.cause, { name: 'RaceError', message: describeFinding(finding) });
      finding = {
        ...finding,
        evidence: await attempt.collectEvidence(Object.assign(shown, { stack: run.error?.stack })),
      };
      if (evidenceFor === 'report') attempt.keep();
    }
    const error = await attempt.end(run.error);
    finding ??= error && explain(error);
    attempt.annotateTest(evidenceFor === 'report' && typeof finding === 'object');
    return finding;
  }

  private async repeat(suspect: RaceFinding): Promise<void> {
    const { lists } = this;
    const trial = suspect.trial as PlannedTrial;
    for (let tries = 0; tries < TRIES; tries++) {
      if (this.endedBy) return void lists.unconfirmed.push(suspect);
      const [run] = (await step(`again, alone: with ${trial.title}`, () => this.play([trial]))) as [Run];
      if (run.isWithdrawn) tries--;
      // The repeat's evidence takes its place, and its name.
      else if (run.error && suspect.evidence) await rm(suspect.evidence, { recursive: true, force: true });
      const finding = await this.conclude(run, 'report');
      if (finding === 'known') return;
      if (!finding) continue;
      lists.findings.push({ evidence: run.error ? undefined : suspect.evidence, ...finding });
      if (lists.findings.length >= (this.options.maxFindings ?? MOST_FINDINGS)) this.endedBy ??= 'maxFindings';
      return;
    }
    lists.unrepeated.push(suspect);
    progress(`${this.title}: this failed once, and not when it was repeated: ${describeBriefly(suspect)}`);
  }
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

  const asked = options.replay ?? variable('RACE')?.trim();
  if (asked) checkSettings('the environment', asked, aReplay, 'KUBEPROOF_RACE');
  const [, tag, askedIndex = index, id] = REPLAY.exec(asked ?? '') ?? [];
  if (!options.replay && tag && tag !== tagOf(host.title)) t.skip('KUBEPROOF_RACE replays a trial of another test');
  const replay = options.replay || Number(askedIndex) === index ? id : undefined;

  const { budget, timeout = Infinity, signal, quietFor, resources, ignore } = options;
  const seed = options.seed ?? seedOfRun();
  const [started, available] = [Date.now(), timeAvailable()];
  const scope = currentScope().child('the search for races');
  const abort = (): void => scope.abort(signal?.reason);
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);
  let search: Search | undefined;
  let timer: NodeJS.Timeout | undefined;
  const expire = (): void =>
    scope.abort(
      new TimeLimitError(
        `the search for races timed out after ${formatDuration(timeout)}`,
        timeout,
        search?.result().summary,
      ),
    );
  const limit = setTimeout(expire, Math.min(timeout, LONGEST_TIMER));

  const explore = async (): Promise<SearchResult> => {
    scope.signal.throwIfAborted();
    const interception = isInterception(target) ? target : await intercept(t.cluster, target);
    const stage: Stage = {
      host,
      interception,
      scenario,
      isNoise: (request) =>
        (isBackground(request) && !isAmong(resources, request.resource)) || Boolean(ignore?.(request)),
      // The controller manager always has other work.
      ownsCluster: (interception as ProxyInterception).traffic.controller !== 'kube-controller-manager',
      quiet: { hold: quietFor ?? QUIET.leastHold, end: quietFor ?? QUIET.leastEnd },
      writes: [],
      watches: [],
    };
    const running = (search = new Search(
      t as Test,
      stage,
      { ...options, seed, replay },
      `${tagOf(host.title)}-${index}`,
    ));
    await running.plan();
    const time = Math.min(budget?.time ?? Infinity, available);
    const cutShort = (): void => running.cutShort(time < available ? 'the budget' : "the test's timeout");
    const left = started + time - Date.now();
    if (left <= 0) cutShort();
    else timer = setTimeout(cutShort, Math.min(left, LONGEST_TIMER));
    await running.playAll();
    return running.result();
  };
  const [outcome] = await Promise.allSettled([step('search for races', () => scope.run(explore))]);
  clearTimeout(timer);
  clearTimeout(limit);
  signal?.removeEventListener('abort', abort);
  const [closed] = await Promise.allSettled([scope.close()]);
  if (outcome.status === 'rejected') throw outcome.reason;

  const result = outcome.value;
  const lines = [
    result.summary,
    ...firstOf(
      result.unreached.map(({ title }) => `  not reached: ${title}`),
      10,
    ),
  ];
  progress(`${search?.title}: ${lines.join('\n')}`);
  const failures = [...result.findings, ...result.unconfirmed];
  if (failures.length > 0) {
    const error = atCallSite(new RaceError(result));
    const evidence = failures.find((finding) => finding.evidence)?.evidence;
    if (evidence) host.attachEvidence(error, evidence);
    throw error;
  }
  if (closed.status === 'rejected') throw closed.reason;
  if (result.passed.length + result.known.length > 0) return result;
  const fix = result.untried.length > 0 ? 'give it more time' : 'make the scenario cause the same writes in each run';
  throw atCallSite(new SetupError(`the search for races passed no trial: it ${lines.join('\n')}`, fix));
}
