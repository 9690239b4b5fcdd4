// What a test file calls. Each function adds plain mocha suites, tests and hooks, which lifecycle.ts then supervises.
import {
  type Adapter,
  addUse,
  labelsSchema,
  testOptions,
  clusterContext,
  type ClusterContext,
} from '../harness/index.js';
import { declareCluster, declareNamespace, isSlowRun, type NamespaceOptions, type Outcome } from '../harness/index.js';
import { concurrencyCap, SLOW_REASON, type TestContext, type TestOptions } from '../harness/index.js';
import type { ClusterOptions } from '../launch/index.js';
import { asError, checkArguments, is, optionsOf, satisfying, type Schema } from '../text/index.js';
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
const oneTest = optionsOf(testOptions);
const concurrentOptions = optionsOf({
  limit: satisfying((value) => typeof value === 'number' && value >= 1, 'at least 1'),
  labels: labelsSchema,
});

const adapter: Adapter = {
  suiteBeingDefined: () => suiteOf(suiteBeingDefined()),
  addHook: (type, title, fn) =>
    addHook(suiteBeingDefined(), type, title, async function () {
      if (type === 'beforeAll' || !concurrentSuites.has(this.currentTest?.parent as Mocha.Suite)) await fn();
    }),
};

/** Gives the tests of this `describe` a cluster, and each of them a deadline, clean-up and evidence on failure. */
export function useCluster(options?: ClusterOptions): ClusterContext;
export function useCluster(): ClusterContext {
  return declareCluster(adapter, arguments);
}

/** As `useCluster`, with a namespace in `t.ns`. */
export function useNamespace(options?: NamespaceOptions): TestContext;
export function useNamespace(): TestContext {
  return declareNamespace(adapter, arguments);
}

/** Checks the arguments of a call whose options, between its title and its function, may be left out. */
function splitArguments<O, F>(call: string, title: string, rest: [F] | [O, F], options: Schema): [Partial<O>, F] {
  const hasOptions = rest.length > 1 && typeof rest[0] !== 'function';
  checkArguments(call, [title, ...rest], { title: is.name, ...(hasOptions && { options }), fn: is.callback });
  return (hasOptions ? [rest[0] ?? {}, rest[1]] : [{}, rest[0]]) as [Partial<O>, F];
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
    // It is a promise where a need has to be tried.
    if (needs) await Promise.resolve(t?.skipUnless(needs));
    await fn.call(this);
  });
  return timeout === undefined ? test : test.timeout(timeout);
}

/** An `it` that is skipped, with that reason, unless the run has `--slow`. */
export function slow(title: string, ...rest: OptionsThen<TestFunction>): Mocha.Test {
  const [options, fn] = splitArguments('slow', title, rest, oneTest);
  return defineTest(title, { ...options, slow: true }, fn);
}

/** An `it` that has the cluster to itself: it waits for the tests of other processes, and they wait for it. */
export function disruptive(title: string, ...rest: OptionsThen<TestFunction>): Mocha.Test {
  const [options, fn] = splitArguments('disruptive', title, rest, oneTest);
  const suite = suiteBeingDefined();
  if (concurrentSuites.has(suite)) throw new Error(`"${title}" cannot be both disruptive and concurrent; move it out`);
  if (suiteOf(suite).uses.length === 0) addUse(adapter);
  const test = defineTest(title, options, fn);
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
    const [options, fn] = splitArguments('scenario', title, rest, oneTest);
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
  const [options, define] = splitArguments('concurrently', title, rest, concurrentOptions);
  return addSuite(title, () => defineScenarios(options, define));
}
