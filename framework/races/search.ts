// The search runs the scenario once undisturbed, derives its trials from that traffic (trials.ts), and plays them in
// waves (wave.ts). After each wave it sorts the runs. One that was withdrawn or missed its write goes back into the
// queue. One that failed is repeated alone, on a controller that has been started anew, before it counts as a finding:
// it may have been a neighbour's disturbance that left the controller stuck.
import { rm } from 'node:fs/promises';
import { ProcessExitError } from '../os/index.js';
import { abortable, currentScope, step } from '../scope/index.js';
import { firstOf, formatDuration, indent, plural, progress, SetupError } from '../text/index.js';
import type { Run, Stage } from './run.js';
import { describeBriefly, describeFinding, findingOf, summarize } from './search-report.js';
import type { ExploreOptions, RaceFinding, SearchResult } from './search-types.js';
import { describeRequest } from './traffic.js';
import { deriveTrials, isAmong, KINDS, observeWrites, type PlannedTrial } from './trials.js';
import { quietFrom, sharedPartOf, shuffled, trialsWithId } from './trials.js';
import type { ControllerRequest } from './types.js';
import { restartController, Wave } from './wave.js';

const CONCURRENCY = 12;
const MOST_FINDINGS = 3;
/** How often a trial may miss its write, and how often one that failed is repeated. */
const TRIES = 2;

/** Searches that share an interception take turns, or one's crash would hit the other's trials. */
const latestWave = new WeakMap<object, Promise<unknown>>();

const listOf = (requests: ControllerRequest[]): string =>
  indent(firstOf([...new Set(requests.map(describeRequest))], 8).join('\n'), 4);

/** The resources whose watches told the controller of the run's objects. Events that the proxy cannot read hide none. */
function watchesOf(run: Run, stage: Stage): string[] {
  const carriers = run.events().map(({ watch }) => watch);
  const open = stage.interception.requests({ verb: 'watch' }).filter((one) => !one.endedAt && !stage.isNoise(one));
  const mayCarry = open.filter((one) => !one.namespace || run.owns(one));
  return [...new Set((carriers.length > 0 ? carriers : mayCarry).map(({ resource }) => resource))].sort();
}

/** Reporters print the head of the stack, so the text goes there too. A DOMException's message has no setter. */
function prefixMessage(error: Error, prefix: string): void {
  const { message, stack } = error;
  const texts = { message: prefix + message, stack: stack?.replace(message, () => prefix + message) };
  for (const [name, value] of Object.entries(texts))
    Reflect.defineProperty(error, name, { value, writable: true, configurable: true });
}

export class Search {
  readonly title: string;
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
  /** A failed trial may have left the controller in a state that is no fault of the next. */
  private needsRestart = false;
  private wave: Wave | undefined;
  private endedBy: string | undefined;

  /** `name` tells this search from all others in a replay. */
  constructor(
    private readonly stage: Stage,
    private readonly options: ExploreOptions & { seed: number },
    private readonly name: string,
  ) {
    this.width = Math.min(options.concurrency ?? CONCURRENCY, stage.host.concurrency);
    this.title = `races in "${stage.host.title.at(-1)}"`;
  }

