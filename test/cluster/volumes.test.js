// What kind's local-path provisioner does, and so what the node image built from packages must do as well.
import { expect } from 'chai';
import { fixtureContainer, waitUntil, waitUntilDeleted, waitUntilPodsAreReady } from 'kubeproof';
import { useNamespace } from 'kubeproof/mocha';

describe('a volume of the default class', () => {
  const t = useNamespace();

  const claim = (name, more) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } }, ...more },
  });

  async function userOf(claimName, name, more) {
    const volumeMounts = [{ name: 'data', mountPath: '/data' }];
    const spec = {
      containers: [{ ...fixtureContainer(await t.cluster.fixtureImage()), volumeMounts }],
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
      tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
      terminationGracePeriodSeconds: 1,
      ...more,
    };
    return { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels: { name } }, spec };
  }

  async function start(name, more) {
    await t.ns.apply(await userOf('data', name, more));
    const [pod] = await waitUntilPodsAreReady(t.ns.pods(`name=${name}`));
    return pod.spec.nodeName;
  }

  const onNode = (operator, node) => ({
    matchExpressions: [{ key: 'kubernetes.io/hostname', operator, values: [node] }],
  });

  it('can be written to by a user other than root', async () => {
    await t.ns.apply(claim('data'));
    await start('writer', { securityContext: { runAsUser: 1234, runAsGroup: 1234 } });
    expect((await t.ns.exec('writer', ['sh', '-c', 'touch /data/note && stat -c %a /data'])).stdout).to.equal('777\n');
  });

  it('brings the next pod to its data, though that pod would rather be elsewhere', async () => {
    await t.ns.apply(claim('data'));
    const home = await start('writer', { securityContext: { runAsUser: 0 } });
    await t.ns.exec('writer', ['tee', '/data/note'], { stdin: 'kept' });

    const preferences = [{ weight: 100, preference: onNode('NotIn', home) }];
    const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: preferences } };
    expect(await start('reader', { affinity })).to.equal(home);
    expect((await t.ns.exec('reader', ['cat', '/data/note'])).stdout).to.equal('kept');
  });

  it('is tied to the node of its first pod, and goes with its claim', async () => {
    const home = t.cluster.nodeNames.at(-1);
    const writer = await userOf('data', 'writer', { nodeSelector: { 'kubernetes.io/hostname': home } });
    const applied = await t.ns.apply([claim('data'), writer]);
    await waitUntilPodsAreReady(t.ns.pods('name=writer'));
    const [{ spec }] = await t.ns.get('PersistentVolumeClaim', 'data').list();
    const volume = t.cluster.get('PersistentVolume', spec.volumeName);
    const [{ spec: made }] = await volume.list();
    expect(made.nodeAffinity).to.deep.equal({ required: { nodeSelectorTerms: [onNode('In', home)] } });
    const hasFolder = async () => (await t.cluster.execOnNode(home, ['test', '-d', made.hostPath.path])).exitCode === 0;
    expect(await hasFolder()).to.equal(true);

    await applied.close();
    await waitUntilDeleted(volume);
    expect(await hasFolder()).to.equal(false);
  });

  it('is refused to a claim that several nodes would share', async () => {
    await t.ns.apply([claim('data', { accessModes: ['ReadWriteMany'] }), await userOf('data', 'writer')]);
    const isRefusal = ({ reason, message }) => reason === 'ProvisioningFailed' && message.includes('ReadWriteOnce');
    await waitUntil(t.ns.all('Event'), (events) => events.some(isRefusal), { timeout: 20_000 });
  });
});
