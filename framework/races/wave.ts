// A wave is some runs of the scenario side by side, each in a new namespace and each with exactly one disturbance.
//
// A refusal, or a lost or late answer, touches one namespace, so such trials simply run together. A crash or a held
// watch touches all, so a wave shares one. Its runs start staggered, to reach their writes at about the same time, and
// each is parked at its own: before the write for a hold; after it for a crash, with the namespace's later writes kept
// from the server. When no more arrive, the wave holds the watch or kills the controller, once. A run that is not parked
// by then, as when all the controller's workers are, would get a disturbance that is not its own, and is withdrawn.
//
// One trial's hold may keep a worker from another's objects. So a run ends only when nothing in the wave is held, and
// all its namespaces are quiet.
import { setTimeout as sleep } from 'node:timers/promises';
import { abortable, currentScope, keepLastChecks, startStep, type WaitOptions, within } from '../scope/index.js';
import { asError, checkArguments, formatDuration, optionsOf, unless, waitOptions } from '../text/index.js';
import { NotReachedError } from './disturbance.js';
import { Run, type Stage } from './run.js';
import type { TrialContext } from './search-types.js';
import { isTheWrite, type PlannedTrial, sharedPartOf, succeeded } from './trials.js';
import type { ControllerRequest, RequestMatch } from './types.js';

/** Milliseconds. Our own tests shorten them. */
export const waveLimits = {
  /** The least silence after which no more runs are expected to be parked. */
  patience: 1_000,
  /** From the first parked run until the wave goes on without the rest. */
  parking: 5_000,
  /** For a hold under which the controller never goes quiet, beyond the silence that would end it. */
  hold: 8_000,
  /** For a controller to go quiet at the end. */
  noise: 30_000,
};
// For a new namespace's own objects to arrive, before the undisturbed run begins.
const NEW_NAMESPACE = 300;
// For a watch to tell of what a scenario did after it had let the controller settle.
const LAST_ACT = 100;
const RECHECK = 25;
const FOREVER = { timeout: Infinity };

const isNotReached = (error: unknown): boolean => error instanceof NotReachedError;

interface Delay {
  from: number;
  to?: number;
}

/** Resolves once `lastActive` is `silence` ago, or at `until`. */
async function silent(lastActive: () => number, silence: number, signal: AbortSignal, until = Infinity): Promise<void> {
  // It looks twice, since after a stall of this process the timer comes before the requests that have piled up.
  for (let looks = 0; looks < 2;) {
    const left = Math.min(lastActive() + silence, until) - Date.now();
    looks = left > 0 ? 0 : looks + 1;
    if (looks < 2) await abortable(sleep(left > 0 ? left : 5, undefined, { signal }), signal);
  }
}

export class Wave {
  readonly runs: Run[];
  private readonly delays: Delay[] = [];
  private readonly scope = currentScope();

  /** With no trials, it is the undisturbed run. */
  constructor(
    private readonly stage: Stage,
    private readonly trials: readonly PlannedTrial[],
  ) {
    this.runs = (trials.length > 0 ? trials : [undefined]).map((trial) => new Run(stage, trial));
  }

  /** When the controller was last let go, which is now for as long as it is held. */
  get lastRelease(): number {
    return Math.max(0, ...this.delays.map(({ to = Date.now() }) => to));
  }

  /** Resolves once every run has its verdict and nothing is held. It leaves the clean-up to the caller. */
  async play(): Promise<void> {
    const [first] = this.trials;
    const isShared = first !== undefined && sharedPartOf(first) !== undefined;
    const contexts = await Promise.all(this.runs.map(({ attempt }) => attempt.createContext()));
    const latest = Math.max(...this.trials.map(({ write }) => write.offset));
    const runs = this.runs.map((run, index) =>
      this.playRun(run, contexts[index], isShared ? latest - (run.trial?.write.offset ?? 0) : 0),
    );
    await Promise.all([...runs, isShared && this.share(first, Date.now() + latest)]);
  }

