// One run of a search's scenario, and which part of the controller's traffic is about it.
import { currentScope, type Scope } from '../scope/index.js';
import type { ProxyInterception } from './interception.js';
import type { TrialContext } from './search-types.js';
import { type ObservedWrite, type PlannedTrial, succeeded } from './trials.js';
import type { ControllerRequest, Disturbance, WatchedEvent } from './types.js';

/** What the harness lends a search. `T` is the `t` of a scenario. */
export interface TrialHost<T> {
  /** The test's, and the same array for as long as it runs. */
  readonly title: string[];
  /** The most runs that the user allows at once. */
  readonly concurrency: number;
  /** Begins to record a run in `scope`. */
  open(scope: Scope): TrialAttempt<T>;
  /** Makes this folder the evidence of a test that fails with `error`. */
  attachEvidence(error: Error, folder: string): void;
  annotate(annotations: { notes?: string[]; knownBugs?: { id: string; message: string }[] }): void;
  /** Rejects if the cluster has died. */
  assertAlive(): Promise<void>;
  /** While `work` runs, a process that exits fails the trials and not the test, unless it is still gone afterwards. */
  sparing<R>(work: () => Promise<R>): Promise<R>;
}

export interface TrialAttempt<T> {
  /** With a new namespace. */
  createContext(): Promise<T>;
  /** Resolves with the verdict, as on a test. */
  run(fn: () => unknown): Promise<Error | undefined>;
  collectEvidence(error: Error): Promise<string | undefined>;
  /** Under --keep, leaves its objects. */
  keep(): void;
  annotateTest(withFindings: boolean): void;
  /** Cleans up, and resolves with the verdict. */
  end(verdict?: Error): Promise<Error | undefined>;
}

/** What all the waves of a search have in common. The undisturbed run fills in the second half. */
export interface Stage {
  host: TrialHost<unknown>;
  interception: ProxyInterception;
  scenario(t: unknown, trial: TrialContext): unknown;
  /** Whether a request, or an event in the shape of one, is neither disturbed nor waited out. */
  isNoise(request: ControllerRequest): boolean;
  /** Whether cluster-scoped objects, and those of namespaces that a run uses and did not make, are the run's too. */
  ownsShared: boolean;
  /** How long a silence ends a hold, and how long one ends a run. */
  quiet: { hold: number; end: number };
  writes: readonly ObservedWrite[];
  watches: readonly string[];
}

export class Run {
  readonly scope = currentScope().child('a trial');
  readonly attempt: TrialAttempt<unknown>;
  /** Those that it made. */
  readonly namespaces: string[] = [];
  readonly armed: Disturbance[] = [];
  startedAt = Infinity;
  reachedAt: number | undefined;
  releasedAt: number | undefined;
  /** The write that its disturbance struck, or that it is parked at. */
  struck: ControllerRequest | undefined;
  /** Its scenario has done its part, and has at least begun to wait for the controller to go quiet. */
  hasActed = false;
  isSettling = false;
  isOver = false;
  /** It was ended before it could pass or fail. */
  isWithdrawn = false;
  error: Error | undefined;
  private readonly borrowed = new Set<string>();
  /** Where its part of the traffic's lists begins. */
  private from = { requests: Infinity, events: Infinity };

  constructor(
    private readonly stage: Stage,
    readonly trial: PlannedTrial | undefined,
  ) {
    this.attempt = stage.host.open(this.scope);
    this.scope.on((event) => {
      if (event.type !== 'namespace') return;
      if (event.isNew) this.namespaces.push(event.name);
      else this.borrowed.add(event.name);
    });
  }

  get hasFailed(): boolean {
    return this.error !== undefined && !this.isWithdrawn;
  }

  /** Its disturbance has begun, or is about to, and is not over. */
  get isHeld(): boolean {
    const { struck, reachedAt, releasedAt } = this;
    if (!struck || releasedAt !== undefined) return false;
    // A write that broke off before the server answered it has reached nothing.
    return reachedAt !== undefined || struck.endedAt === undefined;
  }

  /** A write that the server refused by itself has not shown what the trial is about. */
  get isCovered(): boolean {
    const { struck, releasedAt, trial } = this;
    return struck !== undefined && releasedAt !== undefined && (trial?.kind === 'refuse' || succeeded(struck));
  }

  start(): void {
    const { requests, events } = this.stage.interception.traffic;
    this.startedAt = Date.now();
    this.from = { requests: requests.length, events: events.length };
  }

  /** Whether the object is in one of its namespaces, or named after one, so that no other run has it. */
  isExclusive({ namespace, name, generateName }: Partial<ControllerRequest>): boolean {
    return this.namespaces.some((own) => own === namespace || (generateName ?? name)?.includes(own));
  }

  owns(object: Partial<ControllerRequest>): boolean {
    const isShared = !object.namespace || this.borrowed.has(object.namespace);
    return this.isExclusive(object) || (this.stage.ownsShared && isShared);
  }

  /** All that the controller has asked for since it began, whatever for. */
  allRequests(): ControllerRequest[] {
    const { requests } = this.stage.interception.traffic;
    return requests.slice(this.from.requests).filter((request) => !this.stage.isNoise(request));
  }

  writes(): ControllerRequest[] {
    return this.allRequests().filter((request) => request.isWrite && this.owns(request));
  }

  /** The changes to its objects that the controller's watches have carried. */
  events(): WatchedEvent[] {
    return this.stage.interception.traffic.events
      .slice(this.from.events)
      .filter(
        ({ watch, namespace, name }) =>
          this.owns({ namespace, name }) && !this.stage.isNoise({ ...watch, namespace, name }),
      );
  }

  /** When it last saw traffic. With `countsOpen`, that is now for as long as a request has no answer. */
  lastActive(countsOpen: boolean): number {
    let [changed, read] = [this.events().at(-1)?.time ?? 0, 0];
    for (const request of this.allRequests()) {
      const time = request.endedAt ?? (countsOpen ? Date.now() : request.time);
      if (request.isWrite && this.owns(request)) changed = Math.max(changed, time);
      else if (request.verb !== 'watch' && this.isExclusive(request)) read = Math.max(read, time);
    }
    // Reads may lead up to a write, but a controller that polls makes them for ever.
    return Math.max(changed, Math.min(read, Math.max(changed, this.releasedAt ?? 0) + this.stage.quiet.end));
  }

  /** Whether it has had a silence since then that would have ended it, had it been alone. */
  hasPaused(since: number): boolean {
    const changes = [...this.writes(), ...this.events()].map(({ time }) => time).filter((time) => time > since);
    const times = [since, ...changes.sort((a, b) => a - b)];
    const { end } = this.stage.quiet;
    return Date.now() - this.lastActive(true) > end || changes.some((time, index) => time - times[index]! > end);
  }

  withdraw(): void {
    if (this.isOver) return;
    this.isWithdrawn = true;
    this.scope.abort(new Error('the trial was withdrawn'));
  }

  async disarm(): Promise<void> {
    await Promise.all(this.armed.map((one) => one.cancel()));
  }
}
