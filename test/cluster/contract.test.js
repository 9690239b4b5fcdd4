// The part of the adapters' contract that needs a real cluster. The rest is in test/unit/harness/contract.test.js.
import { expect } from 'chai';
import { startCluster, waitUntilDeleted } from 'kubeproof';
import { projectFor, RUNNERS, runWith } from '../support/runners.js';

const SETUP = `note('namespace ' + (await cluster.createNamespace({ prefix: 'system' })).name);`;

const STUCK = `check('has a stuck pod', { timeout: 8000 }, async (t) => {
  note('namespace ' + t.ns.name);
  const spec = { schedulingGates: [{ name: 'kubeproof.test/held' }], containers: [{ name: 'main', image: 'none' }] };
  await t.ns.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'stuck' }, spec });
  await kubeproof.waitUntilPodsAreReady(t.ns.pods());
});`;

const PATCH = `
  const node = (t) => t.cluster.fetch({ apiVersion: 'v1', kind: 'Node', name: t.cluster.nodeNames[0] });
  const label = 'kubeproof.test/contract-' + process.pid;
  check('patches', (t) => node(t).patch({ metadata: { labels: { [label]: 'on' } } }));
  check('comes next', async (t) => assert.equal((await node(t).get()).metadata.labels[label], undefined));`;

describe('the contract on kind', function () {
  this.timeout(180_000);
  const runs = {};
  let cluster;

  // The runs spend most of their time waiting, so they all start at once.
  before(async () => {
    cluster = await startCluster();
    const start = async ([name, runner]) =>
      (runs[name] = await runWith(runner, projectFor(runner, [STUCK, PATCH], SETUP)));
    await Promise.all(Object.entries(RUNNERS).map(start));
  });

  for (const name of Object.keys(RUNNERS)) {
    it(`holds under ${name}: a stuck pod is named, a patch is undone, and one setup comes and goes`, async () => {
      const run = runs[name];
      expect(run.messageOf('has a stuck pod')).to.match(/stuck[^]*(SchedulingGated|scheduling gate)[^]*trace: /);
      for (const title of ['patches', 'comes next']) expect(run.messageOf(title)).to.include('is passed');
      expect(run.noted('namespace')).to.have.length(2);
      for (const namespace of run.noted('namespace'))
        await waitUntilDeleted(cluster.fetch({ apiVersion: 'v1', kind: 'Namespace', name: namespace }));
    });
  }
});
