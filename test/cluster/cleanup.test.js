import { expect } from 'chai';
import { fixtureContainer, record, waitUntil, waitUntilPodsAreReady } from 'kubeproof';
import { useNamespace } from 'kubeproof/mocha';
import { openCluster } from '#framework/cluster/index';
import { thisProcess } from '#framework/os/index';
import { currentScope } from '#framework/scope/index';
import { startScript } from '../support/node-script.js';
import { configMap, deployment, exists } from '../support/plain-objects.js';
import { rejectionOf } from '../support/rejection.js';

async function inScope(work) {
  const scope = currentScope().child('inner');
  try {
    return await scope.run(work);
  } finally {
    await scope.close();
  }
}

const withoutVersion = (object) => ({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } });
const held = (name) => configMap(name, {}, { finalizers: ['example.test/hold'] });
const RELEASE = { metadata: { finalizers: null } };

describe('clean-up', () => {
  const t = useNamespace();
  const configMaps = (name, ns = t.ns) => ns.fetch({ apiVersion: 'v1', kind: 'ConfigMap', ...(name && { name }) });
  const applyAsOwner = (body, ns = t.ns) =>
    t.cluster.client.request({
      method: 'PATCH',
      path: `/api/v1/namespaces/${ns.name}/configmaps/${body.metadata.name}`,
      query: { fieldManager: 'owner' },
      contentType: 'application/apply-patch+yaml',
      body,
    });

  it('deletes in reverse order, and leaves a namesake that somebody else made', async () => {
    const history = await record(configMaps());
    await inScope(async () => {
      await t.ns.apply([configMap('a'), configMap('b'), configMap('theirs')]);
      await t.ns.apply([configMap('c'), configMap('a', { again: 'yes' })]);
      await configMaps('theirs').delete();
      await applyAsOwner(configMap('theirs'));
    });
    const deleted = (await history.changes()).filter(({ type }) => type === 'deleted');
    expect(deleted.map(({ object }) => object.metadata.name)).to.deep.equal(['theirs', 'c', 'b', 'a']);
    expect(await configMaps('theirs').list()).to.have.length(1);
  });

  it('restores what it applied over or patched, down to who manages each field', async () => {
    await applyAsOwner(configMap('theirs', { colour: 'red', size: 'L' }));
    const before = await configMaps('theirs').get();
    await inScope(async () => {
      const ours = configMap('theirs', { colour: 'blue', added: 'x' }, { labels: { ours: 'yes' } });
      expect((await rejectionOf(t.ns.apply(ours))).message).to.match(/conflict with "owner"[^]*force: true/);
      await t.ns.apply(ours, { force: true });
      await configMaps('theirs').patch({ data: { size: null } });
      expect((await configMaps('theirs').get()).data).to.deep.equal({ colour: 'blue', added: 'x' });
    });
    expect(withoutVersion(await configMaps('theirs').get())).to.deep.equal(withoutVersion(before));
  });

  it("keeps somebody else's change, and brings back what was deleted after an apply", async () => {
    await Promise.all(['edited', 'deleted'].map((name) => applyAsOwner(configMap(name, { a: '1' }))));
    await inScope(async () => {
      await t.ns.apply([configMap('edited', { ours: '1' }), configMap('deleted', { ours: '1' })]);
      await applyAsOwner(configMap('edited', { a: '2' }));
      await configMaps('deleted').delete();
    });
    expect((await configMaps('edited').get()).data).to.deep.equal({ a: '2' });
    expect((await configMaps('deleted').get()).data).to.deep.equal({ a: '1' });
  });

  it('takes a scale back, but not a patch made by an undo', async () => {
    await t.ns.apply([
      deployment('idle', 0, { containers: [{ name: 'a', image: 'a' }], schedulerName: 'nobody' }),
      configMap('a'),
    ]);
    const idle = t.ns.fetch({ apiVersion: 'apps/v1', kind: 'Deployment', name: 'idle' });
    await inScope(async () => {
      currentScope().defer('patch', () => configMaps('a').patch({ data: { by: 'undo' } }));
      await idle.scale(1);
      await idle.scale(2);
    });
    expect((await idle.get()).spec.replicas).to.equal(0);
    expect((await configMaps('a').get()).data).to.deep.equal({ by: 'undo' });
  });

  it('lets a finalizer run before it deletes what was applied earlier', async () => {
    const applied = await t.ns.apply([configMap('operator'), held('resource')]);
    const closing = applied.close();
    await waitUntil(configMaps('resource'), ([resource]) => Boolean(resource.metadata.deletionTimestamp));
    expect(await configMaps('operator').list()).to.have.length(1);
    await configMaps('resource').patch(RELEASE);
    await closing;
    expect(await configMaps('operator').list()).to.deep.equal([]);
  });

  it('names the object and finalizer that hold a namespace', async () => {
    const ns = await t.cluster.createNamespace();
    await applyAsOwner(held('stuck'), ns);
    t.defer(() => configMaps('stuck', ns).patch(RELEASE));
    const { message } = await rejectionOf(ns.close({ timeout: 300 }));
    expect(message)
      .to.include(`Namespace ${ns.name} is still there`)
      .and.include('ConfigMap stuck is held by the finalizer example.test/hold');
  });

  it('is not held up by pods that ignore SIGTERM, whether or not their namespace goes', async () => {
    const containers = [fixtureContainer(await t.cluster.fixtureImage(), { hold: true })];
    const stubborn = deployment('stubborn', 1, { containers, terminationGracePeriodSeconds: 600 });
    const going = await t.cluster.createNamespace({ prefix: 'Stubborn pods' });
    const [applied] = await Promise.all([t.ns.apply(stubborn), going.apply(stubborn)]);
    await Promise.all([t.ns, going].map((ns) => waitUntilPodsAreReady(ns.pods())));
    await Promise.all([applied.close(), going.close()]);
    expect(await t.ns.pods().list()).to.deep.equal([]);
    expect(await exists(t.cluster, { apiVersion: 'v1', kind: 'Namespace', metadata: { name: going.name } })).to.equal(
      false,
    );
  });

  it("finds a dead run's namespace by its mark alone, unless the mark is of a newer version", async () => {
    const markedBy = async (version) => {
      const owner = JSON.stringify({ version, ...thisProcess(), started: 'an earlier process' });
      const metadata = {
        generateName: 'orphan-',
        labels: { 'kubeproof.test/run': 'dead' },
        annotations: { 'kubeproof.test/owner': owner },
      };
      const created = await t.cluster.client.request({
        method: 'POST',
        path: '/api/v1/namespaces',
        body: { metadata },
      });
      const namespace = t.cluster.fetch({ apiVersion: 'v1', kind: 'Namespace', name: created.metadata.name });
      t.defer(() => namespace.delete());
      return namespace;
    };
    const namespaces = [await markedBy(1), await markedBy(2)];
    await (
      await openCluster({ name: 'again', kubeconfigPath: t.cluster.kubeconfigPath, provider: t.cluster.provider })
    ).close();
    const phases = await Promise.all(namespaces.map(async (namespace) => (await namespace.get()).status.phase));
    expect(phases).to.deep.equal(['Terminating', 'Active']);
  });

  const OPENING = `
    import { startCluster } from 'kubeproof';
    import { collectKept } from '#framework/cluster/index';
    import { runScope } from '#framework/scope/index';
    const cluster = await startCluster();`;
  const IN_PLACE = [true, true, 'changed'];
  const UNDONE = [false, false, 'original'];

  async function run(code = '') {
    const { code: status, output } = await startScript(OPENING + code).ended;
    expect(status, output).to.equal(0);
  }

  // It makes a namespace and a cluster-wide object, and changes a ConfigMap that is not its own.
  async function startRun(role, ending) {
    const name = `${t.ns.name}-${role}`;
    const clusterRole = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name } };
    await applyAsOwner(configMap(role, { state: 'original' }));
    const script = startScript(`${OPENING}
      await cluster.createNamespace({ labels: { made: '${name}' } });
      await cluster.apply(${JSON.stringify(clusterRole)});
      await cluster.namespace('${t.ns.name}').apply(${JSON.stringify(configMap(role, { state: 'changed' }))}, { force: true });
      console.log('made');
      ${ending}`);
    t.defer(() => script.child.kill('SIGKILL'));
    await script.printed('made');
    const state = async () => {
      const [namespace] = await t.cluster
        .fetch({ apiVersion: 'v1', kind: 'Namespace', selector: { made: name } })
        .list();
      return [
        namespace?.status.phase === 'Active',
        await exists(t.cluster, clusterRole),
        (await configMaps(role).get()).data.state,
      ];
    };
    return { ...script, state };
  }

  it("collects what a killed run left at once, what was kept at the next test run, and never a live run's", async () => {
    const stay = 'setTimeout(() => {}, 60_000);';
    const leaveKept = `process.stdin.on('end', () => (runScope().kept = true)).resume();`;
    const [killed, live, kept] = await Promise.all([
      startRun('killed', stay),
      startRun('live', stay),
      startRun('kept', leaveKept),
    ]);
    killed.child.kill('SIGKILL');
    kept.child.stdin.end();
    await Promise.all([killed.ended, kept.ended]);

    await run();
    expect([await killed.state(), await live.state(), await kept.state()]).to.deep.equal([UNDONE, IN_PLACE, IN_PLACE]);
    await run('await collectKept(cluster);');
    expect([await live.state(), await kept.state()]).to.deep.equal([IN_PLACE, UNDONE]);

    live.child.kill('SIGINT');
    expect(await live.ended).to.include({ code: 130 });
    expect(await live.state()).to.deep.equal(UNDONE);
  });
});
