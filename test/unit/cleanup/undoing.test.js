import { existsSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { connectCluster, waitUntil } from 'kubeproof';
import { removeDaemonSet } from 'kubeproof/faults';
import { readChanges, readFaults } from '#framework/cleanup/undo-log';
import { abandonCluster, collectKept } from '#framework/cluster/index';
import { currentScope } from '#framework/scope/index';
import { Refusal, useFakeCluster } from '../../support/fake-cluster.js';
import { startScript } from '../../support/node-script.js';
import { configMap } from '../../support/plain-objects.js';
import { rejectionOf } from '../../support/rejection.js';

const THEIRS = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'theirs' };
const NODE = { apiVersion: 'v1', kind: 'Node', name: 'node' };
const ORDERS = ['ABC', 'ACB', 'BAC', 'BCA', 'CAB', 'CBA'];

describe('clean-up on a fake cluster', () => {
  const t = useFakeCluster();
  let cluster;
  const connect = () => connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context });
  const theirs = () => t.fake.get('ConfigMap', 'theirs', 'default');
  const patch = (data) => cluster.fetch(THEIRS).patch({ data });
  const apply = (data) => cluster.apply(configMap('theirs', data));

  /** Resolves with the scope, still open. */
  async function inTest(work) {
    const scope = currentScope().child('a test');
    await scope.run(work);
    return scope;
  }

  async function inAnotherProcess(body) {
    const other = startScript(
      `import { startCluster } from 'kubeproof';
       import * as faults from 'kubeproof/faults';
       const cluster = await startCluster();
       ${body};
       console.log('done');
       process.stdin.resume();`,
      t.fake.env,
    );
    await other.printed('done');
    return other;
  }

  beforeEach(async () => {
    t.fake.put(configMap('theirs', { level: 'info' }, { namespace: 'default' }));
    cluster = await connect();
  });

  it("takes back a patch to a Node that went through the handle of the test's namespace", async () => {
    const test = await inTest(async () => {
      const ns = await cluster.createNamespace();
      await ns.fetch(NODE).patch({ metadata: { labels: { left: 'behind' } } });
    });
    await test.close();
    expect(t.fake.get('Node', 'node').metadata).not.to.have.property('labels');
    await cluster.close();
  });

  for (const order of ORDERS) {
    it(`shows the last change in force while a patch, an apply and a patch end in the order ${order}`, async () => {
      const open = new Map();
      for (const [level, change] of Object.entries({ A: patch, B: apply, C: patch }))
        open.set(level, await inTest(() => change({ level })));
      for (const level of order) {
        await open.get(level).close();
        open.delete(level);
        expect(theirs().data).to.deep.equal({ level: [...open.keys()].at(-1) ?? 'info' });
      }
      expect(readChanges(cluster.stateDir)).to.deep.equal([]);
    });
  }

  it('keeps a value that two tests set until both have ended', async () => {
    const [first, second] = await Promise.all([1, 2].map(() => inTest(() => patch({ level: 'debug' }))));
    await first.close();
    expect(theirs().data.level).to.equal('debug');
    await second.close();
    expect(theirs().data.level).to.equal('info');
  });

  it("gives the fields back to the owner's manager, whichever test ends last", async () => {
    const managedBy = (manager) => ({ metadata: { managedFields: [{ manager, operation: 'Apply' }] } });
    t.fake.put(configMap('theirs', {}, { namespace: 'default', ...managedBy('owner').metadata }));
    const change = (level) => inTest(() => cluster.fetch(THEIRS).patch({ data: { level }, ...managedBy('kubeproof') }));
    for (const test of [await change('A'), await change('B')]) await test.close();
    expect(theirs().metadata.managedFields).to.deep.equal(managedBy('owner').metadata.managedFields);
  });

  for (const [ending, end] of Object.entries({
    ends: ({ child }) => child.stdin.end(),
    'is killed': ({ child }) => child.kill('SIGKILL'),
  })) {
    it(`restores a field that another process changed later, when that one ${ending} last`, async () => {
      const mine = await inTest(() => patch({ level: 'debug', mine: 'yes' }));
      const other = await inAnotherProcess(
        `await cluster.fetch(${JSON.stringify(THEIRS)}).patch({ data: { level: 'trace' } })`,
      );
      await mine.close();
      const meanwhile = theirs().data;
      end(other);
      await other.ended;
      await (await connect()).close();
      expect([meanwhile, theirs().data]).to.deep.equal([{ level: 'trace' }, { level: 'info' }]);
    });
  }

  it("undoes a killed run's faults on connectCluster()", async () => {
    const other = await inAnotherProcess("await faults.taintNode(cluster, 'node', { key: 'a', effect: 'NoSchedule' })");
    other.child.kill('SIGKILL');
    await other.ended;
    expect(t.fake.get('Node', 'node').spec.taints).to.have.length(1);
    await (await connect()).close();
    expect([t.fake.get('Node', 'node').spec.taints, readFaults(cluster.stateDir)]).to.deep.equal([[], []]);
  });

  it('takes back a patch to an object that a later undo has made again', async () => {
    const query = { apiVersion: 'apps/v1', kind: 'DaemonSet', namespace: 'default', name: 'agent' };
    t.fake.put({ kind: 'DaemonSet', metadata: { name: 'agent', namespace: 'default' }, spec: { minReadySeconds: 1 } });
    const test = await inTest(async () => {
      await cluster.fetch(query).patch({ spec: { minReadySeconds: 2 } });
      await removeDaemonSet(cluster.fetch(query));
      await patch({ level: 'debug' });
      await apply({ added: 'yes' });
      await cluster.fetch(THEIRS).delete();
    });
    await test.close();
    expect(t.fake.get('DaemonSet', 'agent', 'default').spec).to.deep.equal({ minReadySeconds: 1 });
    expect(theirs().data).to.deep.equal({ level: 'info' });
  });

  it('undoes with each handle only the patches that went through it', async () => {
    const { namespace, ...query } = THEIRS;
    const handles = [cluster.namespace(namespace), cluster.namespace(namespace)];
    for (const [index, handle] of handles.entries()) await handle.fetch(query).patch({ data: { [index]: 'yes' } });
    await handles[0].close();
    expect(theirs().data).to.deep.equal({ level: 'info', 1: 'yes' });
    await handles[1].close();
  });

  it('leaves a namesake that somebody else made', async () => {
    const applied = await cluster.apply(configMap('ours'));
    t.fake.remove('ConfigMap', 'ours', 'default');
    const namesake = t.fake.put(configMap('ours', {}, { namespace: 'default' }));
    await applied.close();
    expect(t.fake.get('ConfigMap', 'ours', 'default')).to.equal(namesake);
  });

  it('lets a finalizer run before it deletes what was applied earlier', async () => {
    const held = configMap('resource', {}, { finalizers: ['example.test/hold'] });
    const closing = (await cluster.apply([configMap('operator'), held])).close();
    const resource = cluster.fetch({ ...THEIRS, name: 'resource' });
    await waitUntil(resource, ([{ metadata }]) => metadata.deletionTimestamp !== undefined);
    const names = () => t.fake.list('ConfigMap').map(({ metadata }) => metadata.name);
    expect(names()).to.have.members(['theirs', 'operator', 'resource']);
    await resource.patch({ metadata: { finalizers: null } });
    await closing;
    expect(names()).to.deep.equal(['theirs']);
  });

  it('keeps a change under --keep, and later restores the value from before an overlapping one', async () => {
    const mine = await inTest(() => patch({ level: 'debug' }));
    const other = await inAnotherProcess(`
      await cluster.fetch(${JSON.stringify(THEIRS)}).patch({ data: { level: 'trace' } });
      (await import('#framework/scope/index')).runScope().kept = true`);
    await mine.close();
    other.child.stdin.end();
    await other.ended;
    const next = await connect();
    expect(theirs().data.level).to.equal('trace');
    await collectKept(next);
    expect(theirs().data.level).to.equal('info');
    await next.close();
  });

  it('owes nothing for a change that was refused', async () => {
    t.fake.intercept = ({ method }) => method === 'PATCH' && Promise.reject(new Refusal(422, 'Invalid'));
    const test = await inTest(() => Promise.all([patch, apply].map((change) => rejectionOf(change({ level: 'A' })))));
    expect(readChanges(cluster.stateDir)).to.deep.equal([]);
    await test.close();
  });

  it('leaves the undos of a dead cluster in the log, without a request', async () => {
    const test = await inTest(() => Promise.all([cluster.createNamespace(), patch({ level: 'debug' })]));
    abandonCluster(cluster);
    t.fake.requests.length = 0;
    await test.close();
    await cluster.close();
    expect([t.fake.requests.length, readChanges(cluster.stateDir).length]).to.deep.equal([0, 2]);
  });

  it('removes a draft that a killed run left, but not one that is being written', async () => {
    await (await inTest(() => patch({ level: 'debug' }))).close();
    const drafts = ['old', 'new'].map((name) => join(cluster.stateDir, 'undo', `${name}.tmp`));
    for (const draft of drafts) writeFileSync(draft, '{');
    utimesSync(drafts[0], 0, 0);
    await (await connect()).close();
    expect(drafts.map(existsSync)).to.deep.equal([false, true]);
  });
});
