import { expect } from 'chai';
import { connectCluster } from 'kubeproof';
import { FakeCluster, useFakeCluster } from '../../support/fake-cluster.js';
import { rejectionOf } from '../../support/rejection.js';

const namespace = 'default';
const labels = { app: 'web' };
const templateOf = (image) => ({ metadata: { labels }, spec: { containers: [{ name: 'main', image }] } });
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [{ apiVersion, kind, name, uid, controller: true }];
const main = (state, more) => [{ name: 'main', restartCount: 0, state, ...more }];
const STATES = {
  ready: {
    phase: 'Running',
    conditions: [{ type: 'Ready', status: 'True' }],
    containerStatuses: main({ running: {} }),
  },
  unready: { phase: 'Running', containerStatuses: main({ running: {} }) },
  pending: { phase: 'Pending' },
  noImage: { phase: 'Pending', containerStatuses: main({ waiting: { reason: 'ErrImageNeverPull' } }) },
  crashing: {
    phase: 'Running',
    containerStatuses: main(
      { waiting: { reason: 'CrashLoopBackOff' } },
      { lastState: { terminated: { exitCode: 1 } } },
    ),
  },
  succeeded: { phase: 'Succeeded', containerStatuses: main({ terminated: { exitCode: 0 } }) },
  failed: { phase: 'Failed', containerStatuses: main({ terminated: { exitCode: 1 } }) },
};

