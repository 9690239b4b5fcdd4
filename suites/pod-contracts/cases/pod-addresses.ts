import type { V1Pod } from '@kubernetes/client-node';
import { expect } from 'chai';
import { ipsOf, type Namespace } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { assertNoFindings } from '../../support/index.js';
import { judgePodAddresses, type AddressedPod } from '../oracle/index.js';
import { createPod, expectRefusal, GATED, pickNode, startPod } from '../support/pods.js';

const PRINT_ADDRESSES = `JSON.stringify(Object.values(os.networkInterfaces()).flat()
  .filter(({ internal, scopeid }) => !internal && !scopeid).map(({ address }) => address))`;

// It listens on nothing, so that two can share a node's ports.
const idle = { command: ['sleep', 'infinity'], ports: [], readinessProbe: undefined };

async function lookInside(ns: Namespace, pod: V1Pod): Promise<AddressedPod> {
  const { stdout, stderr, exitCode } = await ns.exec(pod, ['node', '--print', PRINT_ADDRESSES]);
  expect(exitCode, stderr).to.equal(0);
  return { pod, seen: JSON.parse(stdout) as string[] };
}

export function podAddresses(scenario: DefineScenario): void {
  scenario('a pod has one per family, podIP first, as its container sees them; only hostNetwork shares', async (t) => {
    const nodeName = await pickNode(t.cluster);

    const pods = await Promise.all([
      ...['own-a', 'own-b'].map((name) => startPod(t.ns, name, { nodeName, container: idle })),
      ...['host-a', 'host-b'].map((name) => startPod(t.ns, name, { nodeName, container: idle, hostNetwork: true })),
    ]);

    const addressed = await Promise.all(pods.map((pod) => lookInside(t.ns, pod)));
    assertNoFindings(t, judgePodAddresses(addressed, t.cluster.ipFamilies));
  });

  scenario('a status may list one address of each family, and not two of one', async ({ ns }) => {
    const pod = await createPod(ns, 'web', GATED);
    const report = (...ips: string[]) =>
      pod.patch({ status: { podIP: ips[0], podIPs: ips.map((ip) => ({ ip })) } }, { subresource: 'status' });

    await report('2001:db8::1', '192.0.2.1');
    const twoOfOne = report('192.0.2.1', '192.0.2.2');

    await expectRefusal('two IPv4 addresses', twoOfOne, 422, /no more than one IP for each IP family/);
    expect(ipsOf(await pod.get())).to.deep.equal(['2001:db8::1', '192.0.2.1']);
  });
}
