// Fits the harness into vitest's run, with no entry in its config. A file's first hook runs when all of its tests are
// known, and wraps the other hooks so that each runs in its suite's or its test's scope. A test's attempt begins in a
// `beforeEach`, outside any timeout, and ends in `onTestFinished`, after the user's hooks and fixtures. A worker is
// killed without warning, so the file's last hook closes all that the process holds.
import { basename } from 'node:path';
import type { Cluster } from '../cluster/index.js';
import { type Attempt, haltIfInterrupted, isSlowRun, parseShard, shareOf, SLOW_REASON } from '../harness/index.js';
import {
  notingOverload,
  skipOrThrow,
  type TestFacts,
  type TestOptions,
  TestRun,
  TestSuite,
  findUnmetNeed,
} from '../harness/index.js';
import { variable } from '../os/index.js';
import { runScope } from '../scope/index.js';
import { asError, redactDeeply } from '../text/index.js';
import { type Callback, collector, hooksOf, lengthenDefaultTimeouts, standIn, type Suite } from './internals.js';
import { type Test, timeoutOf, worker } from './internals.js';

export interface Options extends TestOptions {
  disruptive?: boolean;
}

/** One try of a test. */
interface Running {
  attempt: Attempt;
  cluster: Cluster;
  timeout: number;
}

const files = new Map<string, TestSuite>();
const suites = new WeakMap<Suite, TestSuite>();
const supervised = new WeakSet<Suite>();
/** The tests that were defined with our `test`. */
const ours = new Map<() => Test, Options & { timeout: number }>();
const optionsByTest = new WeakMap<Test, Options & { timeout: number }>();
const skipped = new WeakMap<Suite | Test, string>();
const tries = new WeakMap<Test, Promise<Running>>();

const factsOf = ({ meta }: Suite | Test): TestFacts => ((meta as { kubeproof?: TestFacts }).kubeproof ??= {});
const titlesOf = (suite?: Suite): string[] =>
  !suite || 'filepath' in suite ? [] : [...titlesOf(suite.suite), suite.name];
const testsIn = (task: Suite | Test): Test[] => (task.type === 'test' ? [task] : task.tasks.flatMap(testsIn));
const taskIn = (context: unknown): Test | undefined => (context as { task?: Test }).task;

function skipReasonOf(task: Suite | Test): string | undefined {
  return skipped.get(task) ?? (task === task.file ? undefined : skipReasonOf(task.suite ?? task.file));
}

/** The harness's side of a suite, or of the current file. Tests outside any `describe` go by the file's name. */
export function suiteOf(suite?: Suite): TestSuite {
  if (suite && !('filepath' in suite)) {
    if (!suites.has(suite)) suites.set(suite, new TestSuite(titlesOf(suite), suiteOf(suite.suite)));
    return suites.get(suite) as TestSuite;
  }
  const path = worker().filepath;
  if (!files.has(path)) files.set(path, new TestSuite([basename(path).replace(/(\.test|\.spec)?\.\w+$/, '')]));
  return files.get(path) as TestSuite;
}

/** Importing does this too, but with `isolate: false` only for a worker's first file. */
export function enlistFile(): void {
  lengthenDefaultTimeouts();
  collector().on('beforeAll', superviseFile);
}

function superviseFile(suite: unknown): void {
  const { file } = suite as Suite;
  if (supervised.has(file)) return;
  supervised.add(file);
  for (const [task, options] of ours) optionsByTest.set(task(), options);
  ours.clear();
  const shard = parseShard(variable('SHARD'));
  const tests = testsIn(file).filter((test) => optionsByTest.has(test) && test.mode === 'run');
  const share = new Set(shard ? shareOf(tests, tests[0]?.name ?? '', shard) : tests);
  for (const test of tests) if (!share.has(test)) skipped.set(test, 'in another shard');
  supervise(file);
  hooksOf(file).beforeEach.unshift(async (context) => {
    const test = taskIn(context) as Test;
    if (optionsByTest.has(test)) await runningOf(test);
    else if (suiteOf(test.suite).uses.length > 0)
      throw new Error(
        "under useCluster() or useNamespace(), take `test` or `it` from 'kubeproof/vitest', not from 'vitest'",
      );
  });
}

