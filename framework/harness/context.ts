// The `t` that tests are given. It holds no state: each member finds the running test by the current scope.
import * as v from 'valibot';
import { awaitNamespaceDeletions, type Cluster, type Namespace } from '../cluster/index.js';
import { type HostProcess, type SpawnOptions, spawnOptions, startProcess } from '../os/index.js';
import { aCommand } from '../pods/index.js';
import type { TrialHost } from '../races/index.js';
import { currentScope, type Resource, resourceOf, type Scope, step } from '../scope/index.js';
import { checkArguments, fields, is, listOf, optionsOf, waitOptions } from '../text/index.js';
import { addAnnotations, type Annotations, Attempt } from './attempt.js';
import { findUnmetNeed, type Needs, needsSchema, unmetNeed } from './selection.js';
import { trialHost } from './trial.js';

/** What `useCluster` returns. Its members are for use inside tests and hooks. */
export interface ClusterContext {
  /** The cluster that the test runs on, with `setup` installed. */
  readonly cluster: Cluster;
  /** Aborts when the test ends or is interrupted. */
  readonly signal: AbortSignal;
  /**
   * Runs `undo` when the test ends, pass or fail, newest first. In a `before` hook: when the suite ends. It is given up,
   * as a failure, after `timeout`: 2 minutes by default.
   */
  defer(undo: () => unknown, options?: { timeout?: number }): Resource;
  /** Names a part of the test in its trace. */
  step<T>(title: string, fn: () => T | Promise<T>): Promise<T>;
  /** Ends the test as skipped, with this reason in the reports. */
  skip(reason: string): never;
  /** As for other needs, but this one has to be tried, so a test must await it. */
  skipUnless(needs: Needs & { networkPolicy: true }): Promise<void>;
  /** Skips the test, saying why, unless the cluster meets the needs. Directly in a `describe`: skips all of it. */
  skipUnless(needs: Needs): void;
  /** Adds to the test's entry in the reports. */
  annotate(annotations: Annotations): void;
  /** A part of the test with a namespace and an undo stack of its own. */
  sandbox(): Promise<Sandbox>;
  /** Starts a program on the host with `KUBECONFIG` set, until the test ends. If it exits earlier, the test fails. */
  spawn(argv: readonly string[], options?: SpawnOptions): Promise<HostProcess>;
  /** @internal For `exploreRaces`. */
  trials(): TrialHost<TestContext>;
}

/** What `useNamespace` returns, and what a scenario, `withTest` and vitest's fixture `t` give. */
export interface TestContext extends ClusterContext {
  /** The namespace of the test, or of its suite. */
  readonly ns: Namespace;
}

/** Closing it undoes what `run` did and deletes its namespace. Left open, it ends with the test. */
export interface Sandbox extends Resource {
  /** Calls `fn` with a `t` whose namespace and undos are the sandbox's. */
  run<T>(fn: (t: TestContext) => T): T;
}

export interface ContextSource {
  /** For the names of namespaces. */
  prefix?: string;
  labels?: Record<string, string>;
  cluster(): Cluster;
  /** Takes over `skipUnless` when no test is running. */
  skipSuiteUnless?(needs: Needs): void;
}

const UNDO_TIMEOUT = 120_000;
const deferOptions = optionsOf({ timeout: is.duration });
// An oracle's own findings may have further fields.
const annotationsSchema = fields({
  findings: v.optional(listOf(v.object({ rule: is.name, message: is.text }))),
  knownBugs: v.optional(listOf(v.object({ id: is.name, message: is.text }))),
  staleKnownBugs: v.optional(listOf(is.name)),
  notes: v.optional(listOf(is.name)),
});

function runningAttempt(member: string): Attempt {
  const attempt = Attempt.of(currentScope());
  if (!attempt) throw new Error(`t.${member} works only while a test or hook is running; move it into one`);
  return attempt;
}

export function createNamespaceFor(source: ContextSource): Promise<Namespace> {
  return source.cluster().createNamespace({ prefix: source.prefix, labels: source.labels });
}

async function openSandbox(source: ContextSource, scope: Scope): Promise<Sandbox> {
  const ns = await scope.run(() => createNamespaceFor(source));
  const t = testContext(source, () => ns);
  return {
    ...resourceOf(() => scope.close()),
    run(fn) {
      checkArguments('sandbox.run', arguments, { fn: is.callback });
      return scope.run(() => fn(t));
    },
  };
}

export function clusterContext(source: ContextSource): ClusterContext {
  return {
    get cluster() {
      return source.cluster();
    },
    get signal() {
      runningAttempt('signal');
      return currentScope().signal;
    },
    defer(undo, options) {
      checkArguments('t.defer', arguments, { undo: is.callback, options: deferOptions });
      runningAttempt('defer()');
      return currentScope().defer(undo.name || 't.defer', undo, { timeout: options?.timeout ?? UNDO_TIMEOUT });
    },
    async step(title, fn) {
      checkArguments('t.step', arguments, { title: is.name, fn: is.callback });
      return step(title, fn);
    },
    skip(reason) {
      checkArguments('t.skip', arguments, { reason: is.name });
      return runningAttempt('skip()').skip(reason);
    },
    skipUnless: function (needs: Needs) {
      checkArguments('t.skipUnless', arguments, { needs: needsSchema });
      if (source.skipSuiteUnless && !Attempt.of(currentScope())) return source.skipSuiteUnless(needs);
      const skipFor = (reason?: string): void => void (reason && runningAttempt('skipUnless()').skip(reason));
      skipFor(unmetNeed(needs, source.cluster()));
      if (!needs.networkPolicy) return undefined;
      // As a step, it fails a test that forgets to await it.
      return step('try a NetworkPolicy', () => findUnmetNeed(needs, source.cluster())).then(skipFor);
    } as ClusterContext['skipUnless'],
    annotate(annotations) {
      checkArguments('t.annotate', arguments, { annotations: annotationsSchema });
      addAnnotations(runningAttempt('annotate()').facts, annotations);
    },
    async sandbox() {
      checkArguments('t.sandbox', arguments, {});
      return openSandbox(source, runningAttempt('sandbox()').addPart());
    },
    async spawn(argv, options = {}) {
      checkArguments('t.spawn', arguments, { argv: aCommand, options: optionsOf({ ...waitOptions, ...spawnOptions }) });
      const [{ isSuiteHook }, cluster] = [runningAttempt('spawn()'), source.cluster()];
      const started = await startProcess(argv, {
        ...options,
        env: { KUBECONFIG: cluster.kubeconfigPath, ...options.env },
      });
      // An operator must stay until it has removed its finalizers there.
      if (isSuiteHook)
        currentScope().defer("wait for the tests' namespaces to go", () => awaitNamespaceDeletions(cluster));
      return started;
    },
    trials: () =>
      trialHost(runningAttempt('trials()'), async () => {
        const ns = await createNamespaceFor(source);
        return testContext(source, () => ns);
      }),
  };
}

export function testContext(source: ContextSource, namespace: () => Namespace): TestContext {
  return Object.defineProperty(clusterContext(source), 'ns', { get: namespace, enumerable: true }) as TestContext;
}