  /** Runs the scenario undisturbed, and derives the trials. */
  async plan(): Promise<void> {
    const { stage } = this;
    const { resources, kinds = KINDS, only = () => true, replay, seed, budget } = this.options;
    const { writes, elsewhere } = await this.playUndisturbed();
    const notOurs = elsewhere.length > 0 ? `\n  these writes are outside its namespaces:\n${listOf(elsewhere)}` : '';
    if (stage.writes.length === 0) {
      throw new SetupError(
        `the scenario caused no write by the controller, so there is nothing to disturb${notOurs}`,
        'make its objects in the t.ns that the scenario is given, and let the controller serve every namespace',
      );
    }

    const isChosen = (resource?: string): boolean => !resources || !resource || isAmong(resources, resource);
    const isWanted = (trial: PlannedTrial): boolean =>
      kinds.includes(trial.kind) && isChosen(trial.watch) && isChosen(trial.write.resource) && only(trial);
    this.trials = replay
      ? trialsWithId(replay, stage.writes)
      : deriveTrials(stage.writes, stage.watches).filter(isWanted);
    if (this.trials.length === 0) {
      const [problem, fix] = replay
        ? [`no write fits the trial ${replay}`, 'search again, since the scenario or the controller has changed']
        : ['the options leave no trial', 'widen kinds, resources or only'];
      throw new SetupError(`${problem}; the controller made these:\n${listOf(writes)}`, fix);
    }
    const chosen = shuffled(this.trials, seed).slice(0, budget?.trials);
    // A crash goes first, since it makes the plainest story of a bug that other trials find too.
    this.queue = chosen.sort((a, b) => Number(b.kind === 'crashAfter') - Number(a.kind === 'crashAfter'));
    if (stage.ownsShared) this.width = 1;
    const why = stage.ownsShared ? ', one at a time since they would share objects' : '';
    progress(`${this.title}: ${plural(chosen.length, 'trial')} with seed ${seed}${why}${notOurs}`);
  }

  async playAll(): Promise<void> {
    const started = Date.now();
    const { lists } = this;
    while (this.queue.length > 0 && !this.endedBy) {
      const shared = sharedPartOf(this.queue[0] as PlannedTrial);
      const width = shared ? Math.min(this.width, this.parkable) : this.width;
      const trials = this.queue.filter((trial) => sharedPartOf(trial) === shared).slice(0, width);
      this.queue = this.queue.filter((trial) => !trials.includes(trial));
      const suspects = await this.playTogether(trials);
      lists.unconfirmed.push(...suspects);
      for (const suspect of suspects) await this.repeat(suspect);
      if (this.queue.length === 0 || this.endedBy) return;
      const done = Object.values(lists).flat().length;
      const failed = lists.findings.length > 0 ? `, ${lists.findings.length} failed` : '';
      const time = formatDuration(Date.now() - started);
      progress(`${this.title}: ${done} of ${done + this.queue.length} trials in ${time}${failed}`);
    }
  }

  /**
   * Ends the search. A run that is long overdue is not withdrawn, or a budget would hide a controller that is stuck.
   * If there is time, it goes on to a verdict of its own, which says why and may be a known bug. Otherwise it has failed.
   */
  cutShort(endedBy: string, { hasTime = false } = {}): void {
    this.endedBy ??= endedBy;
    const { end } = this.stage.quiet;
    for (const run of this.wave?.runs ?? []) {
      const released = Math.max(run.releasedAt ?? Infinity, this.wave?.lastRelease ?? 0);
      const waited = Date.now() - released;
      const waitsForOthers = run.isSettling && run.hasPaused(released);
      if (run.isOver || waitsForOthers || waited < 2 * this.usualTime + end) {
        run.withdraw();
        continue;
      }
      if (hasTime) continue;
      const steps = run.scope.openSteps.filter(({ kind }) => kind !== 'fault').map(({ title }) => title);
      const problem = `the scenario had not ended ${formatDuration(waited)} after the disturbance, when ${endedBy} ran out`;
      run.scope.abort(new Error([`${problem}\n`, ...steps.map((title) => `  still at: ${title}`)].join('\n')));
    }
  }

  result(): SearchResult {
    const { lists, trials, stage } = this;
    const tried = Object.values(lists).flatMap((list) => list.map((one) => ('trial' in one ? one.trial : one)));
    const untried = trials.filter((trial) => !tried.includes(trial));
    const result = { seed: this.options.seed, writes: stage.writes, watches: stage.watches, trials, ...lists, untried };
    return { ...result, summary: summarize(result, this.endedBy ?? 'the budget') };
  }

