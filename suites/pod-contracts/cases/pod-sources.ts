import { isIPv6 } from 'node:net';
import type { V1Pod } from '@kubernetes/client-node';
import { expect } from 'chai';
import { isServing, nameOf, record, retry, uidOf, waitUntil, waitUntilDeleted, type Namespace } from 'kubeproof';
import { configureKubelet, editNodeFile } from 'kubeproof/faults';
import { disruptive, type DefineScenario, type TestContext } from 'kubeproof/mocha';
import { pickNode, podManifest } from '../support/pods.js';
import { askProgram, CONTROL_PORT, startProgram } from '../support/programs.js';

/** Points a kubelet's `staticPodURL` at the fixture. The function that it gives returns once the kubelet has the text. */
async function serveStaticPods(ns: Namespace, node: string): Promise<(content: object | string) => Promise<void>> {
  const ip = (await startProgram(ns, 'pod-source', { nodeName: node })).status?.podIP ?? '';
  const staticPodURL = `http://${isIPv6(ip) ? `[${ip}]` : ip}:${CONTROL_PORT}/pods`;
  await configureKubelet(ns.cluster, node, { staticPodURL, httpCheckFrequency: '500ms' });

  return async (content) => {
    const text = typeof content === 'string' ? content : JSON.stringify(content);
    // A pod's proxy works whether or not the restarted kubelet has found the pod ready again.
    await ns.callPod('pod-source', CONTROL_PORT, '/pods', { body: { text } });
    // The kubelet asks again only when it has dealt with the last answer.
    const wasReadTwice = async () =>
      expect(await askProgram<number>(ns, 'pod-source', '/reads'), 'reads').to.be.at.least(2);
    await retry.untilSuccess(wasReadTwice, { title: 'the kubelet reading its URL' });
  };
}

const GARBAGE = '{ this is: [not a pod';
const labels = { static: 'true' };

const staticPod = (ns: Namespace, name: string) => podManifest(ns, name, { labels });
const containerOf = (pod?: V1Pod) => pod?.status?.containerStatuses?.[0]?.containerID;

async function podList(ns: Namespace, ...names: string[]): Promise<object> {
  return { apiVersion: 'v1', kind: 'PodList', items: await Promise.all(names.map((name) => staticPod(ns, name))) };
}

/** Waits until exactly these static pods have serving mirrors, which name their node and their source. */
async function expectMirrors(ns: Namespace, node: string, source: string, names: string[]): Promise<V1Pod[]> {
  const wanted = names.map((name) => `${name}-${node}`);
  const areThere = (pods: V1Pod[]) => expect(pods.map(nameOf)).to.have.members(wanted) && pods.every(isServing);
  const mirrors = await waitUntil(ns.pods(labels), areThere, {
    description: `the only mirror pods are ${wanted.join(', ')}, and they are Ready`,
  });
  for (const { metadata, spec } of mirrors) {
    expect(metadata?.annotations).to.include({ 'kubernetes.io/config.source': source });
    expect(metadata?.annotations).to.have.property('kubernetes.io/config.mirror');
    expect(metadata?.ownerReferences?.[0]).to.include({ kind: 'Node', name: node });
    expect(spec?.nodeName).to.equal(node);
  }
  return mirrors;
}

async function expectToReturn(ns: Namespace, name: string): Promise<void> {
  const mirror = ns.get('Pod', name);
  const [deleted] = (await mirror.delete()) as [V1Pod];
  const [returned] = await waitUntil(
    mirror,
    (pods) => pods.every((pod) => uidOf(pod) !== uidOf(deleted) && isServing(pod)),
    { description: 'a new mirror pod is Ready' },
  );
  expect(containerOf(returned), 'the container, which must run on').to.equal(containerOf(deleted));
}

export function podsFromFiles(scenario: DefineScenario): void {
  scenario('a file with one pod gives a mirror that returns when deleted; a list or garbage gives none', async (t) => {
    const { ns, cluster } = t;
    const node = await pickNode(cluster);
    const history = await record(ns.pods());
    const write = (name: string, text: string) =>
      editNodeFile(cluster, node, `/etc/kubernetes/manifests/${ns.name}-${name}.json`, text, { shared: true });

    await write('garbage', GARBAGE);
    await write('list', JSON.stringify(await podList(ns, 'a', 'b')));
    const file = await write('one', JSON.stringify(await staticPod(ns, 'one')));

    await expectMirrors(ns, node, 'file', ['one']);
    await expectToReturn(ns, `one-${node}`);
    await file.close();
    await waitUntilDeleted(ns.pods());
    await history.always((pods) => pods.every((pod) => nameOf(pod) === `one-${node}`), {
      description: 'only the file with one pod has a mirror',
    });
  });
}

export function podsFromUrl(t: TestContext): void {
  disruptive('Pod sources: a URL gives mirrors for one pod or a list, and garbage changes nothing', async () => {
    const { ns, cluster } = t;
    const node = await pickNode(cluster);
    const serve = await serveStaticPods(ns, node);

    await serve(await staticPod(ns, 'one'));
    await expectMirrors(ns, node, 'http', ['one']);
    await expectToReturn(ns, `one-${node}`);

    await serve(await podList(ns, 'a', 'b'));
    const before = await expectMirrors(ns, node, 'http', ['a', 'b']);

    await serve(GARBAGE);
    await serve(await podList(ns, 'a', 'b', 'c'));
    const after = await expectMirrors(ns, node, 'http', ['a', 'b', 'c']);
    expect(after.map(uidOf), 'the mirrors after the garbage').to.include.members(before.map(uidOf));
    expect(after.map(containerOf), 'the containers after the garbage').to.include.members(before.map(containerOf));

    await serve(await podList(ns));
    await waitUntilDeleted(ns.pods(labels));
  });
}
