import { unmetNeed } from '../harness/index.js';
import { abortable } from '../scope/index.js';
import { asError, formatDuration } from '../text/index.js';
import { Attempt } from './attempt.js';
import { type ContextSource, createNamespaceFor, testContext, type TestContext } from './context.js';
import type { TestFacts } from './facts.js';
import type { TestOptions } from './special-tests.js';
import { timeoutFor } from './supervise.js';

export interface Scenario extends TestOptions {
  title: string;
  fn: (t: TestContext) => unknown;
}

export interface Outcome {
  facts: TestFacts;
  error?: Error;
}

const LONGEST_TIMER = 2 ** 31 - 1;

async function perform(attempt: Attempt, scenario: Scenario, source: ContextSource): Promise<void> {
  const { scope } = attempt;
  await source.tree.holdClusters(source.suite, 'shared');
  const ns = await createNamespaceFor(source);
  const timeout = scenario.timeout ?? timeoutFor(source.suite.timeout());
  const started = Date.now();
  const stop = new AbortController();
  const expire = (): void => stop.abort(new Error(`the scenario timed out after ${formatDuration(timeout)}`));
  const timer = timeout > 0 && timeout < LONGEST_TIMER ? setTimeout(expire, timeout) : undefined;
  if (timer) scope.deadline = started + timeout;
  attempt.fail = (error) => stop.abort(error);
  attempt.skip = (reason) => {
    attempt.facts.skipReason = reason;
    // The scenario ends here even if it catches this.
    stop.abort(new Error(`skipped: ${reason}`));
    throw stop.signal.reason as Error;
  };
  try {
    await abortable(abortable(scenario.fn(testContext(source, () => ns)), stop.signal), scope.signal);
  } finally {
    clearTimeout(timer);
    attempt.fail = scope.deadline = undefined;
    attempt.facts.durationMs = Date.now() - started;
  }
}

/** Runs a scenario from its lock to its clean-up, as mocha and the lifecycle would run a test. */
export async function runScenario(scenario: Scenario, source: ContextSource): Promise<Outcome> {
  const { tree, suite } = source;
  const skipReason = unmetNeed(scenario.needs ?? {}, source.cluster());
  if (skipReason) return { facts: { skipReason } };
  const scope = tree.scopeOf(suite).child(`the scenario "${scenario.title}"`);
  const attempt = new Attempt(scope, [...suite.titlePath(), scenario.title], tree.clustersAt(suite));
  const thrown = await scope.run(() => perform(attempt, scenario, source)).catch(asError);
  // A scenario that is cut short by the end of its suite, as under --bail, has nothing to show.
  const isJudged = !attempt.facts.skipReason && !scope.signal.aborted;
  const error = await attempt.end(isJudged ? await attempt.judge(thrown) : undefined);
  return { facts: attempt.facts, error: error ?? (isJudged || attempt.facts.skipReason ? undefined : thrown!) };
}
