// An attempt is one run of a test, a hook or `setup`. It records the scope's steps and namespaces from its start. When
// the code has ended, `judge` turns what it threw, a stray error or a forgotten `await` into the verdict, and collects
// the evidence of a failure while the objects are still there. `end` then undoes everything. An adapter only decides
// when these happen, and hands the verdict to its runner.
import { join, relative } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Cluster, ClusterDownError } from '../cluster/index.js';
import { earlierProcessFailure, followProcesses, isSwitchedOn, ProcessExitError } from '../os/index.js';
import { watchTest } from '../report/index.js';
import {
  abortable,
  callsCutOffBy,
  currentScope,
  interceptProcessEvents,
  LONGEST_TIMER,
  type Scope,
  setLimit,
  type StepStart,
  TimeLimitError,
  wasInterrupted,
} from '../scope/index.js';
import { asError, formatDuration, indent, plural, redactDeeply, safeError } from '../text/index.js';
import { appendToMessage, findOutage, knownOutage, noteOverload, skipReasonFor } from './health.js';
import { keep } from './keep.js';

/** What a test can add to its entry in the reports. */
export interface Annotations {
  /** The rules of an oracle that were broken. */
  findings?: { rule: string; message: string }[];
  /** Known bugs that showed. They do not fail the test. */
  knownBugs?: { id: string; message: string }[];
  /** Known bugs that the test provoked and that did not show. */
  staleKnownBugs?: string[];
  /** What else a reader should know, such as how much a search covered. */
  notes?: string[];
}

/** What a reporter is told about a test, beyond its verdict. It is plain JSON. */
export interface TestFacts extends Annotations {
  skipReason?: string;
  /** The folder with a failure's evidence. */
  evidence?: string;
  /** The test's own time, where the runner's figure includes queueing. */
  durationMs?: number;
}

export function addAnnotations(facts: TestFacts, { findings, knownBugs, staleKnownBugs, notes }: Annotations): void {
  if (notes?.length) facts.notes = [...new Set([...(facts.notes ?? []), ...notes])];
  if (findings?.length) facts.findings = [...(facts.findings ?? []), ...findings];
  // Two checks of one test may meet the same bug in the same words.
  const bugs = new Map([...(facts.knownBugs ?? []), ...(knownBugs ?? [])].map((bug) => [bug.id + bug.message, bug]));
  if (bugs.size > 0) facts.knownBugs = [...bugs.values()];
  const stale = new Set([...(facts.staleKnownBugs ?? []), ...(staleKnownBugs ?? [])]);
  for (const { id } of facts.knownBugs ?? []) stale.delete(id);
  if (stale.size > 0) facts.staleKnownBugs = [...stale];
  else delete facts.staleKnownBugs;
}

/** Runners' own defaults are too short for anything that a cluster does. */
export const DEFAULT_TIMEOUT = 300_000;

const attempts = new WeakMap<Scope, Attempt>();
const active = new Set<Attempt>();
const explained = new WeakSet<Error>();
const evidenceOf = new WeakMap<Error, string>();
let claimsStrays = false;

class ForgottenAwaitError extends Error {
  override readonly name = 'ForgottenAwaitError';

  constructor(titles: string[]) {
    super(
      `the test ended without awaiting ${plural(titles.length, 'check')}\n\n${indent(titles.join('\n'))}\n\n` +
        '  fix: put `await` in front; to give up on a wait, abort its signal and await its rejection',
    );
    this.stack = `${this.name}: ${this.message}`;
  }
}

function shortPath(path: string): string {
  const short = relative(process.cwd(), path);
  return short.startsWith('..') ? path : short;
}

function isCausedBy(error: unknown, reason: unknown, depth = 0): boolean {
  return error === reason || (depth < 10 && error instanceof Error && isCausedBy(error.cause, reason, depth + 1));
}

/** A test that fails with `error` leaves this evidence, instead of collecting its own. */
export const attachEvidence = (error: Error, folder: string): void => void evidenceOf.set(error, folder);

/** After Ctrl-C the process leaves as soon as it has cleaned up. Until then, the runner must not start another test. */
export async function haltIfInterrupted(): Promise<void> {
  if (wasInterrupted()) await new Promise(() => undefined);
}

export class Attempt {
  /** Ends the code that is running now as skipped. */
  skip: (reason: string) => never = (reason) => {
    throw new Error(`only a test or a before hook can be skipped (${reason})`);
  };

