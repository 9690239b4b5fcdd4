import type { Namespace } from '../cluster/index.js';
import { checkNeeds } from '../harness/index.js';
import { checkClusterOptions, type ClusterOptions } from '../launch/index.js';
import { currentScope } from '../scope/index.js';
import { Attempt } from './attempt.js';
import {
  clusterContext,
  type ClusterContext,
  type ContextSource,
  createNamespaceFor,
  testContext,
  type TestContext,
} from './context.js';
import { treeOf } from './lifecycle.js';
import { addHook, suiteBeingDefined } from './suite-tree.js';
import type { Use } from './test-tree.js';

export interface NamespaceOptions {
  /** A fresh namespace for each test (the default), or one for the whole `describe`. */
  scope?: 'test' | 'suite';
  labels?: Record<string, string>;
}

function notYet(member: string): never {
  throw new Error(`t.${member} exists only in tests, and in hooks that are declared after it; read it inside one`);
}

/** Without options it takes the cluster of the `useCluster` before or around it, if there is one. */
export function addUse(options?: ClusterOptions): ContextSource {
  if (Attempt.of(currentScope())) {
    throw new Error('useCluster(), useNamespace() and concurrently() belong in a describe, not in a test or hook');
  }
  const suite = suiteBeingDefined();
  const tree = treeOf(suite);
  const outer = options ? undefined : tree.usesAt(suite).at(-1);
  const use: Use = {};
  tree.addUse(suite, use);
  addHook(suite, 'beforeAll', 'start the cluster', async () => {
    use.cluster = outer?.cluster ?? (await tree.session.cluster(options));
  });
  const source: ContextSource = {
    tree,
    suite,
    cluster: () => use.cluster ?? notYet('cluster'),
    skipSuiteUnless(needs) {
      checkNeeds(needs);
      const check = (): Promise<void> => Promise.resolve(clusterContext(source).skipUnless(needs));
      addHook(suiteBeingDefined(), 'beforeAll', 'check the needs', check);
    },
  };
  return source;
}

/** Gives the tests of this `describe` a cluster, and each of them a deadline, clean-up and evidence on failure. */
export function useCluster(options?: ClusterOptions): ClusterContext {
  if (options !== undefined) checkClusterOptions('the argument of useCluster()', options);
  return clusterContext(addUse(options));
}

/** As `useCluster`, with a namespace in `t.ns`. */
export function useNamespace({ scope = 'test', labels }: NamespaceOptions = {}): TestContext {
  if (scope !== 'test' && scope !== 'suite') {
    throw new TypeError(`the scope of useNamespace() is 'test' or 'suite', not '${String(scope)}'`);
  }
  const source = { ...addUse(), labels };
  let namespace: Namespace | undefined;
  addHook(source.suite, scope === 'test' ? 'beforeEach' : 'beforeAll', 'create the namespace', async function () {
    if (scope === 'test' && source.tree.concurrent.has(this.currentTest?.parent as Mocha.Suite)) return;
    namespace = await createNamespaceFor(source);
    currentScope().defer('t.ns', () => (namespace = undefined));
  });
  return testContext(source, () => {
    if (namespace) return namespace;
    if (scope === 'suite') return notYet('ns');
    throw new Error(
      "this t.ns exists only in a test and its beforeEach and afterEach hooks. In a before hook, use useNamespace({ scope: 'suite' }); in a scenario, use the t that it is given",
    );
  });
}
