import { relative } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Cluster } from '../cluster/index.js';
import {
  appendToMessage,
  claimStrayErrors,
  findUnawaitedCalls,
  ForgottenAwaitError,
  keep,
  keepsFailures,
  noteOpenSteps,
} from '../harness/index.js';
import { watchTest } from '../report/index.js';
import { type Scope, type StepStart, wasInterrupted } from '../scope/index.js';
import { asError, safeError } from '../text/index.js';
import type { TestFacts } from './facts.js';

const attempts = new WeakMap<Scope, Attempt>();
const explained = new WeakSet<Error>();

function shortPath(path: string): string {
  const short = relative(process.cwd(), path);
  return short.startsWith('..') ? path : short;
}

/** After Ctrl-C the process leaves as soon as it has cleaned up. Until then, mocha must not start another test. */
export async function haltIfInterrupted(): Promise<void> {
  if (wasInterrupted()) await new Promise(() => undefined);
}

/** One run of a test, a scenario, a `before` or `after` hook, or `setup`: judges it and collects its evidence. */
export class Attempt {
  /** Ends the code that is running now with an error. */
  fail: ((error: unknown) => void) | undefined;
  /** Ends it as skipped. */
  skip: (reason: string) => never = (reason) => {
    throw new Error(`only a test or a before hook can be skipped (${reason})`);
  };

  private readonly watcher: ReturnType<typeof watchTest>;
  private readonly olderSteps: Set<StepStart>;
  private readonly strays: unknown[] = [];
  private readonly parts: Scope[] = [];
  private state: 'running' | 'passed' | 'failed' = 'running';

  constructor(
    readonly scope: Scope,
    title: string[],
    clusters: Cluster[],
    readonly facts: TestFacts = {},
  ) {
    attempts.set(scope, this);
    this.olderSteps = new Set(scope.openSteps);
    this.watcher = watchTest(scope, { title, clusters });
    claimStrayErrors(scope, (error) => {
      if (this.fail) this.fail(error);
      else if (this.state === 'running') this.strays.push(error);
      else return this.state === 'failed';
      return true;
    });
  }

  static of(scope: Scope | undefined): Attempt | undefined {
    return scope && (attempts.get(scope) ?? Attempt.of(scope.parent));
  }

  get passed(): boolean {
    return this.state === 'passed';
  }

  /** A scope that can end early, and that is kept with this one if it does not. */
  addPart(): Scope {
    const part = this.scope.child(`a sandbox of ${this.scope.name}`);
    this.parts.push(part);
    return part;
  }

  /** The verdict on code that has ended, with `thrown` if it threw. */
  async judge(thrown?: unknown): Promise<Error | undefined> {
    const open = this.scope.openSteps.filter((step) => step.kind !== 'fault' && !this.olderSteps.has(step));
    // Node reports an unhandled rejection only after the pending promise callbacks.
    await nextTurn();
    await haltIfInterrupted();
    const failure = thrown ?? this.strays[0] ?? (open.length > 0 ? new ForgottenAwaitError(open) : undefined);
    if (failure === undefined) {
      if (this.state === 'running') this.state = 'passed';
      return undefined;
    }
    const error = asError(failure);
    if (thrown !== undefined && !explained.has(error)) noteOpenSteps(error, open);
    await this.explain(error);
    return error;
  }

  /** Stops recording, and leaves the scope open. */
  async detach(): Promise<void> {
    await this.watcher.close();
  }

  /** Cleans up. A failure to do so is added to `verdict`, and never replaces it. */
  async end(verdict?: Error): Promise<Error | undefined> {
    try {
      await this.scope.close();
    } catch (thrown) {
      const error = asError(thrown);
      if (verdict) appendToMessage(verdict, error.message);
      else await this.explain((verdict = error));
      safeError(verdict);
    }
    const unawaited = !verdict && this.passed && (await findUnawaitedCalls(this.scope));
    if (unawaited) await this.explain((verdict = unawaited));
    await this.detach();
    await haltIfInterrupted();
    return verdict;
  }

  private async explain(error: Error): Promise<void> {
    const isFirst = this.state !== 'failed';
    this.state = 'failed';
    if (keepsFailures()) for (const scope of [this.scope, ...this.parts]) keep(scope);
    // A failed `setup` fails every suite with the same error.
    if (isFirst && !explained.has(error)) {
      explained.add(error);
      const evidence = await this.watcher.collect(error);
      if (evidence) {
        this.facts.evidence = evidence.folder;
        appendToMessage(error, `evidence: ${shortPath(evidence.folder)}\ntrace: ${shortPath(evidence.trace)}`);
      }
    }
    safeError(error);
  }
}
