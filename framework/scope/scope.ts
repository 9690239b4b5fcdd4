// A scope is the lifetime of a run, a suite or a test, and scopes form a tree. The current one travels with the async
// context, so that a wait finds its deadline and signal, and an act finds where to register its undo, without being
// passed anything. Closing a scope aborts what still runs, closes its children, and runs its undos, newest first.
// Each undo runs in a scope of its own, with a live signal and its own time limit.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { formatDuration, messageOf, throwAll } from '../text/index.js';
import { captureCallSite } from './call-site.js';
import { pausedTime, setLimit } from './clock.js';
import { closeAtExit } from './exit.js';
import { TimeLimitError } from './overload.js';
import { type Resource, resourceOf } from './resource.js';

export type StepKind = 'step' | 'wait' | 'fault';

export interface StepStart {
  type: 'step-start';
  id: number;
  kind: StepKind;
  title: string;
  /** Milliseconds since the epoch. */
  time: number;
}

export interface StepEnd {
  type: 'step-end';
  id: number;
  time: number;
  error?: unknown;
}

export interface NamespaceUsed {
  type: 'namespace';
  name: string;
  /** The `Cluster`, which this layer cannot name. */
  cluster: unknown;
  /** It was made just now, and so belongs to this scope alone. */
  isNew?: boolean;
}

export interface InterceptionStart {
  type: 'interception';
  /** The proxy's log, which this layer cannot name. */
  traffic: unknown;
}

export type ScopeEvent = StepStart | StepEnd | NamespaceUsed | InterceptionStart;

type Listener = (event: ScopeEvent, origin: Scope) => void;

/** Long enough for the undos that wait for others, such as the closing of a cluster. */
const UNDO_TIMEOUT = 600_000;

const storage = new AsyncLocalStorage<Scope>();

/** The lifetime of a run, suite or test: its signal, deadline, undo stack and events. */
export class Scope {
  /** What a wait blames when `deadline` cuts it short. */
  deadlineName = "the test's timeout";
  /** Under --keep, after a failure: undos that would remove things from the cluster leave them. */
  kept = false;
  /** It has a trace of its own, so its ancestors hear none of its events. */
  isSeparate = false;

  private readonly controller = new AbortController();
  private readonly children = new Set<Scope>();
  private readonly undos = new Map<Resource, string>();
  private readonly listeners = new Set<Listener>();
  private readonly steps = new Map<number, StepStart>();
  private readonly used: NamespaceUsed[] = [];
  private readonly intercepted: InterceptionStart[] = [];
  private deadlineIfNeverPaused: number | undefined;
  private closing: Promise<void> | undefined;
  private ended = false;
  private isCleanUp = false;