  /** Plays one wave, and lets `conclude` judge and clean up its runs. */
  private play<R>(title: string, trials: PlannedTrial[], conclude: (runs: Run[]) => Promise<R>): Promise<R> {
    const { stage } = this;
    const { signal } = currentScope();
    const work = async (): Promise<R> => {
      if (this.needsRestart) await restartController(stage);
      const wave = (this.wave = new Wave(stage, trials));
      if (this.endedBy) this.cutShort(this.endedBy);
      await wave.play().catch((error: unknown) => {
        if (!wave.runs.every(({ isWithdrawn }) => isWithdrawn)) throw error;
      });
      signal.throwIfAborted();
      // Past its bounds the proxy notes no more traffic, which would look like quiet.
      stage.interception.traffic.failure.throwIfAborted();
      const failures = wave.runs.filter(({ hasFailed }) => hasFailed).map(({ error }) => error);
      if (failures.length > 0) await stage.host.assertAlive();
      const hasExited = trials.length > 0 && failures.some((error) => error instanceof ProcessExitError);
      this.needsRestart = false;
      // The clean-up may need it for finalizers.
      if (hasExited) await restartController(stage);
      const outcome = await conclude(wave.runs);
      this.needsRestart &&= !hasExited && (this.options.kinds ?? KINDS).includes('crashAfter');
      return outcome;
    };
    const earlier = latestWave.get(stage.interception);
    const mine = abortable(earlier, signal).then(() => step(title, () => stage.host.sparing(work)));
    latestWave.set(stage.interception, Promise.allSettled([earlier, mine]));
    return mine;
  }

  private playUndisturbed(): Promise<{ writes: ControllerRequest[]; elsewhere: ControllerRequest[] }> {
    const { stage } = this;
    const { resources, quietFor } = this.options;
    return this.play('the undisturbed run', [], async (runs) => {
      const run = runs[0] as Run;
      const { attempt, startedAt } = run;
      // The controller manager, which owns nothing shared, always has other work.
      const others = stage.ownsShared ? run.allRequests().filter((one) => one.isWrite && !run.owns(one)) : [];
      const isChosen = ({ resource }: ControllerRequest): boolean => !resources || isAmong(resources, resource);
      stage.ownsShared = run.writes().some((write) => isChosen(write) && !run.isExclusive(write));
      const writes = run.writes();
      stage.writes = observeWrites(writes, run.namespaces, startedAt);
      stage.watches = watchesOf(run, stage);
      if (quietFor === undefined) stage.quiet = quietFrom(writes, run.events(), startedAt);
      this.usualTime = Date.now() - startedAt;

      if (run.error) prefixMessage(run.error, 'with no disturbance: ');
      const evidence = run.error && (await attempt.collectEvidence(run.error));
      if (run.error) attempt.keep();
      const error = await attempt.end(run.error);
      attempt.annotateTest(true);
      if (error && evidence) stage.host.attachEvidence(error, evidence);
      if (error) throw error;
      return { writes, elsewhere: others };
    });
  }

  /** Resolves with the failures that no known bug explains. */
  private playTogether(trials: PlannedTrial[]): Promise<RaceFinding[]> {
    return this.play(`${plural(trials.length, 'trial')}, such as with ${trials[0]?.title}`, trials, async (runs) => {
      const crowdedOut = runs.filter(({ isWithdrawn, hasActed }) => isWithdrawn && !hasActed).length;
      const parked = runs.filter(({ isWithdrawn }) => !isWithdrawn).length;
      if (crowdedOut > 0 && crowdedOut >= parked) this.parkable = Math.max(parked, 1);
      else if (this.parkable > 1 && runs.length === this.parkable && crowdedOut === 0) this.parkable++;

      // A controller that exits fails every run. The one that disturbed it last is the suspect, and the rest go again.
      const bereft = runs.filter(({ error, hasFailed }) => hasFailed && error instanceof ProcessExitError);
      for (const run of bereft.sort((a, b) => (b.struck?.id ?? 0) - (a.struck?.id ?? 0)).slice(1))
        [run.isWithdrawn, run.hasActed] = [true, false];

      // Evidence takes seconds, and most failures repeat. So only the first has some, in case it does not.
      const first = runs.find(({ hasFailed }) => hasFailed);
      const findings = await Promise.all(runs.map((run) => this.conclude(run, run === first ? 'collect' : undefined)));
      return runs.flatMap((run, index) => {
        const [trial, finding] = [run.trial as PlannedTrial, findings[index]];
        if (finding) return finding === 'known' ? [] : [finding];
        if (!run.isWithdrawn && run.isCovered) this.lists.passed.push(trial);
        else if (!this.endedBy || !run.isWithdrawn) this.requeue(trial, !run.isWithdrawn || run.hasActed);
        return [];
      });
    });
  }

