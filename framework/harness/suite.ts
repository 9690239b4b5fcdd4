// A `describe`, as any runner has it. Its scope lies inside its parent's and around its tests', so what a `before` hook
// makes lasts until the suite ends. `useCluster` and `useNamespace` only declare: they add hooks through the adapter,
// and the `t` that they return has its cluster and namespace once those have run.
import * as v from 'valibot';
import { holdCluster } from '../cleanup/index.js';
import type { Cluster, Namespace } from '../cluster/index.js';
import { checkClusterOptions, type ClusterOptions, clusterOptionsSchema } from '../launch/index.js';
import type { LockMode } from '../os/index.js';
import { abortable, currentScope, type Resource, type Scope } from '../scope/index.js';
import { asError, checkArguments, fields, is, mapOf, nonEmptyListOf, oneOf, optionsOf } from '../text/index.js';
import { Attempt, DEFAULT_TIMEOUT, haltIfInterrupted, type TestFacts } from './attempt.js';
import { clusterContext, type ClusterContext, type ContextSource } from './context.js';
import { createNamespaceFor, testContext, type TestContext } from './context.js';
import { knownOutage, notingOverload, skipOrThrow } from './health.js';
import { TestRun } from './run.js';
import { findUnmetNeed, isSlowRun, type Needs, SLOW_REASON, testOptions } from './selection.js';
import { takeTurn, type TurnOptions } from './turns.js';
import type { WithTestOptions } from './with-test.js';

/** The options of `useNamespace`. */
export interface NamespaceOptions {
  /** A fresh namespace for each test (the default), or one for the whole `describe`. */
  scope?: 'test' | 'suite';
  /** For each namespace that is made. */
  labels?: Record<string, string>;
}

/** What a test may ask for. */
export interface TestOptions {
  /** The test is skipped, with the reason, on a cluster that does not meet them. */
  needs?: Needs;
  /** Runs only with `--slow`. */
  slow?: boolean;
  /** Milliseconds; 0 for none. */
  timeout?: number;
}

/** A test that the harness runs from its lock to its clean-up, with none of the runner's hooks in between. */
export interface WholeTest extends TestOptions, TurnOptions {
  title: string;
  timeout: number;
  fn: (t: TestContext) => unknown;
}

export interface Outcome {
  facts: TestFacts;
  error?: Error;
}

/** One call of `useCluster` or `useNamespace`. */
export interface Use extends ContextSource {
  opened?: Cluster;
  namespace?: () => Namespace;
}

/** What the harness needs of a runner while a file defines its tests. */
export interface Adapter {
  suiteBeingDefined(): TestSuite;
  /** Adds to that suite a hook with no timeout: building an image or queueing is not the test's time. */
  addHook(type: 'beforeAll' | 'beforeEach', title: string, fn: () => unknown): void;
}

export const labelsSchema = mapOf(is.text);

const withTestParameters = {
  options: fields({
    title: v.union([is.name, nonEmptyListOf(is.name)], 'must be a string that is not empty, or a list of strings'),
    ...Object.fromEntries(
      Object.entries({
        ...testOptions,
        signal: is.signal,
        disruptive: is.flag,
        labels: labelsSchema,
        onSkip: is.callback,
      }).map(([name, schema]) => [name, v.optional(schema)]),
    ),
    cluster: v.optional(clusterOptionsSchema),
  }),
  fn: is.callback,
};

export class TestSuite {
  readonly ownUses: Use[] = [];
  private openScope: Scope | undefined;

  constructor(
    readonly title: string[],
    private readonly parent?: TestSuite,
  ) {}

  /** Its own and those of the suites around it, outermost first. */
  get uses(): Use[] {
    return [...(this.parent?.uses ?? []), ...this.ownUses];
  }

  get scope(): Scope {
    return (this.openScope ??= (this.parent ?? TestRun.current()).scope.child(
      this.title.join(' ') || 'the root suite',
    ));
  }

  /** Those that have been started so far, in one order everywhere so that two runs cannot deadlock on their locks. */
  private clusters(own?: Cluster): Cluster[] {
    const clusters = [...new Set([own, ...this.uses.map(({ opened }) => opened)].flatMap((one) => one ?? []))];
    return clusters.sort((a, b) => (a.stateDir < b.stateDir ? -1 : 1));
  }

  async close(): Promise<void> {
    const scope = this.openScope;
    this.openScope = undefined;
    if (!scope) return;
    TestRun.current().shareKept();
    await notingOverload(() => scope.close());
  }

  /**
   * Supervises a `before` or `after` hook. `run` resolves with what the hook threw, and this with the verdict. A reason
   * in `facts` afterwards says that the suite is to be skipped.
   */
  async runHook(
    type: 'beforeAll' | 'afterAll',
    title: string[],
    facts: TestFacts,
    run: (attempt: Attempt) => Promise<unknown>,
  ): Promise<unknown> {
    await haltIfInterrupted();
    const outage = knownOutage(this.clusters());
    if (outage && type === 'beforeAll') return void (facts.skipReason = skipOrThrow(outage, title));
    const locks = outage ? [] : await hold(this.clusters(), this.scope, 'shared');
    const attempt = new Attempt(this.scope, title, this.clusters(), facts);
    attempt.isSuiteHook = true;
    const verdict = await attempt.judge(await run(attempt));
    await attempt.detach();
    for (const lock of locks) await lock.close();
    return verdict;
  }

