import { concurrencyCap } from '../harness/index.js';
import { asError } from '../text/index.js';
import type { TestContext } from './context.js';
import { factsOf } from './facts.js';
import { type Outcome, runScenario, type Scenario } from './scenario.js';
import { addTestUnlessSlow, type OptionsThen, splitArguments } from './special-tests.js';
import { addSuite } from './suite-tree.js';
import { addUse } from './use.js';

export interface ConcurrentOptions {
  /** How many scenarios run at once: 8 by default. */
  limit?: number;
  /** For each scenario's namespace. */
  labels?: Record<string, string>;
}

export type DefineScenario = (title: string, ...rest: OptionsThen<(t: TestContext) => unknown>) => void;

type Define = (scenario: DefineScenario) => void;

const DEFAULT_LIMIT = 8;

function limiter(limit: number): <T>(task: () => Promise<T>) => Promise<T> {
  const waiting: (() => void)[] = [];
  let free = limit;
  return async (task) => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}

function defineGroup({ limit = DEFAULT_LIMIT, labels }: ConcurrentOptions, define: Define): void {
  const source = { ...addUse(), labels };
  const { suite, tree } = source;
  const inTurn = limiter(Math.min(limit, concurrencyCap()));
  const unstarted = new Map<Mocha.Test, Scenario>();
  const outcomes = new Map<Scenario, Promise<Outcome>>();
  tree.concurrent.add(suite);

  function start(scenario: Scenario): Promise<Outcome> {
    const { signal } = tree.scopeOf(suite);
    const run = async (): Promise<Outcome> => {
      signal.throwIfAborted();
      return runScenario(scenario, source);
    };
    return inTurn(run).catch((error: unknown) => ({ facts: {}, error: asError(error) }));
  }

  /** The first `it` to run starts every scenario that mocha is going to ask about. */
  function outcomeOf(wanted: Scenario): Promise<Outcome> {
    for (const [test, scenario] of unstarted) {
      const isSelected = suite.tests.includes(test) && !test.isPending() && tree.selection.includes(test);
      if (isSelected) outcomes.set(scenario, start(scenario));
    }
    unstarted.clear();
    const outcome = outcomes.get(wanted) ?? start(wanted);
    // A retry runs it again.
    outcomes.delete(wanted);
    return outcome;
  }

  define((title, ...rest) => {
    const [options, fn] = splitArguments(title, rest);
    const scenario = { ...options, title, fn };
    const test = addTestUnlessSlow(title, options, async function () {
      this.timeout(0);
      const { facts, error } = await outcomeOf(scenario);
      Object.assign(factsOf(this.runnable()), facts);
      if (error) throw error;
      if (facts.skipReason) this.skip();
    });
    unstarted.set(test, scenario);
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
  return addSuite(title, () => defineGroup(options, define));
}
