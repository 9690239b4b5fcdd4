import { randomBytes } from 'node:crypto';
import type { V1Pod, V1VolumeAttachment } from '@kubernetes/client-node';
import { expect } from 'chai';
import { record, waitUntil, type Fetch, type Namespace } from 'kubeproof';
import type { DefineScenario, TestContext } from 'kubeproof/mocha';
import { createPod, deleteAndWait, pickNode, startPod, whenReady } from '../support/pods.js';
import { CONTROL_PORT, startProgram, withKubeletFolders } from '../support/programs.js';

export interface CsiVolume {
  node: string;
  /** The PersistentVolume's name. The driver's own name for it is `disk`. */
  name: string;
  /** How a Node's status lists it. */
  nameOnNode: string;
  /** Those of every driver; `ours` narrows them. */
  attachments: Fetch<V1VolumeAttachment>;
  ours(this: void, attachments: V1VolumeAttachment[]): V1VolumeAttachment[];
  /** A pod that mounts it at /data. */
  createUser(): Promise<Fetch<V1Pod>>;
  /** What the driver was told when it mounted it. */
  readInUser(): Promise<unknown>;
  /** Until this, nothing gets attached. */
  startAttacher(): Promise<unknown>;
}

const RBAC = 'rbac.authorization.k8s.io/v1';
const PROGRAM = 'csi-driver';

function driverObjects(ns: Namespace, driver: string, attachRequired: boolean) {
  const metadata = { name: driver };
  const rules = [
    { apiGroups: [''], resources: ['persistentvolumes'], verbs: ['get'] },
    { apiGroups: ['storage.k8s.io'], resources: ['volumeattachments'], verbs: ['watch'] },
    { apiGroups: ['storage.k8s.io'], resources: ['volumeattachments/status'], verbs: ['patch'] },
  ];
  const subjects = [{ kind: 'ServiceAccount', name: PROGRAM, namespace: ns.name }];
  return [
    { apiVersion: 'storage.k8s.io/v1', kind: 'CSIDriver', metadata, spec: { attachRequired } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: PROGRAM } },
    { apiVersion: RBAC, kind: 'ClusterRole', metadata, rules },
    {
      apiVersion: RBAC,
      kind: 'ClusterRoleBinding',
      metadata,
      roleRef: { kind: 'ClusterRole', name: driver },
      subjects,
    },
  ];
}

function volumeObjects(ns: Namespace, driver: string, name: string) {
  const size = { storage: '1Mi' };
  const terms = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const claimRef = { namespace: ns.name, name: 'data' };
  const volume = { ...terms, capacity: size, claimRef, csi: { driver, volumeHandle: 'disk' } };
  const claim = { ...terms, resources: { requests: size }, volumeName: name };
  return [
    { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec: volume },
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: claimRef, spec: claim },
  ];
}

/** Installs a driver of its own on one node, with one volume and a claim to it. */
async function installCsiVolume(t: TestContext, options: { attachRequired: boolean }): Promise<CsiVolume> {
  const { ns, cluster } = t;
  // Short, since it is part of a socket's path.
  const driver = `csi-${randomBytes(4).toString('hex')}.kubeproof.test`;
  const name = `${ns.name}-volume`;
  const nodeName = await pickNode(cluster);
  const objects = [...driverObjects(ns, driver, options.attachRequired), ...volumeObjects(ns, driver, name)];
  await cluster.apply(objects, { namespace: ns.name });
  await startProgram(ns, PROGRAM, {
    nodeName,
    serviceAccountName: PROGRAM,
    env: { DRIVER: driver, NODE_NAME: nodeName },
    ...withKubeletFolders('plugins', 'plugins_registry', 'pods'),
  });
  // The usual clean-up cuts grace periods short, and a volume can be unmounted only while its driver runs.
  t.defer(() => deleteAndWait(ns.get('Pod', PROGRAM)));

  return {
    node: nodeName,
    name,
    nameOnNode: `kubernetes.io/csi/${driver}^disk`,
    attachments: cluster.all('VolumeAttachment'),
    ours: (attachments) => attachments.filter(({ spec }) => spec.attacher === driver),
    async createUser() {
      const user = await createPod(ns, 'user', {
        nodeSelector: { 'kubernetes.io/hostname': nodeName },
        volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
        container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
      });
      t.defer(() => deleteAndWait(user));
      return user;
    },
    readInUser: async () => JSON.parse((await ns.exec('user', ['cat', '/data/volume.json'])).stdout) as unknown,
    startAttacher: () => ns.callPod(PROGRAM, CONTROL_PORT, '/start-attacher', { method: 'POST' }),
  };
}

export function volumes(scenario: DefineScenario): void {
  scenario('a pod does not start before its VolumeAttachment is attached, which goes when the pod does', async (t) => {
    const volume = await installCsiVolume(t, { attachRequired: true });
    const { attachments, ours } = volume;

    const user = await volume.createUser();
    const history = await record(user);
    const [attachment] = ours(
      await waitUntil(attachments, (all) => ours(all).length === 1, {
        description: 'the volume has a VolumeAttachment',
      }),
    );
    expect(attachment?.spec).to.deep.include({ nodeName: volume.node, source: { persistentVolumeName: volume.name } });

    // The kubelet has got as far as this volume, and has since had the time to start a whole other pod.
    const node = t.cluster.get('Node', volume.node);
    await waitUntil(node, ([it]) => expect(it?.status?.volumesInUse ?? []).to.include(volume.nameOnNode), {
      description: 'the node lists the volume as in use',
    });
    await startPod(t.ns, 'latecomer', { nodeName: volume.node });
    await history.always(([pod]) => expect(pod?.status?.phase).to.equal('Pending'), {
      description: 'the pod is Pending',
    });

    await volume.startAttacher();
    await whenReady(user);
    expect(await volume.readInUser()).to.deep.equal({ volumeId: 'disk', attachedTo: volume.node });
    expect(ours(await attachments.list())[0]?.status).to.include({ attached: true });

    await deleteAndWait(user);
    await waitUntil(attachments, (all) => ours(all).length === 0, {
      description: 'the volume has no VolumeAttachment',
      allowEmpty: true,
    });
  });

  scenario('a volume that needs no attaching gets no VolumeAttachment', async (t) => {
    const volume = await installCsiVolume(t, { attachRequired: false });
    const history = await record(volume.attachments);

    await whenReady(await volume.createUser());

    expect(await volume.readInUser()).to.deep.equal({ volumeId: 'disk' });
    await history.never((all) => volume.ours(all).length > 0, { description: 'the volume has a VolumeAttachment' });
  });
}
