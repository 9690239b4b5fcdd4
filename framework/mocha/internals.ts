// All that kubeproof uses of mocha beyond its documented API: the lists of hooks, a runnable's `run`, timer and
// `serialize`, the options of a run, and the way in which a worker is ended. Mocha is reached through its globals, so
// that this works with whichever copy and version runs the tests.
import { AsyncResource } from 'node:async_hooks';
import { type Attempt, DEFAULT_TIMEOUT, endRun, hasMark, isAttended, leaveFailure } from '../harness/index.js';
import { notingOverload, type TestFacts } from '../harness/index.js';
import { interceptProcessEvents, LONGEST_TIMER, pausedTime, runScope, setLimit } from '../scope/index.js';
import { progress, safeError, SetupError } from '../text/index.js';

export type HookType = 'beforeAll' | 'beforeEach' | 'afterEach' | 'afterAll';
export type Run = (done: (error?: unknown) => void) => void;

export interface RunOptions {
  grep?: RegExp | string;
  invert?: boolean;
  isWorker?: boolean;
}

const MOCHAS_DEFAULT = 2_000;
const TERMINATE = '__workerpool-terminate__';

let holdsBackExit = false;

function interfaceFunction<T>(bdd: string, tdd: string): T {
  const found: unknown = Reflect.get(globalThis, bdd) ?? Reflect.get(globalThis, tdd);
  if (typeof found === 'function') return found as T;
  throw new SetupError(
    'kubeproof/mocha was called outside a mocha test file',
    "run the file with mocha; with another runner, use 'kubeproof/vitest' or withTest() from 'kubeproof'",
  );
}

export function addSuite(title: string, define: () => void): Mocha.Suite {
  return interfaceFunction<Mocha.SuiteFunction>('describe', 'suite')(title, define);
}

export function addTest(title: string, fn?: Mocha.AsyncFunc): Mocha.Test {
  return interfaceFunction<Mocha.TestFunction>('it', 'test')(title, fn);
}

/** The `describe` that is being defined. Mocha shows it only as the parent of a new one. */
export function suiteBeingDefined(): Mocha.Suite {
  const parent = addSuite('kubeproof', () => undefined).parent as Mocha.Suite;
  parent.suites.pop();
  return parent;
}

/** The live list, in the order in which mocha runs it. */
export function hooksOf(suite: Mocha.Suite, type: HookType): Mocha.Hook[] {
  return (suite as Mocha.Suite & { getHooks(type: HookType): Mocha.Hook[] }).getHooks(type);
}

/** Adds a hook with no timeout. */
export function addHook(suite: Mocha.Suite, type: HookType, title: string, fn: Mocha.AsyncFunc): void {
  if (suite.isPending()) return;
  suite[type](title, fn);
  hooksOf(suite, type).at(-1)?.timeout(0);
}

export function addFirstHook(suite: Mocha.Suite, type: HookType, title: string, fn: Mocha.AsyncFunc): void {
  addHook(suite, type, title, fn);
  const hooks = hooksOf(suite, type);
  hooks.unshift(...hooks.splice(-1));
}

/** The facts that the reporter reads from `runnable.kubeproof`. */
export function factsOf(runnable: Mocha.Runnable & { kubeproof?: TestFacts; serialize?: () => object }): TestFacts {
  if (runnable.kubeproof) return runnable.kubeproof;
  // A worker of --parallel sends only what serialize() returns.
  const serialize = runnable.serialize?.bind(runnable);
  runnable.serialize = () => ({ ...serialize?.(), kubeproof: runnable.kubeproof });
  return (runnable.kubeproof = {});
}

/** Any value but mocha's default is the user's. */
export const timeoutFor = (configured: number): number =>
  configured === MOCHAS_DEFAULT ? DEFAULT_TIMEOUT : configured;

/** Lets `around` work before and after each run of a test or hook, outside its timeout, and give mocha the verdict. */
export function aroundRun(runnable: Mocha.Runnable, around: (run: Run) => Promise<unknown>): void {
  const run = runnable.run.bind(runnable) as Run;
  runnable.run = (done) => {
    // Mocha goes on from `done`, and the next test must not inherit this one's scope.
    const finish = AsyncResource.bind((verdict: unknown) => setImmediate(done, verdict));
    around(run).then(finish, finish);
  };
}

