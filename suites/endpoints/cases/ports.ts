import { randomInt } from 'node:crypto';
import { expect } from 'chai';
import { fixtureContainer, ipsOf, isApiError } from 'kubeproof';
import type { DefineScenario, TestContext } from 'kubeproof/mocha';
import { restricted } from '../../support/index.js';
import { callsReach } from '../support/data-plane.js';
import { JudgedService } from '../support/judged-service.js';
import { startPods, withPods } from '../support/pods.js';
import type { Settings } from '../support/settings.js';

const byName = { name: 'http', port: 80, targetPort: 'web' };
const web = (containerPort: number, protocol = 'TCP') => ({ name: 'web', containerPort, protocol });

/** The same test in a namespace that admits hostNetwork pods. It is skipped where the cluster's own policy does not. */
async function allowingHostNetwork(t: TestContext): Promise<TestContext> {
  const labels = { 'pod-security.kubernetes.io/enforce': 'privileged' };
  const ns = await t.cluster.createNamespace({ prefix: 'host-network', labels });
  const spec = restricted({ hostNetwork: true, containers: [fixtureContainer(await t.cluster.fixtureImage())] });
  await ns
    .apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec }, { dryRun: true })
    .catch((error: unknown) => {
      if (!isApiError(error, 400, 403, 422) || t.cluster.provider) throw error;
      t.skip(`needs hostNetwork pods, which the cluster refuses: ${error.message}`);
    });
  return { ...t, ns };
}

export function portCases(scenario: DefineScenario, settings: Settings): void {
  scenario('resolves named ports for each pod, by name and protocol, over TCP and UDP', withPods, async (t) => {
    const datagram = { name: 'datagram', port: 80, protocol: 'UDP', targetPort: 'web' };
    const service = await JudgedService.create(t, settings, { ports: [byName, datagram] });
    await startPods(t.ns, { a: { ports: [web(8080)] }, b: { ports: [web(9090)] }, c: { ports: [web(5353, 'UDP')] } });

    await service.lists({ a: 'http:8080/TCP', b: 'http:9090/TCP', c: 'datagram:5353/UDP' }, { by: 'ports' });
    await callsReach(service, ['a', 'b'], 'http');
    await callsReach(service, ['c'], 'datagram');
  });

  scenario(
    'keeps a pod that lacks a named port in slices, and in Endpoints only for its other ports',
    withPods,
    async (t) => {
      const fixed = { name: 'fixed', port: 81, targetPort: 8080, appProtocol: 'http' };
      const one = await JudgedService.create(t, settings, { name: 'one', ports: [byName] });
      const two = await JudgedService.create(t, settings, { name: 'two', ports: [byName, fixed] });
      await startPods(t.ns, { has: { ports: [web(8080)] }, lacks: {} });

      await Promise.all([
        one.lists({ has: 'http:8080/TCP', lacks: '' }, { by: 'ports', inEndpoints: { has: 'http:8080/TCP' } }),
        two.lists({ has: 'fixed:8080/TCP (http), http:8080/TCP', lacks: 'fixed:8080/TCP (http)' }, { by: 'ports' }),
      ]);
      await callsReach(two, ['has'], 'http');
      await callsReach(two, ['has', 'lacks'], 'fixed');
    },
  );

  scenario('resolves a named port on a native sidecar', withPods, async (t) => {
    const service = await JudgedService.create(t, settings, { ports: [byName] });
    await startPods(t.ns, { a: { as: 'sidecar', ports: [web(8080)] } });

    const known = await service.obeysTheRules(['kubernetes/kubernetes#127958', 'kubernetes/kubernetes#128825']);

    // A slice without the port gives kube-proxy nothing to route, which would be the same bug again.
    if (known.length > 0) return;
    await service.lists({ a: 'http:8080/TCP' }, { by: 'ports' });
    await callsReach(service, ['a']);
  });

  scenario("tells apart hostNetwork pods that share their node's IP", withPods, async (outer) => {
    const t = await allowingHostNetwork(outer);
    const service = await JudgedService.create(t, settings, { ports: [byName] });
    // Below the node ports and the ephemeral ones, and unlikely to meet another run's.
    const port = randomInt(20_000, 29_990);
    const { a } = await startPods(t.ns, {
      a: { ports: [web(port)], controlPort: port + 1, spec: { hostNetwork: true } },
    });
    const spec = { hostNetwork: true, nodeName: a.spec?.nodeName };
    const { b } = await startPods(t.ns, { b: { ports: [web(port + 2)], controlPort: port + 3, spec } });

    expect(ipsOf(b)).to.deep.equal(ipsOf(a));
    await service.lists({ a: `http:${port}/TCP`, b: `http:${port + 2}/TCP` }, { by: 'ports' });
    await callsReach(service, ['a', 'b']);
  });
}
