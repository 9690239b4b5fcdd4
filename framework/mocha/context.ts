import type { Cluster, Namespace } from '../cluster/index.js';
import { type Needs, unmetNeed } from '../harness/index.js';
import { currentScope, type Resource, resourceOf, type Scope, step } from '../scope/index.js';
import { Attempt } from './attempt.js';
import { addAnnotations, type Annotations } from './facts.js';
import type { TestTree } from './test-tree.js';

/** What `useCluster` returns. Its members are for use inside tests and hooks. */
export interface ClusterContext {
  readonly cluster: Cluster;
  /** Aborts when the test ends or is interrupted. */
  readonly signal: AbortSignal;
  /** Runs `undo` when the test ends, pass or fail, newest first. In a `before` hook: when the suite ends. */
  defer(undo: () => unknown): Resource;
  /** Names a part of the test in its trace. */
  step<T>(title: string, fn: () => T | Promise<T>): Promise<T>;
  skip(reason: string): never;
  /** Skips the test, saying why, unless the cluster meets the needs. Directly in a `describe`: skips all of it. */
  skipUnless(needs: Needs): void;
  /** Adds to the test's entry in the reports. */
  annotate(annotations: Annotations): void;
  /** A part of the test with a namespace and an undo stack of its own. */
  sandbox(): Promise<Sandbox>;
}

/** What `useNamespace` returns, and what a scenario gets. */
export interface TestContext extends ClusterContext {
  readonly ns: Namespace;
}

/** Closing it undoes what `run` did and deletes its namespace. Left open, it ends with the test. */
export interface Sandbox extends Resource {
  run<T>(fn: (t: TestContext) => T): T;
}

function runningAttempt(member: string): Attempt {
  const attempt = Attempt.of(currentScope());
  if (!attempt) throw new Error(`t.${member} works only while a test or hook is running; move it into one`);
  return attempt;
}

export interface ContextSource {
  tree: TestTree;
  suite: Mocha.Suite;
  labels?: Record<string, string>;
  cluster(): Cluster;
  /** Takes over `skipUnless` when no test is running. */
  skipSuiteUnless?(needs: Needs): void;
}

export function createNamespaceFor(source: ContextSource): Promise<Namespace> {
  return source.cluster().createNamespace({ prefix: source.suite.titlePath()[0], labels: source.labels });
}

async function openSandbox(source: ContextSource, scope: Scope): Promise<Sandbox> {
  const ns = await scope.run(() => createNamespaceFor(source));
  const t = testContext(source, () => ns);
  return { ...resourceOf(() => scope.close()), run: (fn) => scope.run(() => fn(t)) };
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
    defer(undo) {
      runningAttempt('defer()');
      if (typeof undo !== 'function') throw new TypeError('t.defer() takes a function: t.defer(() => thing.close())');
      return currentScope().defer(undo.name || 't.defer', undo);
    },
    step: (title, fn) => step(title, fn),
    skip: (reason) => runningAttempt('skip()').skip(reason),
    skipUnless(needs) {
      if (source.skipSuiteUnless && !Attempt.of(currentScope())) return source.skipSuiteUnless(needs);
      const reason = unmetNeed(needs, source.cluster());
      if (reason) runningAttempt('skipUnless()').skip(reason);
    },
    annotate: (annotations) => addAnnotations(runningAttempt('annotate()').facts, annotations),
    sandbox: () => openSandbox(source, runningAttempt('sandbox()').addPart()),
  };
}

export function testContext(source: ContextSource, namespace: () => Namespace): TestContext {
  return Object.defineProperty(clusterContext(source), 'ns', { get: namespace, enumerable: true }) as TestContext;
}
