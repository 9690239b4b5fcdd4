// Fits the harness into mocha's run. The first `useCluster` adds one hook to the root suite. That hook runs when all
// files are loaded, wraps every test and hook under a `useCluster` in an attempt, and adds the outermost hooks, which
// begin and end each test and suite.
import { appendToMessage, type Attempt, haltIfInterrupted, parseShard, shareOf } from '../harness/index.js';
import { leaveMark, TestRun, TestSuite, thisRun } from '../harness/index.js';
import { variable } from '../os/index.js';
import { asError } from '../text/index.js';
import { addFirstHook, addHook, aroundRun, cleanUpBeforeWorkerExits, factsOf, hooksOf } from './internals.js';
import { passOnSkip, type RunOptions, runWithin } from './internals.js';

/** The functions of tests that hold the cluster alone. A retried test is a copy with the same function. */
export const disruptiveTests = new WeakSet<object>();
/** The suites made by `concurrently`, whose tests bring their own scopes. */
export const concurrentSuites = new WeakSet<Mocha.Suite>();

const suites = new WeakMap<Mocha.Suite, TestSuite>();
const dealt = new WeakSet<Mocha.Test>();
let options: RunOptions | undefined;
/** That of the test whose hooks or body mocha is running. */
let running: Attempt | undefined;

/** The harness's side of a suite. The first call for a root hooks into it. */
export function suiteOf(suite: Mocha.Suite): TestSuite {
  const known = suites.get(suite);
  if (known) return known;
  if (!suite.parent) hookInto(suite);
  suites.set(suite, new TestSuite(suite.titlePath(), suite.parent && suiteOf(suite.parent)));
  return suiteOf(suite);
}

/** Whether `--grep` selects it. False when mocha's options are unknown, as for tests defined late under --delay. */
export function isSelected(test: Mocha.Test): boolean {
  return !!options && (!options.grep || (test.fullTitle().search(options.grep) !== -1) !== !!options.invert);
}

function hookInto(root: Mocha.Suite): void {
  const shard = parseShard(variable('SHARD'));
  root.on('post-require', (_context, _file, mocha) => {
    options = mocha.options;
    if (!shard) return;
    const byFile = new Map<string | undefined, Mocha.Test[]>();
    root.eachTest((test) => {
      if (!dealt.has(test) && isSelected(test)) byFile.set(test.file, [...(byFile.get(test.file) ?? []), test]);
      dealt.add(test);
    });
    for (const tests of byFile.values()) {
      const ours = new Set(shareOf(tests, tests[0]?.fullTitle() ?? '', shard));
      for (const test of tests) if (!ours.has(test)) test.parent?.tests.splice(test.parent.tests.indexOf(test), 1);
    }
  });
  addFirstHook(root, 'beforeAll', 'kubeproof', () => Promise.resolve(superviseRoot(root)));
}

function superviseRoot(root: Mocha.Suite): void {
  thisRun.runner = options?.isWorker ? process.ppid : undefined;
  if (thisRun.runner) cleanUpBeforeWorkerExits(thisRun.runner);
  supervise(root);
  addFirstHook(root, 'beforeEach', 'hold the cluster', async function () {
    await beginTest(this.currentTest as Mocha.Test);
    if (running?.facts.skipReason) this.skip();
  });
  addCleanUp(root, 'afterEach', async () => {
    const error = await endTest();
    if (error) throw error;
  });
  addCleanUp(root, 'afterAll', () => {
    const { runner } = thisRun;
    if (!runner) return TestRun.current().close();
    root.eachTest((test) => test.isFailed() && leaveMark(runner, 'failed'));
    return TestRun.current().endFile();
  });
}

function supervise(suite: Mocha.Suite): void {
  suite.suites.forEach(supervise);
  const ours = suiteOf(suite);
  if (ours.uses.length === 0) return;
  for (const type of ['beforeAll', 'afterAll'] as const) {
    for (const hook of hooksOf(suite, type)) {
      aroundRun(hook, async (run) => {
        const facts = factsOf(hook);
        const verdict = await ours.runHook(type, hook.titlePath(), facts, (attempt) => runWithin(attempt, hook, run));
        if (type === 'beforeAll') passOnSkip(hook, facts);
        return verdict;
      });
    }
  }
  for (const type of ['beforeEach', 'afterEach'] as const) {
    for (const hook of hooksOf(suite, type)) {
      aroundRun(hook, async (run) => {
        const attempt = running;
        if (!attempt) return ours.scope.run(() => new Promise(run));
        const thrown = await runWithin(attempt, hook, run);
        // What a beforeEach hook leaves running is judged with the test, which may await it.
        if (!thrown && !attempt.passed) return undefined;
        const verdict = await attempt.judge(thrown);
        factsOf(hook).evidence = attempt.facts.evidence;
        if (type === 'beforeEach') passOnSkip(hook, attempt.facts);
        return verdict;
      });
    }
  }
  addCleanUp(suite, 'afterAll', () => ours.close());
}

/** Adds the last hook of its type. Mocha skips the hooks after a failed one, so those run `cleanUp` too. */
function addCleanUp(suite: Mocha.Suite, type: 'afterEach' | 'afterAll', cleanUp: () => Promise<void>): void {
  for (const hook of hooksOf(suite, type)) {
    aroundRun(hook, async (run) => {
      const thrown = await new Promise(run);
      if (thrown) await cleanUp().catch((error: unknown) => appendToMessage(asError(thrown), asError(error).message));
      return thrown;
    });
  }
  addHook(suite, type, 'clean up', async function () {
    try {
      await cleanUp();
    } catch (error) {
      if (type === 'afterAll' || this.currentTest?.pending) throw error;
      // This fails the test. Throwing from the root's hook would end the whole run.
      (this.runnable() as Mocha.Hook).error(error);
    }
  });
}

const countAfterEach = (suite?: Mocha.Suite): number =>
  suite ? hooksOf(suite, 'afterEach').length + countAfterEach(suite.parent) : 0;

async function beginTest(test: Mocha.Test): Promise<void> {
  await haltIfInterrupted();
  const suite = test.parent as Mocha.Suite;
  if (suiteOf(suite).uses.length === 0 || concurrentSuites.has(suite)) return;
  const disruptive = disruptiveTests.has(test.fn as object);
  const attempt = (running = await suiteOf(suite).beginTest(test.title, factsOf(test), { disruptive }));
  aroundRun(test, async (run) => {
    const thrown = await runWithin(attempt, test, run);
    if (test.pending) return undefined;
    const verdict = await attempt.judge(thrown);
    if (passOnSkip(test, attempt.facts)) return undefined;
    // A failed clean-up should fail its test, but the user's afterEach hooks come later and need the scope.
    return countAfterEach(suite) > 1 ? verdict : endTest(verdict);
  });
}

async function endTest(verdict?: Error): Promise<Error | undefined> {
  const attempt = running;
  running = undefined;
  return attempt?.end(verdict);
}
