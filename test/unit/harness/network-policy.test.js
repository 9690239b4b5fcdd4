import { expect } from 'chai';
import { connectCluster, withTest } from 'kubeproof';
import { findUnmetNeed } from '#framework/harness/index';
import { tryPolicy } from '#framework/harness/network-policy';
import { TestRun } from '#framework/harness/run';
import { runScope } from '#framework/scope/index';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { rejectionOf } from '../../support/rejection.js';

describe('NetworkPolicies', () => {
  let cluster, options, answer;
  afterEach(() => cluster.close());
  const t = useFakeCluster();
  const policies = () => t.fake.list('NetworkPolicy');
  const trials = () =>
    t.fake.requests.filter(({ method, path }) => method === 'POST' && path.endsWith('networkpolicies'));
  const running = { phase: 'Running', podIP: '10.1.0.1', conditions: [{ type: 'Ready', status: 'True' }] };

  beforeEach(async () => {
    const spec = { group: 'networking.k8s.io', scope: 'Namespaced', versions: [{ name: 'v1' }] };
    const names = { kind: 'NetworkPolicy', plural: 'networkpolicies' };
    t.fake.put({ kind: 'CustomResourceDefinition', metadata: { name: 'policies' }, spec: { ...spec, names } });
    answer = () => (policies().length > 0 ? 'timeout' : 'open');
    t.fake.intercept = ({ path, body, response }) => {
      if (body.kind === 'Pod') body.status = running;
      return path.endsWith('/proxy/connect') && Boolean(response.end(JSON.stringify(answer())));
    };
    options = { kubeconfig: t.fake.kubeconfig, context: 'fake', fixtureImage: 'fixture' };
    cluster = await connectCluster(options);
  });

  it('are tried once for all who ask, also through another handle', async () => {
    const ask = (handle) => findUnmetNeed({ networkPolicy: true }, handle);
    const other = await connectCluster(options);
    expect(await Promise.all([ask(cluster), ask(cluster), ask(other)])).to.eql([undefined, undefined, undefined]);
    await other.close();
    expect(trials()).to.have.length(1);
  });

  it('are not taken for enforced when nothing changes, or a packet is lost', async () => {
    let calls = 0;
    answer = () => (++calls === 2 ? 'timeout' : 'open');
    expect(await tryPolicy(cluster, 300)).to.equal(false);
  });

  it('are not taken for enforced when the server has died', async () => {
    answer = () => (trials().length > 0 ? 'timeout' : 'open');
    const scope = runScope().child('a short trial');
    scope.deadline = Date.now() + 3_000;
    const error = await rejectionOf(scope.run(() => tryPolicy(cluster)).finally(() => scope.close()));
    expect(error.message).to.include('after their NetworkPolicy was deleted');
  });

  it('must be awaited in t.skipUnless', async () => {
    const run = (fn) => withTest({ title: 'policy', cluster: options, onSkip: expect.fail }, fn);
    process.env.KUBEPROOF_ARTIFACTS = t.fake.folder;
    try {
      const error = await rejectionOf(run((t) => void t.skipUnless({ networkPolicy: true }).catch(() => {})));
      expect(error.message).to.include('without awaiting').and.include('try a NetworkPolicy');
      await run((t) => t.skipUnless({ networkPolicy: true }));
    } finally {
      delete process.env.KUBEPROOF_ARTIFACTS;
      await TestRun.current().close();
    }
  });

  it("get a warning on our own image's pod network, and on no other", async () => {
    const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'deny' } };
    expect((await cluster.apply(policy)).warnings).to.eql([]);
    const metadata = { name: 'pod-network', namespace: 'kube-system' };
    t.fake.put({ kind: 'ConfigMap', metadata, data: { podSubnet: '10.244.0.0/16' } });
    expect((await cluster.apply(policy)).warnings.join()).to.include('enforces no NetworkPolicy');
  });
});