  private async playRun(run: Run, t: unknown, stagger: number): Promise<void> {
    const { signal } = run.scope;
    const recheck = keepLastChecks(run.scope);
    run.error = await run.attempt.run(async () => {
      await sleep(run.trial ? stagger : Math.min(NEW_NAMESPACE, this.stage.quiet.hold), undefined, { signal });
      run.start();
      if (run.trial) this.arm(run, run.trial);
      await this.stage.scenario(t, this.contextOf(run));
      await this.settle(run, FOREVER, run.hasActed ? Date.now() - this.stage.quiet.end + LAST_ACT : Date.now());
      await recheck();
    });
    run.isOver = true;
    // What is parked for a crash must not get through before it.
    if (!run.trial || !sharedPartOf(run.trial) || !run.struck) await run.disarm();
  }

  private contextOf(run: Run): TrialContext {
    const settle = (options: WaitOptions = {}) => this.settle(run, { ...FOREVER, ...options }, Date.now());
    const times = {
      reachedAt: { get: () => run.reachedAt, enumerable: true },
      releasedAt: { get: () => run.releasedAt, enumerable: true },
    };
    return {
      disturbance: run.trial && Object.defineProperties({ ...run.trial }, times),
      delays: this.delays,
      async settle(options) {
        checkArguments('trial.settle', arguments, { options: optionsOf(waitOptions) });
        await settle(options);
      },
    };
  }

  private arm(run: Run, trial: PlannedTrial): void {
    const { interception, writes } = this.stage;
    const { kind, write, status } = trial;
    const where = (request: ControllerRequest): boolean => {
      if (run.struck || !run.owns(request)) return false;
      const all = run.writes();
      const index = all.indexOf(request);
      if (index >= 0 && isTheWrite(write, writes, request, all.slice(0, index), run.namespaces)) run.struck = request;
      return run.struck === request;
    };
    const match: RequestMatch = { verb: write.verb, resource: write.resource, where };
    const disturbance = {
      crashAfter: () => interception.holdAnswer(match),
      loseAnswer: () => interception.loseAnswer(match),
      holdAnswer: () => interception.holdAnswer(match),
      refuse: () => interception.refuse(match, { status }),
      holdWatch: () => interception.holdRequest(match),
    }[kind]();
    run.armed.push(disturbance);
    if (kind === 'crashAfter') {
      // Its watches would tell the controller of the write, and it would get further than a dead one.
      const isLater = (request: ControllerRequest): boolean =>
        request.isWrite && request.id > (run.struck?.id ?? Infinity) && run.owns(request);
      run.armed.push(interception.holdRequest({ where: isLater }, { every: true }));
    }
    // This wait is no step of the run's, since it may never end.
    const aside = Object.assign(run.scope.child('a disturbance'), { isSeparate: true, deadline: Infinity });
    const follow = async (): Promise<void> => {
      const { signal } = run.scope;
      if (!(await aside.run(() => disturbance.reached(FOREVER)).catch(unless(isNotReached)))) return;
      const reachedAt = (run.reachedAt = disturbance.reachedAt ?? Date.now());
      if (sharedPartOf(trial)) return;
      if (kind === 'holdAnswer') await this.delaying(reachedAt, () => this.outlast([run], signal));
      await disturbance.release();
      run.releasedAt = Date.now();
    };
    follow().catch((error: unknown) => run.isOver || run.scope.abort(error));
  }

  private async delaying(from: number, work: () => Promise<void>): Promise<void> {
    const delay: Delay = { from };
    this.delays.push(delay);
    await work().finally(() => (delay.to = Date.now()));
  }

  /** A hold lasts until the controller has done all that it will do under it. */
  private outlast(runs: Run[], signal: AbortSignal): Promise<void> {
    const [since, { hold }] = [Date.now(), this.stage.quiet];
    const lastActive = () => Math.max(since, ...runs.map((run) => run.lastActive(false)));
    return silent(lastActive, hold, signal, since + hold + waveLimits.hold);
  }

