import { randomUUID } from 'node:crypto';
import { expect } from 'chai';
import { conditionOf, fixtureContainer, record, waitUntil, waitUntilPodsAreReady, waitUntilRolledOut } from 'kubeproof';
import * as faults from 'kubeproof/faults';
import { disruptive, useNamespace } from 'kubeproof/mocha';
import { Gaps } from '#framework/report/evidence/limits';
import { systemLogs } from '#framework/report/evidence/system-logs';
import { deployment } from '../support/plain-objects.js';
import { rejectionOf } from '../support/rejection.js';

const slow = { slow: true };

describe('faults', function () {
  this.timeout(300_000);
  const t = useNamespace({ scope: 'suite' });
  t.skipUnless({ kind: true, nodes: 2 });
  let worker, plane;

  const run = async (node, ...argv) => (await t.cluster.execOnNode(node, argv)).stdout.trim();
  const pidOf = (node, name) => run(node, 'pgrep', '-ox', name.slice(0, 15));
  const workerNode = () => t.cluster.fetch({ apiVersion: 'v1', kind: 'Node', name: worker });
  const readiness = async () => conditionOf(await workerNode().get(), 'Ready').status;
  const manifests = () => run(plane, 'sh', '-c', 'cd /etc/kubernetes/manifests; stat -c "%n %a" *; cat *; ls -A');

  /** A pod on the worker, under a DaemonSet. */
  async function addAgent() {
    const labels = { app: `agent-${randomUUID().slice(0, 8)}` };
    const containers = [fixtureContainer(await t.cluster.fixtureImage())];
    const template = { metadata: { labels }, spec: { containers, nodeSelector: { 'kubernetes.io/hostname': worker } } };
    const kind = { apiVersion: 'apps/v1', kind: 'DaemonSet' };
    await t.ns.apply({
      ...kind,
      metadata: { name: labels.app },
      spec: { selector: { matchLabels: labels }, template },
    });
    const daemonSet = t.ns.fetch({ ...kind, name: labels.app });
    await waitUntilRolledOut(daemonSet);
    return { daemonSet, pods: t.ns.pods(labels), pod: await t.ns.pods(labels).get() };
  }

  before(async () => {
    const nodes = await t.cluster.nodeProvider().nodes();
    [worker, plane] = ['worker', 'control-plane'].map((role) => nodes.find((node) => node.role === role).name);
  });

  disruptive('take a DaemonSet and its pods away, and bring them back', async () => {
    const { daemonSet, pods } = await addAgent();
    const { spec } = await daemonSet.get();
    const fault = await faults.removeDaemonSet(daemonSet);
    expect([await daemonSet.list(), await pods.list()]).to.deep.equal([[], []]);
    await fault.close();
    expect(await daemonSet.get()).to.deep.nested.include({ spec, 'status.numberReady': 1 });
  });

  disruptive("restore a file's bytes and mode, even when closed out of order", async () => {
    const folder = `/etc/kubeproof $(id) '${randomUUID()}`;
    const path = `${folder}/deep/file`;
    const created = await faults.editNodeFile(t.cluster, worker, path, 'one');
    await run(worker, 'sh', '-c', 'printf "\\377\\000" >"$1"; chmod 710 "$1"', 'sh', path);
    const look = () => run(worker, 'sh', '-c', 'stat -c %a "$1"; od -An -c "$1"', 'sh', path);
    const before = await look();

    const edited = await faults.editNodeFile(t.cluster, worker, path, '$HOME é');
    expect(await run(worker, 'cat', path)).to.equal('$HOME é');
    const removed = await faults.editNodeFile(t.cluster, worker, path, null);
    expect(await run(worker, 'ls', '-A', `${folder}/deep`)).to.equal('');
    await edited.close();
    await removed.close();
    expect(await look())
      .to.equal(before)
      .and.include('710');

    await created.close();
    expect(await run(worker, 'ls', '/etc')).not.to.include('kubeproof $');
  });

  disruptive('taint a node, and remove only that taint', async () => {
    const keys = async () => ((await workerNode().get()).spec.taints ?? []).map(({ key }) => key);
    const taint = (key) => faults.taintNode(t.cluster, worker, { key, effect: 'PreferNoSchedule' });
    const [first, second] = [await taint('first'), await taint('second')];
    await first.close();
    expect(await keys()).to.deep.equal(['second']);
    await second.close();
    expect(await keys()).to.deep.equal([]);
  });

  disruptive('drain a node as far as a budget allows, and leave its DaemonSet alone', async () => {
    const spec = { containers: [fixtureContainer(await t.cluster.fixtureImage())], terminationGracePeriodSeconds: 1 };
    const [agent] = await Promise.all([
      addAgent(),
      t.ns.apply([
        deployment('db', 1, { ...spec, nodeSelector: { 'kubernetes.io/hostname': worker } }),
        {
          apiVersion: 'policy/v1',
          kind: 'PodDisruptionBudget',
          metadata: { name: 'quorum' },
          spec: { minAvailable: 1, selector: { matchLabels: { app: 'db' } } },
        },
      ]),
    ]);
    const [db, budget, pods] = [t.ns.pods('app=db'), t.ns.get('PodDisruptionBudget', 'quorum'), t.ns.pods()];
    await waitUntil(budget, ([{ status }]) => status.currentHealthy === 1);
    const { message } = await rejectionOf(faults.drainNode(t.cluster, worker, { pods, timeout: 2_000 }));
    expect(message).to.match(/pod \S+\/db-\S+: The disruption budget quorum needs 1 healthy pods/);
    expect((await workerNode().get()).spec).not.to.have.property('unschedulable');

    await budget.patch({ spec: { minAvailable: 0 } });
    const fault = await faults.drainNode(t.cluster, worker, { pods });
    await waitUntil(db, (all) => all.every((pod) => conditionOf(pod, 'PodScheduled')?.reason === 'Unschedulable'));
    expect((await agent.pods.get()).metadata).to.include({ uid: agent.pod.metadata.uid });
    await fault.close();
    expect((await workerNode().get()).spec).not.to.have.any.keys('unschedulable', 'taints');
  });

  disruptive('stop one controller, while the others go on', slow, async () => {
    const before = await manifests();
    const fault = await faults.stopController(t.cluster, 'endpointslice');
    const named = (apiVersion, kind) => t.ns.fetch({ apiVersion, kind });
    const slices = await record(named('discovery.k8s.io/v1', 'EndpointSlice'));
    await t.ns.apply({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 's' },
      spec: { selector: { a: 'b' }, ports: [{ port: 80 }] },
    });
    await waitUntil(named('v1', 'Endpoints'), () => true);
    await slices.holdsFor(500, (all) => all.length === 0);
    await fault.close();
    await slices.eventually((all) => all.length > 0);
    expect(await manifests()).to.equal(before);
  });

  disruptive('restart the kubelet', async () => {
    const before = await pidOf(worker, 'kubelet');
    await faults.restartKubelet(t.cluster, worker);
    expect(await pidOf(worker, 'kubelet'))
      .to.match(/^\d+$/)
      .and.not.equal(before);
  });

  for (const [component, restart] of [
    ['kube-apiserver', faults.restartApiServer],
    ['kube-controller-manager', faults.restartControllerManager],
  ]) {
    disruptive(`restart ${component} twice in a row, and leave its manifest as it was`, slow, async () => {
      const before = await manifests();
      const pids = new Set([await pidOf(plane, component)]);
      for (let round = 0; round < 2; round++) {
        await restart(t.cluster);
        pids.add(await pidOf(plane, component));
      }
      expect(pids.size).to.equal(3);
      await addAgent();
      expect(await manifests()).to.equal(before);
    });
  }

  disruptive("set a component's flag, and say why it refuses a bad one", slow, async () => {
    const before = await manifests();
    const flags = () => run(plane, 'pgrep', '-ax', 'kube-scheduler');
    const fault = await faults.setComponentFlag(t.cluster, 'kube-scheduler', '--v', '3');
    expect(await flags()).to.include('--v=3');
    await fault.close();
    const error = await rejectionOf(faults.setComponentFlag(t.cluster, 'kube-scheduler', 'no-such', '1'));
    expect(error.message).to.include('unknown flag: --no-such');
    expect(await flags())
      .to.include('kube-scheduler')
      .and.not.match(/--v=3|no-such/);
    expect(await manifests()).to.equal(before);
  });

  for (const cut of [faults.pauseNode, faults.isolateNode]) {
    disruptive(`${cut.name}: its pods stop answering, and then answer again`, async () => {
      const { pod } = await addAgent();
      const proxy = `/api/v1/namespaces/${t.ns.name}/pods/${pod.metadata.name}:8080/proxy/`;
      const call = () => t.cluster.client.request({ path: proxy, timeout: 1_000 });
      await call();
      const fault = await cut(t.cluster, worker);
      await rejectionOf(call());
      await fault.close();
      expect(await call()).to.include({ pod: pod.metadata.name });
    });

    disruptive(`${cut.name}: the node becomes Unknown, and then Ready`, slow, async () => {
      const fault = await cut(t.cluster, worker, { untilNotReady: true });
      expect(await readiness()).to.equal('Unknown');
      await fault.close();
      expect(await readiness()).to.equal('True');
    });
  }

  disruptive('restart a node, leaving no stale status, and keeping its routes and its log', slow, async () => {
    const { pod, pods } = await addAgent();
    const routes = () => run(worker, 'sh', '-c', 'ip route show | grep -v ^default | grep via');
    const [before, kubelet, since] = [await routes(), await pidOf(worker, 'kubelet'), Date.now()];
    // systemd writes this under the kubelet's unit, and under the machine ID of this boot.
    await run(worker, 'systemctl', 'restart', 'kubelet');
    expect(await pidOf(worker, 'kubelet')).not.to.equal(kubelet);

    await faults.restartNode(t.cluster, worker);
    expect(await routes())
      .to.equal(before)
      .and.not.to.equal('');
    const [again] = await waitUntilPodsAreReady(pods);
    expect(again.status.containerStatuses[0].containerID).not.to.equal(pod.status.containerStatuses[0].containerID);
    expect(await t.ns.callPod(again, 8080, '/')).to.include(pod.metadata.name);

    const logs = await systemLogs({ client: t.cluster.client, provider: t.cluster.nodeProvider() }, since, new Gaps());
    const logOf = (name) => logs.find(({ node, component }) => node === worker && component === name).text;
    expect(logOf('kubelet')).to.include('Stopping kubelet');
    expect(logOf('containerd')).to.include(pod.metadata.name);
  });

  it('refuse bad arguments before they change anything', async () => {
    const refusals = [
      [() => faults.pauseNode(t.cluster, 'nobody'), `has no node "nobody"`],
      [() => faults.pauseNode(t.cluster, plane, { untilNotReady: true }), 'it is the control plane'],
      [() => faults.stopController(t.cluster, 'jobz-'), 'job-controller'],
      [() => faults.setComponentFlag(t.cluster, 'etcd', 'v', '1'), 'not a control-plane component'],
      [() => faults.editNodeFile(t.cluster, worker, '/etc', ''), 'is a folder'],
      [() => faults.removeDaemonSet(t.ns.pods()), 'cannot remove pods'],
    ];
    for (const [fault, message] of refusals) expect((await rejectionOf(fault())).message).to.include(message);
  });
});
