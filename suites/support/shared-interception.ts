// Intercepting the controller manager restarts its pod, and so does giving it back. So groups that directly follow each
// other share one interception, even across suites. No `describe` holds them both, so it belongs to the run's own
// scope, and mocha's root suite ends it should `--grep` leave out the group for which it was kept.
import { AsyncResource } from 'node:async_hooks';
import type { Cluster } from 'kubeproof';
import type { ClusterContext } from 'kubeproof/mocha';
import type { Interception } from 'kubeproof/races';

const TIMEOUT = 600_000;
// An interception keeps at most 100,000 requests, and one search can take half of that.
const WORN_OUT = 40_000;

const groups = new WeakSet<Mocha.Suite>();
const roots = new WeakSet<Mocha.Suite>();
let open: { cluster: Cluster; proxy: Interception } | undefined;

const rootOf = (suite: Mocha.Suite): Mocha.Suite => (suite.parent ? rootOf(suite.parent) : suite);
const isInGroup = (test?: Mocha.Test) => !!test?.parent && groups.has(test.parent);

const inRunScope = AsyncResource.bind(async (cluster: Cluster) => {
  const { intercept } = await import('kubeproof/races');
  return intercept(cluster, { component: 'kube-controller-manager' });
});

async function giveBack(context: Mocha.Context): Promise<void> {
  const proxy = open?.proxy;
  open = undefined;
  context.timeout(TIMEOUT);
  await proxy?.close();
}

/** Intercepts the controller manager for the tests of `group`, which is being defined. They get it from the result. */
export function useInterception(group: Mocha.Suite, t: ClusterContext, intercepting = inRunScope): () => Interception {
  const root = rootOf(group);
  groups.add(group);
  if (!roots.has(root)) {
    roots.add(root);
    root.beforeEach('give the controller manager back', async function () {
      if (open && !isInGroup(this.currentTest)) await giveBack(this);
    });
    root.afterAll('give the controller manager back', function () {
      return giveBack(this);
    });
  }

  group.beforeEach('intercept the controller manager', async function () {
    const { cluster } = t;
    this.timeout(TIMEOUT);
    if (open?.cluster !== cluster || open.proxy.requests().length > WORN_OUT) await giveBack(this);
    open ??= { cluster, proxy: await intercepting(cluster) };
  });
  group.afterAll('give the controller manager back', async function () {
    const tests: Mocha.Test[] = [];
    root.eachTest((test) => void tests.push(test));
    if (!isInGroup(tests[tests.findLastIndex(({ parent }) => parent === group) + 1])) await giveBack(this);
  });
  return () => open!.proxy;
}
