import { expect } from 'chai';
import { connectCluster } from 'kubeproof';
import { Gaps } from '#framework/report/evidence/limits';
import { relevantLines, systemLogs } from '#framework/report/evidence/system-logs';
import { useFakeCluster } from '../../support/fake-cluster.js';

describe("a cluster's system logs", () => {
  const t = useFakeCluster();

  function putPod(namespace, name, labels, endedAt) {
    const lastState = endedAt && { terminated: { finishedAt: new Date(endedAt).toISOString() } };
    t.fake.put({
      kind: 'Pod',
      metadata: { name, namespace, labels },
      spec: { nodeName: 'node', containers: [{ name }] },
      status: { containerStatuses: [{ containerID: 'c', lastState }] },
    });
  }

  async function collect(journalOf) {
    t.fake.intercept = ({ path, query, response }) =>
      path.endsWith('/log') && Boolean(response.end(query.previous === 'true' ? 'before\n' : 'now\n'));
    const cluster = await connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context });
    const provider = { nodes: async () => [{ name: 'node' }], exec: async (_, argv) => journalOf(argv.join(' ')) };
    const gaps = new Gaps();
    const logs = await systemLogs({ client: cluster.client, provider }, Date.now(), gaps);
    await cluster.close();
    return [Object.fromEntries(logs.map(({ component, text }) => [component, text.trim()])), gaps.list()];
  }

  it("hold an official image's add-ons and containerd, and what came before a restart during the test", async () => {
    putPod('kube-system', 'kindnet-cni', { 'k8s-app': 'kindnet' }, Date.now());
    putPod('kube-system', 'coredns', { 'k8s-app': 'kube-dns' }, Date.now() - 3_600_000);
    putPod('local-path-storage', 'local-path-provisioner', { app: 'local-path-provisioner' });
    const journalOf = (line) => ({ exitCode: 0, stdout: /kubelet|containerd/.test(line) ? 'since boot' : '' });
    expect(await collect(journalOf)).to.eql([
      {
        kubelet: 'since boot',
        containerd: 'since boot',
        'kindnet-cni.previous': 'before',
        'kindnet-cni': 'now',
        coredns: 'now',
        'local-path-provisioner': 'now',
      },
      [],
    ]);
  });

  it('name a node that cannot be read only once', async () => {
    const [, gaps] = await collect(() => ({ exitCode: 1, stderr: 'it is paused' }));
    expect(gaps).to.eql(["the kubelet's log on node: it is paused"]);
  });

  it("count containerd's and CoreDNS's errors as relevant", () => {
    const errors = ['time="noon" level=error msg="no sandbox"', 'noon [ERROR] plugin/errors: timeout'];
    expect(relevantLines([...errors, 'time="noon" level=info msg="fine"'].join('\n'), [])).to.equal(errors.join('\n'));
  });
});