  private settle(run: Run, options: WaitOptions, since: number): Promise<void> {
    const { end } = this.stage.quiet;
    let calmSince = Date.now();
    const lastActive = (): number => {
      const live = this.runs.filter((one) => one === run || !one.isOver);
      const isHeld = live.some((one) => one.isHeld);
      if (isHeld || this.delays.some(({ to }) => to === undefined)) return (calmSince = Date.now()) - end + RECHECK;
      const own = run.lastActive(true);
      if (own - calmSince > waveLimits.noise) throw noiseError(run, calmSince);
      const releases = [this.lastRelease, run.releasedAt ?? 0];
      return Math.max(since, ...releases, ...live.map((one) => (one === run ? own : one.lastActive(true))));
    };
    run.hasActed = run.isSettling = true;
    return within('wait until the controller is quiet', options, async (signal) => {
      await silent(lastActive, end, signal);
      await run.disarm();
    }).finally(() => (run.isSettling = false));
  }

  /** Gives the parked runs their one crash or hold. They should all reach their writes at `due`. */
  private async share({ kind, watch }: PlannedTrial, due: number): Promise<void> {
    const { interception } = this.stage;
    const { signal } = this.scope;
    const parked = await this.gather(due, signal);
    if (parked.length === 0) return;
    for (const run of this.runs) if (!parked.includes(run)) run.withdraw();
    const unpark = () => Promise.all(this.runs.map((run) => run.disarm()));
    const crash = () => restartController(this.stage, unpark);
    const hold = async (): Promise<void> => {
      const held = interception.holdWatch({ resource: watch });
      await unpark();
      await this.outlast(parked, signal).finally(() => held.cancel());
      // The controller has no such watch any more.
      if (held.reachedAt === undefined) for (const run of parked) run.struck = undefined;
    };
    const from = Math.min(...parked.map(({ reachedAt = Infinity }) => reachedAt));
    const steps = parked.map((run) => run.scope.run(() => startStep(`with ${run.trial?.title}`, 'fault')));
    try {
      await this.delaying(from, kind === 'crashAfter' ? crash : hold).finally(() => steps.forEach((end) => end()));
      for (const run of parked) run.releasedAt = Date.now();
    } catch (error) {
      for (const run of parked) run.scope.abort(asError(error));
    }
  }

  /** Resolves with the parked runs, once no more are to be expected. */
  private async gather(due: number, signal: AbortSignal): Promise<Run[]> {
    for (;;) {
      const parked = this.runs.filter(({ reachedAt }) => reachedAt !== undefined);
      const coming = this.runs.filter((run) => !parked.includes(run) && !run.isOver);
      if (coming.length === 0) return parked;
      if (parked.length > 0) {
        // A run with one write more is parked too soon, by as much as the scenario's longest pause.
        const times = parked.map(({ reachedAt = 0 }) => Math.max(reachedAt, due));
        const lastActive = Math.max(
          ...times,
          ...coming.map((run) => Math.max(run.lastActive(false), Math.min(run.startedAt, Date.now()))),
        );
        const patience = Math.max(this.stage.quiet.hold, waveLimits.patience);
        const until = Math.min(lastActive + patience, Math.min(...times) + waveLimits.parking);
        if (Date.now() >= until) return parked;
      }
      await abortable(sleep(2 * RECHECK), signal);
    }
  }
}

/** Resolves once the new process watches again. Until it has listed its objects it is silent, and not quiet. */
export async function restartController({ interception, watches }: Stage, whenBack?: () => unknown): Promise<void> {
  const { requests } = interception.traffic;
  const from = requests.length;
  await interception.restart().finally(whenBack);
  const missing = (): string[] => {
    const open = requests.slice(from).filter((one) => one.verb === 'watch' && succeeded(one) && !one.endedAt);
    return watches.filter((resource) => !open.some((one) => one.resource === resource));
  };
  const wait = async (signal: AbortSignal): Promise<void> => {
    while (missing().length > 0) await sleep(RECHECK, undefined, { signal });
  };
  await within('wait until the controller watches again', {}, wait, () => `no watch of ${missing().join(', ')}`);
}

function noiseError(run: Run, since: number): Error {
  const write = run.writes().findLast(({ time, endedAt }) => time > since || endedAt === undefined);
  const what = write
    ? `its latest write was the ${write.title}`
    : `its ${run.events().at(-1)?.watch.title} is still busy`;
  const problem = `the controller did not go quiet in ${formatDuration(waveLimits.noise)}: ${what}`;
  return new Error(`${problem}\n  fix: if that is as it should be, leave it out with the option ignore`);
}