  private requeue(trial: PlannedTrial, hasMissed: boolean): void {
    const misses = (this.misses.get(trial) ?? 0) + Number(hasMissed);
    this.misses.set(trial, misses);
    if (misses >= TRIES) this.lists.unreached.push(trial);
    // At the front, a straggler would get a wave of its own while full ones wait.
    else this.queue.push(trial);
  }

  /** Cleans up after a run, and resolves with its failure. With `report`, that is one that the test will fail with. */
  private async conclude(run: Run, evidenceFor?: 'collect' | 'report'): Promise<RaceFinding | 'known' | undefined> {
    const { attempt, trial } = run;
    if (run.isWithdrawn || !trial) return void (await attempt.end(run.error));
    const explain = (cause: Error): RaceFinding | 'known' => {
      const finding = findingOf(trial, cause, this.name, run.struck !== undefined);
      const bug = this.options.knownBug?.(finding);
      this.needsRestart ||= !bug;
      if (!bug) return finding;
      this.stage.host.annotate({ knownBugs: [{ id: bug, message: finding.message.split('\n')[0] ?? '' }] });
      this.lists.known.push({ ...finding, bug });
      return 'known';
    };
    let finding = run.error && explain(run.error);
    if (typeof finding === 'object' && evidenceFor) {
      // With the cause's own fields, such as an oracle's findings, which the trace highlights.
      const texts = { name: 'RaceError', message: describeFinding(finding), stack: finding.cause.stack };
      finding = {
        ...finding,
        evidence: await attempt.collectEvidence(Object.assign(new Error(), finding.cause, texts)),
      };
      if (evidenceFor === 'report') attempt.keep();
    }
    const error = await attempt.end(run.error);
    finding ??= error && explain(error);
    attempt.annotateTest(evidenceFor === 'report' && typeof finding === 'object');
    return finding;
  }

  /** Moves a failure from `unconfirmed` to the list where it belongs, if it can be repeated. */
  private async repeat(suspect: RaceFinding): Promise<void> {
    const { lists } = this;
    const trial = suspect.trial as PlannedTrial;
    let finding: RaceFinding | 'known' | undefined;
    for (let passes = 0, misses = 0; !finding && passes < TRIES;) {
      if (this.endedBy || misses > TRIES) return;
      finding = await this.play(`again, alone: with ${trial.title}`, [trial], async (runs) => {
        const run = runs[0] as Run;
        // A run that missed its write says nothing about the disturbance.
        if (run.isWithdrawn || !run.isCovered) misses++;
        else passes++;
        // The repeat's evidence takes its place, and its name.
        if (run.hasFailed && suspect.evidence) await rm(suspect.evidence, { recursive: true, force: true });
        const found = await this.conclude(run, 'report');
        return typeof found === 'object' && !run.hasFailed ? { ...found, evidence: suspect.evidence } : found;
      });
    }
    lists.unconfirmed.splice(lists.unconfirmed.indexOf(suspect), 1);
    if (typeof finding === 'object') lists.findings.push(finding);
    if (lists.findings.length >= (this.options.maxFindings ?? MOST_FINDINGS)) this.endedBy ??= 'maxFindings';
    if (finding) return;
    lists.unrepeated.push(suspect);
    const note = `this failed once, and not when it was repeated: ${describeBriefly(suspect)}`;
    progress(`${this.title}: ${note}`);
    this.stage.host.annotate({ notes: [note] });
  }
}