  /** False for `setup`, whose failure reaches the reports through the tests that needed it. */
  isReported = true;
  /** Whether what it makes lasts for the tests of a suite. */
  isSuiteHook = false;
  /** A trial of a search for races, which decides later whether a failure is worth evidence. */
  isTrial = false;
  /** How many waves of trials are under way, which take the blame for a process that exits. */
  waves = 0;

  private readonly started = Date.now();
  private readonly watcher: ReturnType<typeof watchTest>;
  private readonly olderSteps: Set<StepStart>;
  private readonly strays: unknown[] = [];
  private readonly parts: Scope[] = [];
  private readonly processes: ReturnType<typeof followProcesses>;
  private failRunningCode: ((error: unknown) => void) | undefined;
  private processFailure: Error | undefined;
  private metOutage = false;
  private hasUnawaitedCalls = false;
  private state: 'running' | 'passed' | 'failed' = 'running';

  constructor(
    readonly scope: Scope,
    readonly title: string[],
    readonly clusters: Cluster[],
    readonly facts: TestFacts = {},
  ) {
    attempts.set(scope, this);
    active.add(this);
    this.olderSteps = new Set(scope.openSteps);
    this.watcher = watchTest(scope, { title, clusters });
    this.processes = followProcesses(scope, (message) => this.loseProcess(message));
    if (claimsStrays) return;
    claimsStrays = true;
    // A runner blames whichever test is current, which may be another one, or ignores unhandled rejections.
    interceptProcessEvents(
      (event, error) =>
        (event === 'unhandledRejection' || event === 'uncaughtException') && Attempt.claim(error, currentScope()),
    );
  }

  static of(scope: Scope | undefined): Attempt | undefined {
    return scope && (attempts.get(scope) ?? Attempt.of(scope.parent));
  }

  /** Gives a stray error to the attempt whose code caused it. If there is none, the runner gets it. */
  private static claim(error: unknown, scope: Scope | undefined): boolean {
    if (!scope) return false;
    if (scope.signal.aborted && isCausedBy(error, scope.signal.reason)) {
      // What a test left running rejects when its scope ends. After a failure, that is no second one.
      const owner = Attempt.of(scope);
      if (owner && owner.scope.signal.reason === scope.signal.reason) owner.hasUnawaitedCalls = true;
      return true;
    }
    const attempt = attempts.get(scope);
    if (!attempt) return Attempt.claim(error, scope.parent);
    if (attempt.fail) attempt.fail(error);
    else if (active.has(attempt)) attempt.strays.push(error);
    else return attempt.failed;
    return true;
  }

  /** Ends the code that is running now with an error. */
  get fail(): ((error: unknown) => void) | undefined {
    return this.failRunningCode;
  }

  set fail(fail: ((error: unknown) => void) | undefined) {
    this.failRunningCode = fail;
    // Or a test would wait out its time for a process that exited before it began.
    if (fail && this.processFailure) setImmediate(() => this.state === 'running' && this.fail?.(this.processFailure));
  }

  /** For a test, which cannot pass without the processes of its suite and of `setup`. */
  requireProcesses(): this {
    const message = earlierProcessFailure(this.scope);
    if (message) this.loseProcess(message);
    return this;
  }

  private loseProcess(message: string): void {
    if (this.processFailure || this.waves > 0) return;
    this.processFailure = new ProcessExitError(message);
    this.processFailure.stack = `${this.processFailure.name}: ${message}`;
    this.strays.push(this.processFailure);
    if (this.state === 'running') this.fail?.(this.processFailure);
  }

  get passed(): boolean {
    return this.state === 'passed';
  }

  get failed(): boolean {
    return this.state === 'failed';
  }

  /** A scope that can end early, and that is kept with this one if it does not. */
  addPart(): Scope {
    const part = this.scope.child(`a sandbox of ${this.scope.name}`);
    this.parts.push(part);
    return part;
  }

  /**
   * Runs `fn` in the scope, where the runner does not time it. It rejects as soon as the time is up, a stray error
   * comes, or `fn` skips, which leaves the reason in `facts`.
   */
  async run<T>(what: string, timeout: number, fn: () => T, fix?: string): Promise<Awaited<T>> {
    const { scope, facts, fail } = this;
    const { deadline } = scope;
    const stop = new AbortController();
    const expire = (): void =>
      stop.abort(new TimeLimitError(`${what} timed out after ${formatDuration(timeout)}`, timeout, fix));
    const cancelLimit = timeout > 0 && timeout < LONGEST_TIMER ? setLimit(expire, timeout) : undefined;
    if (cancelLimit) scope.deadline = Date.now() + timeout;
    this.fail = (error) => stop.abort(error);
    this.skip = (reason) => {
      facts.skipReason = reason;
      // The code ends here even if it catches this.
      stop.abort(new Error(`skipped: ${reason}`));
      throw stop.signal.reason as Error;
    };
    try {
      return await abortable(abortable(scope.run(fn), stop.signal), scope.signal);
    } finally {
      cancelLimit?.();
      [this.fail, scope.deadline] = [fail, deadline];
    }
  }

