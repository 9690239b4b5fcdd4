import { appendToMessage } from '../harness/index.js';
import { asError } from '../text/index.js';
import { Attempt, haltIfInterrupted } from './attempt.js';
import { factsOf } from './facts.js';
import { Session } from './session.js';
import { addFirstHook, addHook, hooksOf, lineageOf } from './suite-tree.js';
import { aroundRun, runWithin } from './supervise.js';
import { TestTree } from './test-tree.js';

const trees = new WeakMap<Mocha.Suite, TestTree>();

const resultOf = (run: (done: (error?: unknown) => void) => void): Promise<unknown> => new Promise(run);

/** Adds the last hook of its type. Mocha skips the hooks after a failed one, so those run `cleanUp` too. */
function addCleanUp(suite: Mocha.Suite, type: 'afterEach' | 'afterAll', cleanUp: () => Promise<void>): void {
  for (const hook of hooksOf(suite, type)) {
    aroundRun(hook, async (run) => {
      const thrown = await resultOf(run);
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

/** Gives every test and hook under a `useCluster` its scope, deadline, lock, evidence and clean-up. */
class Lifecycle {
  /** That of the test whose hooks or body mocha is running. */
  private attempt: Attempt | undefined;

  constructor(private readonly tree: TestTree) {}

  /** Runs when all files are loaded, so that the hooks added here are the outermost. */
  attach(): void {
    const { root } = this.tree;
    const begin = (test: Mocha.Test): Promise<void> => this.beginTest(test);
    this.attachTo(root);
    addFirstHook(root, 'beforeEach', 'hold the cluster', function () {
      return begin(this.currentTest as Mocha.Test);
    });
    addCleanUp(root, 'afterEach', async () => {
      const error = await this.endTest();
      if (error) throw error;
    });
    addCleanUp(root, 'afterAll', () => Session.finish());
  }

  private attachTo(suite: Mocha.Suite): void {
    for (const child of suite.suites) this.attachTo(child);
    if (this.tree.usesAt(suite).length === 0) return;
    for (const type of ['beforeAll', 'afterAll'] as const) {
      for (const hook of hooksOf(suite, type)) this.superviseSuiteHook(suite, hook);
    }
    for (const type of ['beforeEach', 'afterEach'] as const) {
      for (const hook of hooksOf(suite, type)) this.superviseTestHook(suite, hook, type === 'afterEach');
    }
    addCleanUp(suite, 'afterAll', () => this.tree.closeScopeOf(suite));
  }

  private superviseSuiteHook(suite: Mocha.Suite, hook: Mocha.Hook): void {
    aroundRun(hook, async (run) => {
      await haltIfInterrupted();
      const scope = this.tree.scopeOf(suite);
      const locks = await scope.run(() => this.tree.holdClusters(suite, 'shared'));
      const attempt = new Attempt(scope, hook.titlePath(), this.tree.clustersAt(suite), factsOf(hook));
      const verdict = await attempt.judge(await runWithin(attempt, hook, run));
      await attempt.detach();
      for (const lock of locks) await lock.close();
      return verdict;
    });
  }

  private superviseTestHook(suite: Mocha.Suite, hook: Mocha.Hook, isAfter: boolean): void {
    aroundRun(hook, async (run) => {
      const { attempt } = this;
      if (!attempt) return this.tree.scopeOf(suite).run(() => resultOf(run));
      const thrown = await runWithin(attempt, hook, run);
      // What a beforeEach hook leaves running is judged with the test, which may await it.
      if (!thrown && !(isAfter && attempt.passed)) return undefined;
      const verdict = await attempt.judge(thrown);
      factsOf(hook).evidence = attempt.facts.evidence;
      return verdict;
    });
  }

  private async beginTest(test: Mocha.Test): Promise<void> {
    await haltIfInterrupted();
    const suite = test.parent as Mocha.Suite;
    if (this.tree.usesAt(suite).length === 0 || this.tree.concurrent.has(suite)) return;
    const scope = this.tree.scopeOf(suite).child(`the test "${test.title}"`);
    const mode = test.fn && this.tree.disruptive.has(test.fn) ? 'exclusive' : 'shared';
    await scope.run(() => this.tree.holdClusters(suite, mode)).finally(haltIfInterrupted);
    const attempt = (this.attempt = new Attempt(scope, test.titlePath(), this.tree.clustersAt(suite), factsOf(test)));
    // A failed clean-up should fail its test, but the user's afterEach hooks come later and need the scope.
    const hasAfterEach = lineageOf(suite).flatMap((each) => hooksOf(each, 'afterEach')).length > 1;
    aroundRun(test, async (run) => {
      const thrown = await runWithin(attempt, test, run);
      const verdict = test.pending ? undefined : await attempt.judge(thrown);
      return hasAfterEach || test.pending ? verdict : this.endTest(verdict);
    });
  }

  private async endTest(verdict?: Error): Promise<Error | undefined> {
    const { attempt } = this;
    this.attempt = undefined;
    return attempt?.end(verdict);
  }
}

/** The tree that `suite` belongs to. The first call hooks into its root. */
export function treeOf(suite: Mocha.Suite): TestTree {
  const root = lineageOf(suite)[0] ?? suite;
  const known = trees.get(root);
  if (known) return known;
  const tree = new TestTree(root);
  trees.set(root, tree);
  addFirstHook(root, 'beforeAll', 'kubeproof', () => Promise.resolve(new Lifecycle(tree).attach()));
  return tree;
}