  /** Resolves once the test holds its clusters, or with a reason to skip it in `facts`. The caller must `end` it. */
  async beginTest(title: string, facts: TestFacts, turn: TurnOptions, cluster?: Cluster): Promise<Attempt> {
    const [titles, clusters] = [[...this.title, title], this.clusters(cluster)];
    const scope = this.scope.child(`the test "${title}"`);
    try {
      await takeTurn(scope, turn);
      const outage = knownOutage(clusters);
      if (outage) facts.skipReason = skipOrThrow(outage, titles);
      else await hold(clusters, scope, turn.disruptive ? 'exclusive' : 'shared');
    } catch (error) {
      await scope.close();
      throw error;
    } finally {
      await haltIfInterrupted();
    }
    return new Attempt(scope, titles, clusters, facts).requireProcesses();
  }

  async runTest(test: WholeTest, source: ContextSource): Promise<Outcome> {
    const facts: TestFacts = { skipReason: await findUnmetNeed(test.needs ?? {}, source.cluster()) };
    if (facts.skipReason) return { facts };
    const attempt = await this.beginTest(test.title, facts, test, source.cluster());
    const { signal = attempt.scope.signal } = test;
    const perform = async (): Promise<void> => {
      signal.throwIfAborted();
      const ns = await createNamespaceFor(source);
      const started = Date.now();
      const body = attempt.run('the test', test.timeout, () =>
        abortable(test.fn(testContext(source, () => ns)), signal),
      );
      await body.finally(() => (facts.durationMs = Date.now() - started));
    };
    const thrown = facts.skipReason ? undefined : await attempt.scope.run(perform).then(() => undefined, asError);
    if (facts.skipReason) return { facts, error: await attempt.end() };
    // One that is cut short by the end of its suite, as under --bail, has nothing to show.
    return { facts, error: await attempt.end(attempt.scope.signal.aborted ? thrown : await attempt.judge(thrown)) };
  }
}

async function hold(clusters: Cluster[], scope: Scope, mode: LockMode): Promise<Resource[]> {
  const locks: Resource[] = [];
  for (const cluster of clusters) locks.push(await scope.run(() => holdCluster(cluster, mode)));
  return locks;
}

/** The work of `withTest`: a test in a suite of its own. */
export async function runAlone(given: IArguments): Promise<Outcome> {
  checkArguments('withTest', given, withTestParameters);
  const [options, fn] = Array.from(given) as [WithTestOptions, WholeTest['fn']];
  if (!currentScope().closed && Attempt.of(currentScope()))
    throw new Error('withTest() was called inside a test that kubeproof runs already; use t.sandbox() there');
  if (options.slow && !isSlowRun()) return { facts: { skipReason: SLOW_REASON } };
  const { timeout = DEFAULT_TIMEOUT, labels } = options;
  const titles = [options.title].flat();
  const cluster = await TestRun.current()
    .cluster(options.cluster)
    .catch((error: unknown) => skipOrThrow(error, titles));
  if (typeof cluster === 'string') return { facts: { skipReason: cluster } };
  const suite = new TestSuite(titles.slice(0, -1));
  const test = { ...options, title: titles.at(-1) ?? '', timeout, fn };
  return suite.runTest(test, { prefix: titles[0], labels, cluster: () => cluster }).finally(() => suite.close());
}

function notYet(member: string): never {
  throw new Error(`t.${member} exists only in tests, and in hooks that are declared after it; read it inside one`);
}

/** Without options it takes the cluster of the `useCluster` before or around it, if there is one. */
export function addUse(adapter: Adapter, options?: ClusterOptions): Use {
  if (Attempt.of(currentScope())) {
    throw new Error('useCluster(), useNamespace() and concurrently() belong in a describe, not in a test or hook');
  }
  const suite = adapter.suiteBeingDefined();
  const outer = options ? undefined : suite.uses.at(-1);
  const use: Use = {
    prefix: suite.title[0],
    cluster: () => use.opened ?? notYet('cluster'),
    skipSuiteUnless(needs) {
      adapter.addHook('beforeAll', 'check the needs', () => clusterContext(use).skipUnless(needs));
    },
  };
  suite.ownUses.push(use);
  adapter.addHook('beforeAll', 'start the cluster', async () => {
    use.opened = outer?.opened ?? (await TestRun.current().cluster(options));
  });
  return use;
}

export function declareCluster(adapter: Adapter, given: IArguments): ClusterContext {
  const options = given[0] as ClusterOptions | undefined;
  if (options !== undefined) checkClusterOptions('the argument of useCluster()', options);
  checkArguments('useCluster', given, { options: v.unknown() });
  return clusterContext(addUse(adapter, options));
}

export function declareNamespace(adapter: Adapter, given: IArguments): TestContext {
  checkArguments('useNamespace', given, {
    options: optionsOf({ scope: oneOf('test', 'suite'), labels: labelsSchema }),
  });
  const { scope = 'test', labels } = (given[0] ?? {}) as NamespaceOptions;
  const use = Object.assign(addUse(adapter), { labels });
  // Concurrent tests have one each.
  const open = new Map<Scope, Namespace>();
  const find = (from?: Scope): Namespace | undefined => from && (open.get(from) ?? find(from.parent));
  adapter.addHook(scope === 'test' ? 'beforeEach' : 'beforeAll', 'create the namespace', async () => {
    const owner = currentScope();
    open.set(owner, await createNamespaceFor(use));
    owner.defer('t.ns', () => open.delete(owner));
  });
  use.namespace = () => {
    const namespace = open.size === 1 ? [...open.values()][0] : find(currentScope());
    if (namespace) return namespace;
    if (scope === 'suite') return notYet('ns');
    throw new Error(
      "this t.ns exists only in a test and its beforeEach and afterEach hooks. In a before hook, use useNamespace({ scope: 'suite' }); in a scenario, use the t that it is given",
    );
  };
  return testContext(use, use.namespace);
}
