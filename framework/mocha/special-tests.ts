import { checkNeeds, isSlowRun, type Needs, SLOW_REASON } from '../harness/index.js';
import { clusterContext } from './context.js';
import { factsOf } from './facts.js';
import { treeOf } from './lifecycle.js';
import { addTest, suiteBeingDefined } from './suite-tree.js';
import { addUse } from './use.js';

export interface TestOptions {
  /** The test is skipped, with the reason, on a cluster that does not meet them. */
  needs?: Needs;
  /** Runs only with `--slow`. */
  slow?: boolean;
  /** Milliseconds; 0 for none. */
  timeout?: number;
}

export type OptionsThen<F> = [fn: F] | [options: TestOptions, fn: F];

type TestFunction = (this: Mocha.Context) => unknown;

export function splitArguments<F>(title: string, rest: OptionsThen<F>): [TestOptions, F] {
  const [options, fn] = rest.length === 1 ? [{}, rest[0]] : rest;
  if (typeof fn !== 'function') throw new TypeError(`"${title}" needs a function, after its options if any are given`);
  const unknown = Object.keys(options).find((name) => !['needs', 'slow', 'timeout'].includes(name));
  if (unknown) throw new TypeError(`"${title}" has an unknown option "${unknown}"; use needs, slow or timeout`);
  checkNeeds(options.needs ?? {});
  return [options, fn];
}

export function addTestUnlessSlow(title: string, { slow }: TestOptions, fn: Mocha.AsyncFunc): Mocha.Test {
  if (!slow || isSlowRun()) return addTest(title, fn);
  const test = addTest(title);
  factsOf(test).skipReason = SLOW_REASON;
  return test;
}

function define(title: string, options: TestOptions, fn: TestFunction): Mocha.Test {
  const { needs, timeout } = options;
  const t = needs && clusterContext(addUse());
  const test = addTestUnlessSlow(title, options, async function () {
    if (needs) t?.skipUnless(needs);
    await fn.call(this);
  });
  return timeout === undefined ? test : test.timeout(timeout);
}

/** An `it` that is skipped, with that reason, unless the run has `--slow`. */
export function slow(title: string, ...rest: OptionsThen<TestFunction>): Mocha.Test {
  const [options, fn] = splitArguments(title, rest);
  return define(title, { ...options, slow: true }, fn);
}

/** An `it` that has the cluster to itself: it waits for the tests of other processes, and they wait for it. */
export function disruptive(title: string, ...rest: OptionsThen<TestFunction>): Mocha.Test {
  const suite = suiteBeingDefined();
  const tree = treeOf(suite);
  if (tree.concurrent.has(suite)) throw new Error(`"${title}" cannot be both disruptive and concurrent; move it out`);
  if (tree.usesAt(suite).length === 0) addUse();
  const test = define(title, ...splitArguments(title, rest));
  if (test.fn) tree.disruptive.add(test.fn);
  return test;
}
