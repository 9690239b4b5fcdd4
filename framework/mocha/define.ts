// What a test file calls. Each function adds plain mocha suites, tests and hooks, which lifecycle.ts then supervises.
import { type Adapter, addUse, checkNeeds, clusterContext, type ClusterContext } from '../harness/index.js';
import { declareCluster, declareNamespace, isSlowRun, type NamespaceOptions, type Outcome } from '../harness/index.js';
import { concurrencyCap, SLOW_REASON, type TestContext, type TestOptions } from '../harness/index.js';
import type { ClusterOptions } from '../launch/index.js';
import { asError } from '../text/index.js';
import { addHook, addSuite, addTest, factsOf, suiteBeingDefined, timeoutFor } from './internals.js';
import { concurrentSuites, disruptiveTests, isSelected, suiteOf } from './lifecycle.js';

/** The options of `concurrently`. */
export interface ConcurrentOptions {
  /** How many scenarios run at once: 8 by default. */
  limit?: number;
  /** For each scenario's namespace. */
  labels?: Record<string, string>;
}

/** Adds one scenario to a `concurrently`. */
export type DefineScenario = (title: string, ...rest: OptionsThen<(t: TestContext) => unknown>) => void;

type OptionsThen<F> = [fn: F] | [options: TestOptions, fn: F];
type TestFunction = (this: Mocha.Context) => unknown;
type Define = (scenario: DefineScenario) => void;

const DEFAULT_LIMIT = 8;

const adapter: Adapter = {
  suiteBeingDefined: () => suiteOf(suiteBeingDefined()),
  addHook: (type, title, fn) =>
    addHook(suiteBeingDefined(), type, title, async function () {
      if (type === 'beforeAll' || !concurrentSuites.has(this.currentTest?.parent as Mocha.Suite)) await fn();
    }),
};

/** Gives the tests of this `describe` a cluster, and each of them a deadline, clean-up and evidence on failure. */
export function useCluster(options?: ClusterOptions): ClusterContext {
  return declareCluster(adapter, options);
}

/** As `useCluster`, with a namespace in `t.ns`. */
export function useNamespace(options?: NamespaceOptions): TestContext {
  return declareNamespace(adapter, options);
}

function splitArguments<F>(title: string, rest: OptionsThen<F>): [TestOptions, F] {
  const [options, fn] = rest.length === 1 ? [{}, rest[0]] : rest;
  if (typeof fn !== 'function') throw new TypeError(`"${title}" needs a function, after its options if any are given`);
  const unknown = Object.keys(options).find((name) => !['needs', 'slow', 'timeout'].includes(name));
  if (unknown) throw new TypeError(`"${title}" has an unknown option "${unknown}"; use needs, slow or timeout`);
  checkNeeds(options.needs ?? {});
  return [options, fn];
}

function addTestUnlessSlow(title: string, { slow }: TestOptions, fn: Mocha.AsyncFunc): Mocha.Test {
  if (!slow || isSlowRun()) return addTest(title, fn);
  const test = addTest(title);
  factsOf(test).skipReason = SLOW_REASON;
  return test;
}

function defineTest(title: string, options: TestOptions, fn: TestFunction): Mocha.Test {
  const { needs, timeout } = options;
  const t = needs && clusterContext(addUse(adapter));
  const test = addTestUnlessSlow(title, options, async function () {
    if (needs) t?.skipUnless(needs);
    await fn.call(this);
  });
  return timeout === undefined ? test : test.timeout(timeout);
}

/** An `it` that is skipped, with that reason, unless the run has `--slow`. */
export function slow(title: string, ...rest: OptionsThen<TestFunction>): Mocha.Test {
  const [options, fn] = splitArguments(title, rest);
  return defineTest(title, { ...options, slow: true }, fn);
}

/** An `it` that has the cluster to itself: it waits for the tests of other processes, and they wait for it. */
export function disruptive(title: string, ...rest: OptionsThen<TestFunction>): Mocha.Test {
  const suite = suiteBeingDefined();
  if (concurrentSuites.has(suite)) throw new Error(`"${title}" cannot be both disruptive and concurrent; move it out`);
  if (suiteOf(suite).uses.length === 0) addUse(adapter);
  const test = defineTest(title, ...splitArguments(title, rest));
  if (test.fn) disruptiveTests.add(test.fn);
  return test;
}

function defineScenarios({ limit = DEFAULT_LIMIT, labels }: ConcurrentOptions, define: Define): void {
  const source = { ...addUse(adapter), labels };
  const suite = suiteBeingDefined();
  limit = Math.min(limit, concurrencyCap());
  const unstarted = new Map<Mocha.Test, () => Promise<Outcome>>();
  const outcomes = new Map<unknown, Promise<Outcome>>();
  concurrentSuites.add(suite);

  define((title, ...rest) => {
    const [options, fn] = splitArguments(title, rest);
    const start = (): Promise<Outcome> => {
      const timeout = options.timeout ?? timeoutFor(suite.timeout());
      const outcome = suiteOf(suite).runTest({ ...options, title, timeout, limit, fn }, source);
      return outcome.catch((error: unknown) => ({ facts: {}, error: asError(error) }));
    };
    const test = addTestUnlessSlow(title, options, async function () {
      this.timeout(0);
      // The first `it` to run starts every scenario that mocha is going to ask about.
      for (const [other, startOther] of unstarted)
        if (suite.tests.includes(other) && !other.isPending() && isSelected(other)) outcomes.set(other, startOther());
      unstarted.clear();
      const { facts, error } = await (outcomes.get(test) ?? start());
      // A retry runs it again.
      outcomes.delete(test);
      Object.assign(factsOf(this.runnable()), facts);
      if (error) throw error;
      if (facts.skipReason) this.skip();
    });
    unstarted.set(test, start);
  });
  const stranger = suite.tests.find((test) => !unstarted.has(test)) ?? suite.suites[0];
  if (stranger)
    throw new Error(`"${stranger.title}" is inside concurrently(), which takes only scenarios; move it out`);
}

/** A `describe` whose scenarios run side by side. Each has its own namespace, scope and `it`. */
export function concurrently(
  title: string,
  ...rest: [define: Define] | [options: ConcurrentOptions, define: Define]
): Mocha.Suite {
  const [options, define] = rest.length === 1 ? [{}, rest[0]] : rest;
  if (options.limit !== undefined && !(options.limit >= 1)) {
    throw new TypeError(`the limit of "${title}" must be at least 1, not ${options.limit}`);
  }
  return addSuite(title, () => defineScenarios(options, define));
}
