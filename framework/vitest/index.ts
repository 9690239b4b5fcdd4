import * as v from 'valibot';
import type { TestAPI } from 'vitest';
import type { Cluster, Namespace } from '../cluster/index.js';
import {
  type Adapter,
  type ClusterContext,
  createNamespaceFor,
  declareCluster,
  testOptions,
} from '../harness/index.js';
import {
  declareNamespace,
  type NamespaceOptions,
  type Needs,
  testContext,
  type TestContext,
} from '../harness/index.js';
import type { ClusterOptions } from '../launch/index.js';
import { checkArguments, is, isRecord, optionsOf } from '../text/index.js';
import { collector, createTest, type Test } from './internals.js';
import { enlistFile, type Options, runningOf, suiteOf, wrapFixture, wrapTest } from './lifecycle.js';

export { type Annotations, type ClusterContext, isSlowRun, type NamespaceOptions } from '../harness/index.js';
export type { Needs, Sandbox, TestContext } from '../harness/index.js';
export type { ClusterOptions, KubeproofConfig } from '../launch/index.js';

declare module 'vitest' {
  interface TestOptions {
    /** With kubeproof's `test`: it is skipped, with the reason, on a cluster that does not meet them. */
    needs?: Needs;
    /** With kubeproof's `test`: it runs only with `KUBEPROOF_SLOW=1`. */
    slow?: boolean;
    /** With kubeproof's `test`: it waits until it has the cluster to itself, as one that injects a fault must. */
    disruptive?: boolean;
  }
}

/** What a test can take from its first argument, beside vitest's own. */
export interface Fixtures {
  /** That of the nearest `useCluster`, or else the command line's or the config file's. */
  cluster: Cluster;
  /** That of the nearest `useNamespace`, or else a fresh one. */
  ns: Namespace;
  /** Both of those, with `defer`, `step`, `skipUnless` and the rest. */
  t: TestContext;
}

const adapter: Adapter = {
  suiteBeingDefined() {
    enlistFile();
    return suiteOf(collector().suite);
  },
  addHook: (type, _title, fn) => collector().on(type, async () => void (await fn())),
};

const VITESTS_OPTIONS = 'timeout retry repeats concurrent sequential skip only todo fails tags meta'.split(' ');
const optionsSchema = optionsOf({
  ...Object.fromEntries(VITESTS_OPTIONS.map((name) => [name, v.unknown()])),
  ...testOptions,
  disruptive: is.flag,
});

function readOptions(args: unknown[]): Options {
  const options = args.slice(1).find(isRecord);
  checkArguments('test', [args[0], options], { name: v.unknown(), options: optionsSchema });
  // A describe hands its options down.
  const { needs, slow, disruptive } = { ...collector().options, ...options } as Options;
  checkArguments('describe', [{ needs, slow, disruptive }], { options: optionsSchema });
  return { needs, slow, disruptive };
}

function sourceOf(task: Test, cluster: Cluster) {
  const { title, uses } = suiteOf(task.suite);
  return { prefix: title[0], labels: uses.at(-1)?.labels, cluster: () => cluster };
}

enlistFile();

/** Vitest's `test`, with the fixtures `ns`, `cluster` and `t`, a deadline for waits, clean-up and evidence on failure. */
export const test: TestAPI<Fixtures> = createTest({ readOptions, wrapTest, wrapFixture }).extend<Fixtures>({
  cluster: async ({ task }, use) => use((await runningOf(task)).cluster),
  ns: async ({ task, cluster }, use) => {
    const declared = suiteOf(task.suite).uses.findLast((one) => one.namespace && one.opened === cluster);
    await use(declared?.namespace?.() ?? (await createNamespaceFor(sourceOf(task, cluster))));
  },
  t: ({ task, cluster, ns }, use) => use(testContext(sourceOf(task, cluster), () => ns)),
});

/** The same as `test`. */
export const it: TestAPI<Fixtures> = test;

/** Chooses the cluster of this `describe` or file, and gives its hooks a `t`. */
export function useCluster(options?: ClusterOptions): ClusterContext;
export function useCluster(): ClusterContext {
  return declareCluster(adapter, arguments);
}

/** As `useCluster`, with a namespace for each test or for all of them. It is also their fixture `ns`. */
export function useNamespace(options?: NamespaceOptions): TestContext;
export function useNamespace(): TestContext {
  return declareNamespace(adapter, arguments);
}
