import { expect } from 'chai';
import { startCluster } from 'kubeproof';
import { slow } from 'kubeproof/mocha';
import { holdCluster } from '#framework/cleanup/cluster-lock';
import { readFaults } from '#framework/cleanup/undo-log';
import { startScript } from '../support/node-script.js';

// No useCluster() here: the process that makes the faults needs the lock alone.
describe('the faults of a process that is ended', function () {
  this.timeout(300_000);
  let cluster, worker, plane;
  const pendingFaults = () => readFaults(cluster.stateDir);
  const run = async (node, ...argv) => (await cluster.execOnNode(node, argv)).stdout;
  const state = async () => [
    await run(worker, 'sh', '-c', 'iptables -w -t mangle -S; ls /etc'),
    await run(plane, 'sh', '-c', 'cat /etc/kubernetes/manifests/*'),
  ];

  async function endAfter(signal, statements) {
    const other = startScript(`
      import { startCluster } from 'kubeproof';
      import * as faults from 'kubeproof/faults';
      const [cluster, worker, plane] = [await startCluster(), ...${JSON.stringify([worker, plane])}];
      setInterval(() => {}, 1000);
      ${statements};
      console.log('in place');`);
    await other.printed('in place');
    expect(pendingFaults()).not.to.deep.equal([]);
    other.child.kill(signal);
    return other.ended;
  }

  before(async () => {
    cluster = await startCluster();
    const nodes = await cluster.nodeProvider().nodes();
    [worker, plane] = ['worker', 'control-plane'].map((role) => nodes.find((node) => node.role === role).name);
  });

  it('are undone on Ctrl-C', async () => {
    const before = await state();
    const { code, output } = await endAfter('SIGINT', 'await faults.pauseNode(cluster, worker)');
    expect(code, output).to.equal(130);
    expect([pendingFaults(), await state()]).to.deep.equal([[], before]);
  });

  it('are undone after SIGKILL, before the next test runs', async () => {
    const before = await state();
    await endAfter(
      'SIGKILL',
      `await faults.editNodeFile(cluster, worker, '/etc/left-behind', '');
       await faults.isolateNode(cluster, worker);
       await faults.pauseNode(cluster, plane)`,
    );
    await (await holdCluster(cluster, 'shared')).close();
    expect([pendingFaults(), await state()]).to.deep.equal([[], before]);
  });

  slow('are undone by the next startCluster(), even when SIGKILL left no API server', async () => {
    const before = await state();
    await endAfter(
      'SIGKILL',
      `await faults.stopController(cluster, 'job');
       void faults.restartApiServer(cluster);
       const look = ['test', '-e', '/etc/kubernetes/manifests/kube-apiserver.yaml'];
       while ((await cluster.execOnNode(plane, look)).exitCode === 0);`,
    );
    const { code, output } = await startScript("await (await import('kubeproof')).startCluster()").ended;
    expect(code, output).to.equal(0);
    expect([pendingFaults(), await state()]).to.deep.equal([[], before]);
  });
});