  constructor(
    readonly name: string,
    readonly parent?: Scope,
  ) {
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** When the runner gives up, in milliseconds since the epoch. Waits end early enough to explain themselves. */
  get deadline(): number | undefined {
    return this.deadlineIfNeverPaused && this.deadlineIfNeverPaused + pausedTime();
  }

  set deadline(time: number | undefined) {
    this.deadlineIfNeverPaused = time && time - pausedTime();
  }

  get closed(): boolean {
    return this.ended;
  }

  /** Whether this is the scope of an undo, whose own acts must not be undone in turn. */
  get isUndo(): boolean {
    return this.isCleanUp || (this.parent?.isUndo ?? false);
  }

  /** Steps, here or in a child, that have started and not ended. */
  get openSteps(): StepStart[] {
    return [...this.steps.values()];
  }

  /** The namespaces used directly by this scope and by its ancestors. */
  namespaces(): NamespaceUsed[] {
    return [...(this.parent?.namespaces() ?? []), ...this.used];
  }

  /** @internal The same for interceptions. */
  interceptions(): InterceptionStart[] {
    return [...(this.parent?.interceptions() ?? []), ...this.intercepted];
  }

  child(name: string): Scope {
    const child = new Scope(name, this);
    this.children.add(child);
    if (this.signal.aborted) child.abort(this.signal.reason);
    return child;
  }

  /** Makes this the current scope of `fn` and of everything that it starts. */
  run<T>(fn: () => T): T {
    return storage.run(this, fn);
  }

  abort(reason: unknown): void {
    this.controller.abort(reason);
    for (const child of this.children) child.abort(reason);
  }

  /** Registers an undo, to be called before the act. Closing the result runs it early. At `timeout` it is given up. */
  defer(label: string, undo: () => unknown, { timeout = UNDO_TIMEOUT }: { timeout?: number } = {}): Resource {
    if (this.ended) throw new Error(`cannot take on "${label}": ${this.name} has ended. Is an await missing?`);
    closeAtExit(runScope);
    const atCallSite = captureCallSite();
    const resource = resourceOf(async () => {
      // The test's own signal and deadline may be spent.
      const cleanUp = new Scope(`clean-up of ${this.name}`, this);
      cleanUp.deadline = Date.now() + timeout;
      cleanUp.deadlineName = "the undo's time limit";
      cleanUp.isCleanUp = true;
      let cancelLimit: (() => void) | undefined;
      const overrun = new Promise((_, reject) => {
        const giveUp = () => {
          const steps = cleanUp.openSteps.map(({ title }) => `  still at: ${title}`);
          const headline = `the undo "${label}" did not end within its limit of ${formatDuration(timeout)}`;
          const [, site = ''] = atCallSite(new Error()).stack?.split('\n') ?? [];
          reject(
            atCallSite(new TimeLimitError(headline, timeout, [`  registered ${site.trim()}`, ...steps].join('\n'))),
          );
        };
        cancelLimit = setLimit(giveUp, timeout);
      });
      try {
        await Promise.race([overrun, (async () => await cleanUp.run(undo))()]);
      } finally {
        cancelLimit?.();
        this.undos.delete(resource);
        await cleanUp.close();
      }
    });
    this.undos.set(resource, label);
    return resource;
  }

  /** Aborts what still runs, then undoes everything, newest first. One failure does not stop the rest. */
  close(): Promise<void> {
    return (this.closing ??= this.unwind());
  }

  emit(event: ScopeEvent): void {
    if (
      event.type === 'namespace' &&
      !this.used.some((use) => use.name === event.name && use.cluster === event.cluster)
    ) {
      this.used.push(event);
    }
    if (event.type === 'interception') this.intercepted.push(event);
    this.deliver(event, this);
  }

  /** Hears the events of this scope and of its descendants, until the returned function is called. */
  on(listener: Listener): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  private deliver(event: ScopeEvent, origin: Scope): void {
    if (event.type === 'step-start') this.steps.set(event.id, event);
    if (event.type === 'step-end') this.steps.delete(event.id);
    for (const listener of this.listeners) listener(event, origin);
    if (!this.isSeparate) this.parent?.deliver(event, origin);
  }

  private async unwind(): Promise<void> {
    this.abort(new Error(`${this.name} has ended`));
    const failures: Error[] = [];
    for (const child of [...this.children].reverse()) await child.close().catch((error: Error) => failures.push(error));
    // An undo may register another, so take them one at a time.
    for (let next; (next = [...this.undos].at(-1));) {
      const [resource, label] = next;
      await resource.close().catch((error: unknown) => {
        failures.push(new Error(`clean-up failed (${label}): ${messageOf(error)}`, { cause: error }));
      });
    }
    this.ended = true;
    this.parent?.children.delete(this);
    throwAll(failures);
  }
}

/** Labels everything that this process creates. */
export const runId: string = randomBytes(6).toString('hex');

let root: Scope | undefined;

/** The scope of the whole process. It is closed when the process runs out of work or is interrupted. */
export function runScope(): Scope {
  if (!root || root.closed) root = new Scope('the run');
  return root;
}

export function currentScope(): Scope {
  return storage.getStore() ?? runScope();
}
