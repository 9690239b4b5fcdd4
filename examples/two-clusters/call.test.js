import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fixtureContainer, ipsOf, startCluster, waitUntilReady } from 'kubeproof';

/** Each cluster is one node, and both are on one Docker network. So one route lets `from` reach the pods of `to`. */
async function route(t, from, to) {
  const { spec, status } = await to.all('Node').get();
  const via = status.addresses.find(({ type }) => type === 'InternalIP').address;
  const ip = async (...args) => {
    const { exitCode, stderr } = await from.execOnNode(from.nodeNames[0], ['ip', 'route', ...args]);
    assert.equal(exitCode, 0, stderr);
  };
  await ip('replace', spec.podCIDR, 'via', via);
  t.after(() => ip('delete', spec.podCIDR));
}

test('a pod in the east calls a pod in the west', { timeout: 600_000 }, async (t) => {
  const east = await startCluster({ config: 'east.yaml' });
  const west = await startCluster({ config: 'west.yaml' });
  await route(t, east, west);
  await route(t, west, east);
  // What a test makes is undone when the process ends, or earlier by close().
  const [callers, servers] = await Promise.all([east.createNamespace(), west.createNamespace()]);
  const spec = { containers: [fixtureContainer(await west.fixtureImage())] };
  const server = await servers.create({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'western' }, spec });

  const [ip] = ipsOf((await waitUntilReady(server))[0]);
  const probe = await callers.probe();
  const [answer] = await probe.call([`http://${ip}:8080`]);

  assert.match(ip, /^10\.20\./);
  assert.match(probe.pod.status.podIP, /^10\.10\./);
  assert.equal(answer.pod, 'western', answer.error);
});
