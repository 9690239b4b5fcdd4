import { expect } from 'chai';
import { record, startCluster, waitUntil, waitUntilReady } from 'kubeproof';
import { concurrently, disruptive, useNamespace } from 'kubeproof/mocha';
import { intercept } from 'kubeproof/races';
import { holdCluster } from '#framework/cleanup/cluster-lock';
import { readFaults } from '#framework/cleanup/undo-log';
import { RESTRICTED, startEchoController } from '../support/echo-controller.js';
import { startScript } from '../support/node-script.js';

const MANAGER = { component: 'kube-controller-manager' };

async function managerFiles(cluster) {
  const { name } = (await cluster.nodeProvider().nodes()).find(({ role }) => role === 'control-plane');
  const look =
    'cd /etc/kubernetes; cat manifests/kube-controller-manager.yaml; cksum *.conf; ls -d /var/lib/kubeproof-i*';
  return (await cluster.execOnNode(name, ['sh', '-c', look])).stdout;
}

/** Resolves with the UID of the pod that answered. */
async function echoOf(ns, name) {
  await ns.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, labels: { echo: 'yes' } } });
  const [echo] = await waitUntil(ns.get('ConfigMap', `${name}-echo`), () => true);
  return echo.data.uid;
}

async function sliceOf(ns, name) {
  const spec = { selector: { app: name }, ports: [{ port: 80 }] };
  await ns.create({ apiVersion: 'v1', kind: 'Service', metadata: { name }, spec });
  return waitUntil(ns.all('EndpointSlice', { 'kubernetes.io/service-name': name }), () => true);
}

describe('intercepting the controller manager', () => {
  const t = useNamespace();

  disruptive(
    'sees its writes, crashes it again and again with no restart by the kubelet, and restores it',
    async () => {
      const { cluster, ns } = t;
      const before = await managerFiles(cluster);
      const proxy = await intercept(cluster, MANAGER);
      const creation = { verb: 'create', resource: 'endpointslices', namespace: ns.name };
      const watches = () => proxy.requests({ verb: 'watch', resource: 'jobs' }).length;
      expect(watches()).to.be.above(0);

      for (const name of ['first', 'second']) {
        const [crash, watchesBefore] = [proxy.crashAfter(creation), watches()];
        await sliceOf(ns, name);
        expect(await crash.reached()).to.include({ status: 201 });
        await crash.release();
        expect(watches()).to.be.above(watchesBefore);
      }
      await sliceOf(ns, 'third');
      // An earlier test's namespace may still be terminating, and forbids every create.
      const ours = proxy.requests().filter(({ namespace }) => [undefined, 'kube-system', ns.name].includes(namespace));
      expect(ours.filter(({ status }) => status === 401 || status === 403)).to.deep.equal([]);
      const { status } = await cluster.pods('kube-system', { component: MANAGER.component }).get();
      expect(status.containerStatuses[0].restartCount).to.equal(0);

      await proxy.close();
      expect(await managerFiles(cluster)).to.equal(before);
      await sliceOf(ns, 'afterwards');
    },
  );
});

concurrently('intercepting a workload', (scenario) => {
  async function crashTwiceAndRestore(ns, workload) {
    const { template } = (await workload.get()).spec;
    const proxy = await intercept(ns.cluster, { workload });
    const pods = await record(ns.pods({ app: 'echo' }));
    const killed = [];
    for (const name of ['first', 'second']) {
      const crash = proxy.crashAfter({ verb: 'create', name: `${name}-echo` });
      killed.push(await echoOf(ns, name));
      await crash.reached();
      await crash.release();
    }
    expect(new Set([...killed, await echoOf(ns, 'third')]).size).to.equal(3);
    // On SIGTERM it would exit with 0.
    for (const uid of killed) {
      const wasKilled = ({ metadata, status }) =>
        metadata.uid === uid && status.containerStatuses?.[0].state.terminated?.exitCode === 137;
      await pods.eventually((all) => all.some(wasKilled));
    }

    await proxy.close();
    expect((await workload.get()).spec.template).to.deep.equal(template);
    expect(await echoOf(ns, 'afterwards')).to.equal((await ns.pods({ app: 'echo' }).get()).metadata.uid);
  }

  scenario('a Deployment in a restricted namespace with a quota', async ({ cluster }) => {
    const ns = await cluster.createNamespace({ labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } });
    const hard = { 'requests.cpu': '2', 'limits.memory': '2Gi' };
    await ns.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'all' }, spec: { hard } });
    await waitUntil(ns.get('ResourceQuota', 'all'), ([{ status }]) => !!status?.used);
    const resources = { requests: { cpu: '10m' }, limits: { memory: '128Mi' } };
    const container = { securityContext: RESTRICTED, resources };
    await crashTwiceAndRestore(ns, await startEchoController(ns, 'Deployment', { container }));
  });

  scenario("a DaemonSet with the host's network and processes", async ({ ns }) => {
    const pod = { hostNetwork: true, hostPID: true };
    await crashTwiceAndRestore(ns, await startEchoController(ns, 'DaemonSet', { pod }));
  });

  scenario('a StatefulSet that replaces no pod by itself', async ({ ns }) => {
    const spec = { serviceName: 'echo', updateStrategy: { type: 'OnDelete' } };
    await crashTwiceAndRestore(ns, await startEchoController(ns, 'StatefulSet', { spec }));
  });
});

// No useCluster() here: the process that intercepts needs the lock alone.
describe('the interceptions of a process that is killed', function () {
  this.timeout(300_000);

  it('leave the controllers at work, and are undone before the next test', async () => {
    const cluster = await startCluster();
    const ns = await cluster.createNamespace();
    try {
      const workload = await startEchoController(ns, 'Deployment');
      const state = async () => [await managerFiles(cluster), (await workload.get()).spec.template];
      const before = await state();
      const other = startScript(`
        import { startCluster } from 'kubeproof';
        import { intercept } from 'kubeproof/races';
        const cluster = await startCluster();
        await intercept(cluster, { workload: cluster.namespace('${ns.name}').get('Deployment', 'echo') });
        await intercept(cluster, ${JSON.stringify(MANAGER)});
        console.log('in place');`);
      await other.printed('in place');
      other.child.kill('SIGKILL');
      await other.ended;

      await Promise.all([echoOf(ns, 'orphaned'), sliceOf(ns, 'orphaned')]);
      expect(readFaults(cluster.stateDir)).to.have.length(2);

      await (await holdCluster(cluster, 'shared')).close();
      expect([readFaults(cluster.stateDir), await state()]).to.deep.equal([[], before]);
      await waitUntilReady(workload);
      await echoOf(ns, 'restored');
    } finally {
      await ns.close();
    }
  });
});