  /** The verdict on code that has ended, with `thrown` if it threw. */
  async judge(thrown?: unknown): Promise<Error | undefined> {
    const steps = this.scope.openSteps.filter((step) => step.kind !== 'fault' && !this.olderSteps.has(step));
    const open = steps.map(({ title }) => title);
    // Node reports an unhandled rejection only after the pending promise callbacks.
    await nextTurn();
    await haltIfInterrupted();
    const failure = thrown ?? this.strays[0] ?? (open.length > 0 ? new ForgottenAwaitError(open) : undefined);
    if (failure === undefined) {
      if (this.state === 'running') this.state = 'passed';
      return undefined;
    }
    const error = asError(failure);
    if (thrown !== undefined && open.length > 0 && !explained.has(error) && !(error instanceof ClusterDownError))
      appendToMessage(error, `still running:\n${indent(open.join('\n'))}`);
    return this.explain(error);
  }

  /** Resolves with the folder, unless it could not be written. */
  async collectEvidence(error: Error): Promise<string | undefined> {
    return (await this.watcher.collect(error))?.folder;
  }

  /** Stops recording, and leaves the scope open. */
  async detach(): Promise<void> {
    active.delete(this);
    this.processes.stop();
    // A reporter in another process knows no secrets.
    Object.assign(this.facts, redactDeeply(this.facts), { evidence: this.facts.evidence });
    await this.watcher.close();
  }

  /** Cleans up. A failure to do so is added to `verdict`, and never replaces it. */
  async end(verdict?: Error): Promise<Error | undefined> {
    if (!verdict && this.passed && this.strays.length > 0) verdict = await this.explain(asError(this.strays[0]));
    try {
      await this.scope.close();
    } catch (thrown) {
      if (verdict && !this.metOutage) appendToMessage(verdict, asError(thrown).message);
      verdict = (await this.explain(verdict ?? asError(thrown))) ?? verdict;
    }
    if (!verdict && this.passed) verdict = await this.findUnawaitedCalls();
    await this.detach();
    await haltIfInterrupted();
    return verdict;
  }

  /**
   * The scope's end rejects every call that is still running, of whatever sort. A rejection that nobody handles is a
   * forgotten `await`, whereas work that is meant to run in the background catches its own.
   */
  private async findUnawaitedCalls(): Promise<Error | undefined> {
    // A request learns of its abort in one turn, and Node reports the rejection by the next.
    await nextTurn();
    await nextTurn();
    if (this.strays.length > 0) return this.explain(asError(this.strays[0]));
    if (!this.hasUnawaitedCalls) return undefined;
    const titles = callsCutOffBy(this.scope.signal);
    return this.explain(new ForgottenAwaitError(titles.length > 0 ? titles : ['a call to the cluster']));
  }

  /** Resolves with the error to report. With none, the cluster has died, and that is reported once only. */
  private async explain(error: Error): Promise<Error | undefined> {
    const isFirst = this.state !== 'failed';
    this.state = 'failed';
    if (this.isTrial) return error;
    if (this.metOutage) return undefined;
    const outage = error instanceof ClusterDownError ? error : await findOutage(this.clusters);
    await haltIfInterrupted();
    if (outage) return this.meetOutage(outage, isFirst);
    if (isSwitchedOn('KEEP')) for (const scope of [this.scope, ...this.parts]) keep(scope);
    noteOverload(error, this.started);
    // A failed `setup` fails every suite with the same error.
    if (isFirst && !explained.has(error)) {
      explained.add(error);
      const folder = evidenceOf.get(error) ?? (await this.collectEvidence(error));
      if (folder) {
        this.facts.evidence = folder;
        appendToMessage(error, `evidence: ${shortPath(folder)}\ntrace: ${shortPath(join(folder, 'trace.html'))}`);
      }
    }
    return safeError(error);
  }

  private meetOutage(outage: ClusterDownError, isFirst: boolean): Error | undefined {
    this.metOutage = true;
    const reason = this.isReported ? skipReasonFor(outage, this.title) : undefined;
    for (const other of active) if (knownOutage(other.clusters)) other.fail?.(outage);
    if (!reason) return safeError(outage);
    if (isFirst) this.facts.skipReason = reason;
    return undefined;
  }
}