function supervise(suite: Suite): void {
  for (const task of suite.tasks) if (task.type === 'suite') supervise(task);
  const hooks = hooksOf(suite);
  const afterAll = hooks.afterAll.splice(0);
  // What a beforeAll returns would otherwise run after the suite's clean-up.
  const returned: Callback[] = [];
  // In place, since vitest is going through one of these lists.
  hooks.beforeAll.forEach((hook, index) => {
    if (hook === superviseFile) return;
    hooks.beforeAll[index] = async (...args) => {
      const result = await runSuiteHook(suite, 'beforeAll', hook, args);
      if (typeof result === 'function') returned.push(result as Callback);
    };
  });
  hooks.afterAll.push(async (...args) => {
    const failures: unknown[] = [];
    const inOrder = (list: Callback[]) => (worker().config.sequence.hooks === 'stack' ? list.reverse() : list);
    for (const hook of [...inOrder(afterAll), ...inOrder(returned)])
      await runSuiteHook(suite, 'afterAll', hook, args).catch((error: unknown) => failures.push(error));
    await suiteOf(suite)
      .close()
      .catch((error: unknown) => failures.push(error));
    if (suite === suite.file) {
      files.delete(worker().filepath);
      await notingOverload(() => runScope().close()).catch((error: unknown) => failures.push(error));
    }
    if (failures.length > 0) throw new AggregateError(failures);
  });
  for (const type of ['beforeEach', 'afterEach'] as const) {
    hooks[type] = hooks[type].map(
      (hook) =>
        (...args) =>
          runTestHook(type, hook, args),
    );
  }
}

async function runSuiteHook(
  suite: Suite,
  type: 'beforeAll' | 'afterAll',
  hook: Callback,
  args: unknown[],
): Promise<unknown> {
  if (type === 'beforeAll' && skipReasonOf(suite)) return undefined;
  const harnessSuite = suiteOf(suite);
  const facts: TestFacts = {};
  let result: unknown;
  const verdict = await harnessSuite.runHook(type, [...harnessSuite.title, type], facts, (attempt) =>
    attempt
      .run(`the ${type} hook`, timeoutOf(hook), () => hook(...args))
      .then(
        (value) => void (result = value),
        (error: unknown) => (facts.skipReason ? undefined : asError(error)),
      ),
  );
  if (facts.skipReason) skipped.set(suite, facts.skipReason);
  if (!verdict) return result;
  Object.assign(factsOf(suite), facts);
  throw asError(verdict);
}

async function runTestHook(type: string, hook: Callback, args: unknown[]): Promise<unknown> {
  const test = taskIn(args[0]) as Test;
  if (!optionsByTest.has(test)) return hook(...args);
  const running = await tries.get(test)?.catch(() => undefined);
  // It was skipped, or could not begin, so no beforeEach has run either.
  if (!running) return undefined;
  const { attempt } = running;
  const run = (fn: Callback) => runPart(test, `the ${type} hook`, timeoutOf(hook), () => fn(...args), attempt.passed);
  const result = await run(hook);
  return typeof result === 'function' ? () => run(result as Callback) : result;
}

export function runningOf(test: Test): Promise<Running> {
  if (!tries.has(test)) tries.set(test, beginTest(test));
  return tries.get(test) as Promise<Running>;
}

function skip(test: Test, reason: string): never {
  factsOf(test).skipReason = reason;
  return test.context.skip(reason);
}

