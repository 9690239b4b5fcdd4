import type { V1Endpoint, V1EndpointSlice, V1Pod } from '@kubernetes/client-node';
import { expect } from 'chai';
import {
  containersOnNode,
  isFinished,
  isServing,
  retry,
  uidOf,
  waitUntil,
  waitUntilReady,
  type Cluster,
  type Namespace,
} from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { createPod, GATED, nodeOf, pickNode, startPod } from '../support/pods.js';

async function write(ns: Namespace, pod: V1Pod, mebibytes: number): Promise<void> {
  const { exitCode, stderr } = await ns.exec(pod, ['dd', 'if=/dev/urandom', 'of=/fill', 'bs=1M', `count=${mebibytes}`]);
  expect(exitCode, stderr).to.equal(0);
}

/** How many containers and mounted volumes the pod has on its node. */
async function footprintOf(cluster: Cluster, pod: V1Pod): Promise<{ containers: number; volumes: number }> {
  const { stdout } = await cluster.execOnNode(nodeOf(pod), ['cat', '/proc/mounts']);
  const volumes = stdout.split('\n').filter((line) => line.includes(` /var/lib/kubelet/pods/${uidOf(pod)}/volumes/`));
  return { containers: (await containersOnNode(cluster, pod)).length, volumes: volumes.length };
}

const labels = { app: 'web' };

async function expectOnlyEndpoint(ns: Namespace, pod: string): Promise<void> {
  const slices = ns.all('EndpointSlice');
  const listedIn = (all: V1EndpointSlice[]) => all.flatMap(({ endpoints }) => endpoints ?? []);
  const areOnlyIt = (endpoints: V1Endpoint[]) =>
    expect(endpoints.map(({ targetRef }) => targetRef?.name)).to.eql([pod]);
  await waitUntil(slices, (all) => areOnlyIt(listedIn(all).filter(({ conditions }) => conditions?.serving !== false)), {
    description: `only ${pod} is serving`,
  });
  // A change of phase alone does not wake the controller, so a pod that was unready before it failed stays listed.
  await createPod(ns, 'wakes-the-controller', { ...GATED, labels });
  await waitUntil(slices, (all) => areOnlyIt(listedIn(all)), { description: `only ${pod} is listed` });
}

export function kubeletEviction(scenario: DefineScenario): void {
  scenario('only a pod over its storage limit is evicted, cleaned up and taken out of endpoints', async (t) => {
    const { ns, cluster } = t;
    const container = { resources: { limits: { 'ephemeral-storage': '10Mi' } } };
    // One that exits 0 on SIGTERM can end as Succeeded, with no word of the eviction in its status.
    // Upstream means it so (kubernetes/kubernetes#120182).
    const limited = { labels, container, hold: true, nodeName: await pickNode(cluster) };
    const service = { apiVersion: 'v1', kind: 'Service' };
    await ns.apply({ ...service, metadata: { name: 'web' }, spec: { selector: labels, ports: [{ port: 8080 }] } });
    const [modest, greedy] = await Promise.all([startPod(ns, 'modest', limited), startPod(ns, 'greedy', limited)]);
    await waitUntilReady(ns.get('Service', 'web'), { count: 2 });

    await write(ns, modest, 5);
    await write(ns, greedy, 15);

    const [evicted] = await waitUntil(ns.get('Pod', 'greedy'), (pods) => pods.every(isFinished), {
      description: 'the kubelet has evicted the pod',
      timeout: 120_000,
    });
    expect(evicted?.status).to.include({ phase: 'Failed', reason: 'Evicted' });
    expect(evicted?.status?.message).to.match(/ephemeral.* storage.*10Mi/);
    await expectOnlyEndpoint(ns, 'modest');
    const isCleanedUp = async () => expect(await footprintOf(cluster, greedy)).to.eql({ containers: 0, volumes: 0 });
    await retry.untilSuccess(isCleanedUp, { title: 'cleaning up after the pod', timeout: 120_000, delay: 500 });
    expect(await footprintOf(cluster, modest)).to.eql({ containers: 1, volumes: 1 });
    expect(isServing(await ns.get('Pod', 'modest').get()), 'the modest pod serves').to.equal(true);
  });
}
