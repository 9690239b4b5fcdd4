import { constants } from 'node:os';
import { runInThisContext } from 'node:vm';
import { isMainThread } from 'node:worker_threads';
import { messageOf, progress } from '../text/index.js';
import type { Scope } from './scope.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
// npm passes one Ctrl-C on a second time.
const ECHO_WINDOW = 1_000;

/** The variables by which runners tell a process that it is their worker. */
export const WORKER_MARKS = ['MOCHA_WORKER_ID', 'VITEST', 'JEST_WORKER_ID', 'TEST_WORKER_INDEX', 'NODE_TEST_CONTEXT'];

function findRunner(): number | undefined {
  const { env, pid, ppid } = process;
  if (!WORKER_MARKS.some((name) => env[name] !== undefined)) return undefined;
  if (!isMainThread) return pid;
  // Jest may run the files in its own process, each with fresh modules.
  if (env.JEST_WORKER_ID && !env.VITEST) return process.argv[1]?.includes('jest-worker') ? ppid : pid;
  // What a test starts inherits the variables, but not the channel to the runner. Only node:test has none.
  return process.send || env.NODE_TEST_CONTEXT ? ppid : undefined;
}

/** The main process of the test runner, if this is one of its workers. */
export const runnerPid: number | undefined = findRunner();

// Jest gives each test file fresh modules and a copy of `process`, which gets no signal and no unhandled rejection.
const realProcess = runInThisContext('process') as NodeJS.Process;
const NEXT_FILE = 'kubeproof:next-file';

let installed = false;
let interruptedAt: number | undefined;

class InterruptedError extends Error {
  override readonly name = 'InterruptedError';
}

export function wasInterrupted(): boolean {
  return interruptedAt !== undefined;
}

async function close(scope: Scope): Promise<void> {
  try {
    await scope.close();
  } catch (error) {
    progress(messageOf(error));
    process.exitCode ||= 1;
  }
}

function interrupt(signal: (typeof SIGNALS)[number], scope: Scope): void {
  const exit = (): void => {
    try {
      realProcess.exit(128 + constants.signals[signal]);
    } catch {
      // Vitest makes exit() throw while tests run.
      process.kill(process.pid, 'SIGKILL');
    }
  };
  // That is how a runner ends a worker, whether it has done its work or is cleaning up after Ctrl-C.
  const isFromRunner = runnerPid !== undefined && signal === 'SIGTERM';
  if (interruptedAt !== undefined) {
    if (performance.now() - interruptedAt > ECHO_WINDOW && !isFromRunner) exit();
    return;
  }
  interruptedAt = performance.now();
  // Whoever reads these may have been interrupted too.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  if (!isFromRunner) progress('interrupted; cleaning up (interrupt again to leave at once)');
  scope.abort(new InterruptedError(`interrupted by ${signal}`));
  void close(scope).then(exit);
}

/** Called when there is first something to undo, so that importing the library installs no handler. */
export function closeAtExit(scope: () => Scope): void {
  if (installed) return;
  installed = true;
  process.on('beforeExit', () => void close(scope()));
  // An earlier file has nothing left to undo, and would exit before this one has cleaned up.
  if (realProcess !== process) realProcess.emit(NEXT_FILE as never);
  for (const signal of SIGNALS) {
    const listener = (): void => interrupt(signal, scope());
    realProcess.on(signal, listener).once(NEXT_FILE, () => realProcess.off(signal, listener));
  }
  if (runnerPid !== process.ppid) return;
  // A worker exits at once when it loses the channel to its runner.
  interceptProcessEvents((event) => {
    if (event !== 'disconnect' && event !== 'error') return false;
    interrupt('SIGTERM', scope());
    return true;
  });
}

type Emit = (event: string | symbol, ...values: unknown[]) => boolean;
type Taker = (event: unknown, value: unknown, pass: () => void) => boolean;

const takers: Taker[] = [];
/** Another library's `emit` may call an older one of ours, which must not offer the event a second time. */
const passing = new Set<unknown>();

function intercepting(emit: Emit): Emit {
  return (event, ...values) => {
    if (passing.has(event)) return emit.call(realProcess, event, ...values);
    const pass = (): boolean => {
      passing.add(event);
      try {
        return emit.call(realProcess, event, ...values);
      } finally {
        passing.delete(event);
      }
    };
    return takers.some((take) => take(event, values[0], pass)) || pass();
  };
}

/**
 * Shows `take` each event of the process before its listeners, which a listener could not do. They do not get one
 * for which it returns true, until it calls `pass`.
 */
export function interceptProcessEvents(take: Taker): void {
  if (takers.unshift(take) > 1) return;
  let emit = intercepting(Reflect.get(realProcess, 'emit') as Emit);
  // Libraries such as execa's signal-exit put back the `emit` that they first saw, which would end this unnoticed.
  const set = (other: Emit): void => void (emit = intercepting(other));
  Object.defineProperty(realProcess, 'emit', { configurable: true, get: () => emit, set });
}
