import { expect } from 'chai';
import { waitUntil, type Namespace } from 'kubeproof';
import { forgetDevicesOnClose } from 'kubeproof/faults';
import { disruptive, type TestContext } from 'kubeproof/mocha';
import { createPod, deleteAndWait, pickNode, startPod, whenReady, whenUnschedulable } from '../support/pods.js';
import { askProgram, startProgram, withKubeletFolders } from '../support/programs.js';

const RESOURCE = 'kubeproof.test/widget';
const wantsOne = { restartPolicy: 'Never', container: { resources: { limits: { [RESOURCE]: '1' } } } };

/** The plugin offers a healthy device, `widget`, and a broken one. */
async function installPlugin(ns: Namespace, nodeName: string): Promise<void> {
  await forgetDevicesOnClose(ns.cluster, nodeName, RESOURCE);
  const folders = withKubeletFolders('device-plugins', 'pod-resources');
  await startProgram(ns, 'device-plugin', { nodeName, env: { RESOURCE }, ...folders });
}

const listedByKubelet = (ns: Namespace) => askProgram(ns, 'device-plugin', '/in-use');

async function expectHolder(ns: Namespace, pod: string): Promise<void> {
  expect(await ns.exec(pod, ['printenv', 'DEVICES'])).to.include({ stdout: 'widget\n' });
  expect(await ns.exec(pod, ['head', '-c1', '/dev/widget'])).to.include({ stdout: '\0' });
  expect(await listedByKubelet(ns), 'the pod resources API').to.deep.equal({ [pod]: ['widget'] });
}

export function devices(t: TestContext): void {
  // Alone, because only a restart makes a kubelet forget a resource.
  disruptive(
    'Devices: a pod gets an advertised device, which is listed, withheld from others and then freed',
    async () => {
      const { ns, cluster } = t;
      const name = await pickNode(cluster);

      await installPlugin(ns, name);
      await waitUntil(
        cluster.get('Node', name),
        ([node]) =>
          expect([node?.status?.capacity?.[RESOURCE], node?.status?.allocatable?.[RESOURCE]]).to.deep.equal(['2', '1']),
        { description: 'the node has two devices, of which one is allocatable' },
      );

      await startPod(ns, 'first', wantsOne);
      const second = await createPod(ns, 'second', wantsOne);
      expect(await whenUnschedulable(second)).to.include(`Insufficient ${RESOURCE}`);
      await expectHolder(ns, 'first');

      await ns.fixture('first').exit(0);
      await whenReady(second);
      await expectHolder(ns, 'second');

      await deleteAndWait(second);
      expect(await listedByKubelet(ns), 'the pod resources API').to.deep.equal({});
    },
  );
}
