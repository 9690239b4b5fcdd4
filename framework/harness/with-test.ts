import type { ClusterOptions } from '../launch/index.js';
import { progress } from '../text/index.js';
import type { TestContext } from './context.js';
import type { TestOptions } from './suite.js';

/** The options of `withTest`. */
export interface WithTestOptions extends TestOptions {
  /** Names the namespace and the folder of evidence. A list is the titles of the suites, and then the test's. */
  title: string | readonly string[];
  /** The runner's signal for this test. When it aborts, the test fails and is cleaned up. */
  signal?: AbortSignal;
  /** Waits until the test has the cluster to itself, as one that injects a fault must. */
  disruptive?: boolean;
  /** For the test's namespace. */
  labels?: Record<string, string>;
  /** By default the command line's cluster, or else the config file's. */
  cluster?: ClusterOptions;
  /** Tells the runner that the test was skipped. Without it the reason is printed, and the runner counts a pass. */
  onSkip?: (reason: string) => unknown;
}

/**
 * Runs `fn` as one test, inside any runner's: with a namespace, a deadline, the check for a forgotten `await`, evidence
 * of a failure, and clean-up before it settles. Give the runner a longer timeout than this test's, or none.
 */
export function withTest(options: WithTestOptions, fn: (t: TestContext) => unknown): Promise<void>;
export async function withTest(options: WithTestOptions): Promise<void> {
  // Importing kubeproof does not load the harness.
  const { runAlone } = await import('./suite.js');
  const { facts, error } = await runAlone(arguments);
  if (error) throw error;
  const { title, onSkip = (reason) => progress(`skipped "${[title].flat().join(' ')}": ${reason}`) } = options;
  if (facts.skipReason) await onSkip(facts.skipReason);
}