async function beginTest(test: Test): Promise<Running> {
  const { timeout, needs = {}, slow, disruptive } = optionsByTest.get(test) as Options & { timeout: number };
  const suite = suiteOf(test.suite);
  const earlierErrors = test.result?.errors?.length ?? 0;
  let attempt: Attempt | undefined = undefined;
  Object.assign(test.meta, { kubeproof: {} });
  test.context.onTestFinished(() => endTest(test, attempt, earlierErrors), 0);
  const reason = skipReasonOf(test) ?? (slow && !isSlowRun() ? SLOW_REASON : undefined);
  if (reason) skip(test, reason);
  const titles = [...suite.title, test.name];
  const cluster =
    suite.uses.at(-1)?.cluster() ??
    (await TestRun.current()
      .cluster()
      .catch((error: unknown) => skip(test, skipOrThrow(error, titles))));
  const unmet = await findUnmetNeed(needs, cluster);
  if (unmet) skip(test, unmet);
  attempt = await suite.beginTest(test.name, factsOf(test), { disruptive }, cluster);
  if (attempt.facts.skipReason) skip(test, attempt.facts.skipReason);
  return { attempt, cluster, timeout };
}

async function endTest(test: Test, attempt: Attempt | undefined, earlierErrors: number): Promise<void> {
  tries.delete(test);
  if (!attempt || !test.result) return;
  const errors = test.result.errors?.slice(earlierErrors) ?? [];
  if (errors[0] && !attempt.failed) {
    // Vitest has recorded it without a throw that we could see, as it does for expect.soft().
    const { name, message, stack } = errors[0];
    const explained = await attempt.judge(Object.assign(new Error(), { name, message, stack }));
    if (explained) Object.assign(errors[0], { message: explained.message, stack: explained.stack });
  }
  for (const error of errors) Object.assign(error, redactDeeply(error));
  const failure = await attempt.end();
  if (!failure) return;
  // A skip would hide it.
  Object.assign(test.result, { pending: false });
  throw failure;
}

/** Runs a test's body, or one of its hooks or fixtures. What is not `judged` may leave work for the body to await. */
async function runPart(test: Test, what: string, timeout: number, fn: () => unknown, judged = false): Promise<unknown> {
  const { attempt } = await runningOf(test);
  const [ended] = await Promise.allSettled([attempt.run(what, timeout, fn)]);
  await haltIfInterrupted();
  if (ended.status === 'fulfilled') {
    const verdict = judged && (await attempt.judge());
    if (verdict) throw verdict;
    return ended.value;
  }
  if (attempt.facts.skipReason) skip(test, attempt.facts.skipReason);
  // By vitest's own skip(), or because the run was cancelled.
  if (Reflect.get(test.result ?? {}, 'pending') || attempt.scope.signal.aborted) throw ended.reason;
  const verdict = await attempt.judge(asError(ended.reason));
  if (attempt.facts.skipReason) skip(test, attempt.facts.skipReason);
  // With none, the cluster has died, and this test has failed already.
  if (verdict) throw verdict;
  return undefined;
}

export function wrapTest(task: () => Test, options: Options & { timeout: number }, body: Callback): Callback {
  enlistFile();
  ours.set(task, options);
  return (...args) => {
    const started = Date.now();
    const run = runPart(task(), 'the test', options.timeout, () => body(...args), true);
    return run.finally(() => (factsOf(task()).durationMs = Date.now() - started));
  };
}

/** What a fixture makes is undone with its test, or with the file if it is not a test's. */
export function wrapFixture(fixture: Callback): Callback {
  return standIn(fixture, async (context, use) => {
    const test = taskIn(context);
    if (!test) return suiteOf().scope.run(() => fixture(context, use));
    const { timeout } = await runningOf(test);
    if (typeof use !== 'function') return runPart(test, 'a fixture', timeout, () => fixture(context, use));
    // Only its first half, up to `use`, is timed.
    let whole: Promise<unknown> | undefined;
    const untilUse = () =>
      new Promise<Callback | undefined>((resolve, reject) => {
        const useLater = (value: unknown) => new Promise((used) => resolve(() => used((use as Callback)(value))));
        whole = Promise.resolve(fixture(context, useLater));
        whole.then(() => resolve(undefined), reject);
      });
    const handOver = (await runPart(test, 'a fixture', timeout, untilUse)) as Callback | undefined;
    handOver?.();
    return whole;
  });
}