describe('aiming at a workload or a Fetch', () => {
  afterEach(() => cluster.close());
  const t = useFakeCluster();
  let cluster, ns;

  const put = (kind, name, fields, owner) =>
    t.fake.put({
      kind,
      ...fields,
      metadata: { name, namespace, ...fields.metadata, ownerReferences: owner && ownedBy(owner) },
    });
  const pod = (name, state, owner, metadata) =>
    put('Pod', name, { metadata: { labels, ...metadata }, spec: templateOf('new').spec, status: STATES[state] }, owner);
  const workload = (kind, name, spec, owner, status) =>
    put(
      kind,
      name,
      { spec: { template: templateOf('new'), ...spec }, status: { observedGeneration: 1, ...status } },
      owner,
    );
  function rollout(spec) {
    const web = workload('Deployment', 'web', spec);
    return [
      workload('ReplicaSet', 'old', { template: templateOf('old') }, web),
      workload('ReplicaSet', 'new', {}, web),
    ];
  }
  const reached = (source, options) => ns.callPod(source, 80, '/', options);
  const whyNot = async (work) => (await rejectionOf(work)).message;

  beforeEach(async () => {
    t.fake.intercept = ({ path, response }) => {
      const [, name] = /\/pods\/([^/]+)\/(log|proxy)/.exec(path) ?? [];
      return Boolean(name && response.end(decodeURIComponent(name)));
    };
    cluster = await connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context });
    ns = cluster.namespace(namespace);
  });

  it('takes a ready pod of the present revision that is not terminating, by any of its names', async () => {
    const [old, current] = rollout();
    pod('a-old', 'ready', old);
    pod('b-unready', 'unready', current);
    pod('c-going', 'ready', current, { finalizers: ['hold'] });
    t.fake.remove('Pod', 'c-going', namespace);
    pod('d-right', 'ready', current);
    pod('e-younger', 'ready', current);
    const names = ['deployment/web', 'deploy/web', 'Deployment/web', 'deployments.apps/web', 'deployments.v1.apps/web'];
    const web = ns.get('Deployment', 'web');
    for (const source of [...names, 'rs/new', web, await web.get(), cluster.get('Deployment', 'web'), ns.pods(labels)])
      expect([await reached(source), await ns.logs(source)], String(source)).to.eql(['d-right:80', 'd-right']);
    expect(await reached('replicaset/old')).to.equal('a-old:80');
    expect(await reached(ns.get('Pod', 'b-unready'))).to.equal('b-unready:80');
  });

  it("never takes another workload's pod with the same labels", async () => {
    rollout();
    pod('stranger', 'ready');
    expect(await whyNot(reached('deploy/web', { timeout: 800 }))).to.match(/found +no pods/);
  });

  it('waits for the new revision, and says what it passed over', async () => {
    const [old, current] = rollout();
    pod('before', 'ready', old);
    pod('after', 'pending', current);
    expect(await whyNot(reached('deploy/web', { timeout: 800 })))
      .to.include('deployment web in default did not offer a pod in 800 ms')
      .and.match(/Pod before {2}Ready\s+it is of a superseded revision/);
    const reaching = reached('deploy/web');
    pod('after', 'ready', current);
    expect(await reaching).to.equal('after:80');
  });

  it('waits for the pod of a Fetch by name to run, whatever its revision and readiness', async () => {
    const [old] = rollout();
    pod('named', 'pending', old);
    const reaching = reached(ns.get('Pod', 'named'));
    expect(await whyNot(reached(ns.get('Pod', 'misnamed')))).to.include('it does not exist');
    expect(t.fake.requests.filter(({ path }) => path.includes('/proxy/'))).to.eql([]);
    pod('named', 'unready', old);
    expect(await reaching).to.equal('named:80');
  });

  it('takes an old pod that is meant to stay', async () => {
    const set = workload('StatefulSet', 'db', { updateStrategy: { type: 'OnDelete' } }, null, { updateRevision: '2' });
    pod('db-0', 'ready', set, { labels: { 'controller-revision-hash': '1' } });
    expect(await reached('sts/db')).to.equal('db-0:80');
  });

  it("gives a Service's port to the pod's", async () => {
    put('Service', 'web', { spec: { selector: labels, ports: [{ port: 80, targetPort: 8080, protocol: 'TCP' }] } });
    pod('backend', 'ready');
    expect([await reached('svc/web'), await ns.logs('service/web')]).to.eql(['backend:8080', 'backend']);
  });

  it('gives up at once where no pod can come', async () => {
    pod('stuck', 'noImage', rollout()[1]);
    workload('StatefulSet', 'idle', { replicas: 0 });
    const done = workload('Job', 'done', {}, null, { conditions: [{ type: 'Complete', status: 'True' }] });
    pod('worked', 'succeeded', done);
    put('Service', 'manual', { spec: {} });
    for (const [source, why] of [
      ['deploy/web', /image "new" is not on the node/],
      ['deploy/wbe', /it does not exist[^]*near misses:\s+web/],
      ['sts/idle', /it wants no pods/],
      ['job/done', /it is complete/],
      ['svc/manual', /it has no selector/],
    ])
      expect(await whyNot(ns.exec(source, ['true'])))
        .to.include('cannot offer a pod')
        .and.match(why);
  });

  it('does not give up while another pod may still do', async () => {
    const [, current] = rollout();
    pod('stuck', 'noImage', current);
    pod('slow', 'unready', current);
    expect(await whyNot(reached('deploy/web', { timeout: 800 }))).to.include('did not offer a pod');
  });

  it("reads the log of a pod that crashes, and of a Job's pod that succeeded", async () => {
    const [, current] = rollout();
    pod('a-evicted', 'failed', current);
    pod('b-pending', 'pending', current);
    pod('c-crashing', 'crashing', current);
    const job = workload('Job', 'migrate');
    pod('first-try', 'failed', job);
    pod('second-try', 'succeeded', job);
    expect([await ns.logs('deploy/web'), await ns.logs('job/migrate')]).to.eql(['c-crashing', 'second-try']);
    for await (const line of ns.followLogs('job/migrate')) expect(line).to.equal('second-try');
  });

  it('waits for a line in any current pod, even one that comes later', async () => {
    const [old, current] = rollout();
    pod('old-replica', 'ready', old);
    pod('first', 'ready', current);
    expect(await whyNot(ns.waitForLog('deploy/web', 'replica', { timeout: 800 }))).to.match(/its last lines:\s+first/);
    const waiting = ns.waitForLog('deploy/web', 'replica');
    await ns.logs('deploy/web');
    pod('late-replica', 'unready', current);
    expect(await waiting).to.equal('late-replica');
  });

  it('stops waiting for a line once the Job has ended without it', async () => {
    pod(
      'worked',
      'succeeded',
      workload('Job', 'done', {}, null, { conditions: [{ type: 'Complete', status: 'True' }] }),
    );
    expect(await ns.waitForLog('job/done', 'work')).to.equal('worked');
    expect(await whyNot(ns.waitForLog('job/done', 'other'))).to.match(/cannot log other[^]*its last lines:\s+worked/);
    expect(await whyNot(ns.waitForLog('job/done', 'work', { container: 'mian' }))).to.include('mian is not valid');
  });

  it('keeps a fixture on the pod that it chose first', async () => {
    const [, current] = rollout();
    for (const name of ['one', 'two']) pod(name, 'ready', current);
    const fixture = ns.fixture('deploy/web');
    await fixture.setReady(false);
    pod('one', 'unready', current);
    await fixture.setReady(true);
    const orders = t.fake.requests.filter(({ path }) => path.includes('/proxy/'));
    expect(orders.map(({ path }) => /pods\/(\w+)/.exec(path)[1])).to.eql(['one', 'one']);
  });

  it('refuses what leads to no pod of this namespace, before any request', async () => {
    const other = await FakeCluster.start();
    const elsewhere = await connectCluster({ kubeconfig: other.kubeconfig, context: other.context });
    t.fake.requests.length = 0;
    try {
      for (const [source, problem] of [
        ['configmap/web', '"configmap/web" does not lead to a pod'],
        ['deployment/', 'does not lead to a pod'],
        ['services.serving.knative.dev/web', 'does not lead to a pod'],
        [
          { apiVersion: 'serving.knative.dev/v1', kind: 'Service', metadata: { name: 'web' } },
          'does not lead to a pod',
        ],
        [ns.all('Secret'), 'a Secret does not lead to a pod'],
        [cluster.pods('kube-system'), "use cluster.namespace('kube-system')"],
        [elsewhere.pods(namespace), 'of another cluster'],
        [[], 'or a Fetch'],
      ])
        expect(await rejectionOf(ns.logs(source)))
          .to.include({ name: 'SetupError' })
          .and.have.property('message')
          .that.includes(problem);
      expect(t.fake.requests).to.eql([]);
    } finally {
      await elsewhere.close();
      other.close();
    }
  });
});
