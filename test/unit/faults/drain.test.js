import { expect } from 'chai';
import { connectCluster } from 'kubeproof';
import { cordonNode, drainNode } from 'kubeproof/faults';
import { Refusal, useFakeCluster } from '../../support/fake-cluster.js';
import { startScript } from '../../support/node-script.js';
import { rejectionOf } from '../../support/rejection.js';

const ready = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const ownedBy = (kind, uid = kind) => ({
  ownerReferences: [{ apiVersion: 'apps/v1', kind, name: 'owner', uid, controller: true }],
});

describe('cordoning and draining a node', () => {
  afterEach(() => cluster.close());
  const t = useFakeCluster();
  const connect = () => connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context });
  let cluster, refuse;

  const pod = (name, metadata, { nodeName = 'node', status = ready } = {}) =>
    t.fake.put({ kind: 'Pod', metadata: { name, namespace: 'default', ...metadata }, spec: { nodeName }, status });
  const podNames = () => t.fake.list('Pod').map(({ metadata }) => metadata.name);
  const isCordoned = () => t.fake.get('Node', 'node').spec?.unschedulable === true;
  const setSpec = (spec) => t.fake.put({ ...t.fake.get('Node', 'node'), spec });
  function budgetRefusal() {
    const refusal = new Refusal(429, 'TooManyRequests', 'Cannot evict pod');
    const causes = [{ reason: 'DisruptionBudget', message: 'The disruption budget quorum needs 2 healthy pods' }];
    return Object.assign(refusal, { status: { ...refusal.status, details: { causes } } });
  }

  beforeEach(async () => {
    refuse = () => undefined;
    t.fake.intercept = ({ path, body, response }) => {
      if (!path.endsWith('/eviction')) return false;
      const refusal = refuse();
      if (refusal) throw refusal;
      t.fake.remove('Pod', body.metadata.name, body.metadata.namespace);
      return Boolean(response.end('{}'));
    };
    cluster = await connect();
  });

  it("lifts its own cordon with that cordon's taint, and nobody else's", async () => {
    const fault = await cordonNode(cluster, 'node');
    expect(isCordoned()).to.equal(true);
    const taints = ['node.kubernetes.io/unschedulable', 'other'].map((key) => ({ key, effect: 'NoSchedule' }));
    setSpec({ unschedulable: true, taints });
    await (await drainNode(cluster, 'node')).close();
    expect(isCordoned()).to.equal(true);
    await fault.close();
    expect(t.fake.get('Node', 'node').spec).to.eql({ taints: taints.slice(1) });
  });

  it('names the nodes that there are, and accepts that the node has gone meanwhile', async () => {
    expect((await rejectionOf(drainNode(cluster, 'nod'))).message).to.match(/has no node "nod"\s+fix: use node/);
    const fault = await cordonNode(cluster, 'node');
    t.fake.remove('Node', 'node');
    await fault.close();
  });

  it('evicts what has to go, and nothing else', async () => {
    const ns = await cluster.createNamespace();
    pod('replica', ownedBy('ReplicaSet'));
    pod('our-own', { namespace: ns.name });
    pod('daemon', ownedBy('DaemonSet'));
    pod('mirror', { annotations: { 'kubernetes.io/config.mirror': 'hash' } });
    pod('finished', {}, { status: { phase: 'Succeeded' } });
    pod('probe', { labels: { 'kubeproof.test/role': 'probe' } });
    pod('elsewhere', {}, { nodeName: 'other' });
    await (await drainNode(cluster, 'node')).close();
    expect(podNames()).to.eql(['daemon', 'mirror', 'finished', 'probe', 'elsewhere']);
  });

  it("changes nothing if another's pod would be lost, unless it is forced or narrowed", async () => {
    pod('precious');
    pod('web', { labels: { app: 'web' }, ...ownedBy('ReplicaSet') });
    t.fake.requests.length = 0;
    expect((await rejectionOf(drainNode(cluster, 'node'))).message).to.include('would replace default/precious');
    expect(t.fake.requests.filter(({ method }) => method !== 'GET')).to.eql([]);
    await (await drainNode(cluster, 'node', { pods: cluster.pods('default', 'app=web') })).close();
    expect(podNames()).to.eql(['precious']);
    await (await drainNode(cluster, 'node', { force: true })).close();
    expect(podNames()).to.eql([]);
  });

  it('refuses pods that match nothing, but not pods that are all on other nodes', async () => {
    pod('web', { labels: { app: 'web' } }, { nodeName: 'other' });
    const drain = (selector) => drainNode(cluster, 'node', { pods: cluster.pods('default', selector) });
    expect((await rejectionOf(drain('app=wbe'))).message).to.match(/nothing matches pods.*app=wbe/);
    expect(isCordoned()).to.equal(false);
    await (await drain('app=web')).close();
  });

  it('waits for a budget, names it if it never gives way, and then uncordons', async () => {
    pod('db', ownedBy('StatefulSet'));
    refuse = budgetRefusal;
    const { message } = await rejectionOf(drainNode(cluster, 'node', { timeout: 800 }));
    expect(message).to.include('pod default/db: The disruption budget quorum needs 2 healthy pods');
    expect([isCordoned(), podNames()]).to.eql([false, ['db']]);

    const refusals = [budgetRefusal()];
    refuse = () => refusals.pop();
    await (await drainNode(cluster, 'node')).close();
    expect(podNames()).to.eql([]);
  });

  it('gives up at once on any other refusal, and says what holds a pod that does not go', async () => {
    pod('db', { ...ownedBy('StatefulSet'), finalizers: ['shop.test/backup'] });
    refuse = () => new Refusal(500, '', 'This pod has more than one PodDisruptionBudget');
    expect((await rejectionOf(drainNode(cluster, 'node'))).message).to.include('default/db: This pod has more than');
    refuse = () => undefined;
    const { message } = await rejectionOf(drainNode(cluster, 'node', { timeout: 800 }));
    expect(message).to.include('the finalizer shop.test/backup holds it');
  });

  it("ends only once others' evicted pods have ready replacements", async () => {
    const owner = t.fake.put({ kind: 'ReplicaSet', metadata: { name: 'owner', namespace: 'default' } });
    const dns = ownedBy('ReplicaSet', owner.metadata.uid);
    pod('dns', dns);
    const fault = await drainNode(cluster, 'node');
    const order = [];
    t.fake.intercept = ({ path, query }) => {
      if (!query.watch || !path.endsWith('/default/pods')) return;
      order.push('replaced');
      pod('new-dns', dns);
    };
    await fault.close();
    expect([...order, 'closed']).to.eql(['replaced', 'closed']);
  });

  for (const fault of ['cordonNode', 'drainNode']) {
    it(`undoes ${fault} after a kill`, async () => {
      const other = startScript(
        `import { connectCluster } from 'kubeproof';
        import { ${fault} } from 'kubeproof/faults';
        await ${fault}(await connectCluster(${JSON.stringify({ kubeconfig: t.fake.kubeconfig, context: 'fake' })}), 'node');
        process.kill(process.pid, 'SIGKILL');`,
        t.fake.env,
      );
      const { signal, output } = await other.ended;
      expect([signal, isCordoned()], output).to.eql(['SIGKILL', true]);
      await (await connect()).close();
      expect(isCordoned()).to.equal(false);
    });
  }
});