/** Waits read the deadline, so it follows `this.timeout()`. Mocha's own limit is put on the clock that a debugger stops. */
function followTimeout(runnable: Mocha.Runnable, { scope }: Attempt): () => void {
  const [started, pausedBefore] = [Date.now(), pausedTime()];
  const timeout = runnable.timeout.bind(runnable) as (...ms: unknown[]) => number;
  // Mocha compares this with the test's duration once more when it has ended.
  const limit = (): number => timeout() && timeout() + Math.ceil(pausedTime() - pausedBefore);
  const follow = (...ms: unknown[]): unknown => {
    if (ms.length === 0) return limit();
    const result = timeout(...ms);
    scope.deadline = timeout() === 0 ? undefined : started + limit();
    return result;
  };
  let cancelLimit: (() => void) | undefined;
  const expire = (): void => {
    const error = (runnable as unknown as { _timeoutError(ms: number): Error })._timeoutError(timeout());
    // Its frames would be those of this timer.
    runnable.callback?.(Object.assign(error, { stack: String(error) }));
    runnable.timedOut = true;
  };
  const overrides = {
    timeout: follow,
    clearTimeout: () => cancelLimit?.(),
    resetTimeout() {
      cancelLimit?.();
      cancelLimit = setLimit(expire, timeout() || LONGEST_TIMER);
    },
  };
  follow(timeoutFor(timeout()));
  Object.assign(runnable, overrides);
  return () => {
    cancelLimit?.();
    for (const name of Object.keys(overrides)) Reflect.deleteProperty(runnable, name);
    scope.deadline = undefined;
  };
}

/** Has mocha skip what a test or hook that has just run stands for, if the facts give a reason. */
export function passOnSkip(runnable: Mocha.Runnable, { skipReason }: TestFacts): boolean {
  if (!skipReason) return false;
  if (runnable.title.startsWith('"before all"'))
    runnable.parent?.eachTest((test) => (factsOf(test).skipReason ??= skipReason));
  return (runnable.pending = true);
}

/** Runs a test or hook in the attempt's scope. Resolves with what it threw; a skip is not an error. */
export function runWithin(attempt: Attempt, runnable: Mocha.Runnable, run: Run): Promise<unknown> {
  return new Promise((resolve) => {
    const unfollow = followTimeout(runnable, attempt);
    runnable.timedOut = false;
    attempt.fail = (error) => runnable.callback?.(error);
    attempt.skip = (reason) => {
      attempt.facts.skipReason = reason;
      return runnable.skip();
    };
    attempt.scope.run(() =>
      run((error) => {
        attempt.fail = undefined;
        unfollow();
        // Code that was failed from outside is still running. This makes mocha ignore how it ends.
        if (error) runnable.timedOut = true;
        resolve(runnable.pending ? undefined : error);
      }),
    );
  });
}

/**
 * Mocha ends a worker of --parallel with a message on which it exits at once, with no `beforeExit`, and sends SIGTERM a
 * second later. Holding both back is a worker's only chance to clean up after the run's last file; mocha waits for it.
 */
export function cleanUpBeforeWorkerExits(runner: number): void {
  if (holdsBackExit) return;
  holdsBackExit = true;
  interceptProcessEvents((event, value, pass) => {
    if (event !== 'message' || value !== TERMINATE) return false;
    process.removeAllListeners('SIGTERM').on('SIGTERM', () => undefined);
    void leaveRun(runner).finally(pass);
    return true;
  });
}

async function leaveRun(runner: number): Promise<void> {
  const own = await notingOverload(() => runScope().close()).then(() => undefined, safeError);
  if (isAttended(runner)) return own && leaveFailure(runner, own.message);
  const failures = [own, await endRun(runner)].flatMap((failure) => failure ?? []);
  for (const { message } of failures) progress(message);
  // Mocha has taken its last result, and ignores a worker's exit status. Only a signal can still make the run red.
  if (failures.length > 0 && !hasMark(runner, 'failed') && process.connected) process.kill(runner, 'SIGTERM');
}
