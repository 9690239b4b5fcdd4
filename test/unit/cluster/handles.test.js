import { expect } from 'chai';
import {
  attachToPod,
  containersOnNode,
  createServiceAccount,
  createServingCertificate,
  defineKind,
  nameOf,
  podIPsFor,
  signalContainer,
} from 'kubeproof';
import { openCluster } from '#framework/cluster/index';
import { Refusal, useFakeCluster } from '../../support/fake-cluster.js';
import { crdOf } from '../../support/manifest-samples.js';
import { configMap } from '../../support/plain-objects.js';
import { rejectionOf } from '../../support/rejection.js';

describe('the handles', () => {
  let cluster, ns;
  afterEach(() => cluster.close());
  const t = useFakeCluster();
  beforeEach(async () => {
    cluster = await openCluster({ name: 'fake', kubeconfigPath: t.fake.kubeconfig });
    ns = cluster.namespace('default');
  });

  const pods = { apiVersion: 'v1', kind: 'Pod' };
  const mistakes = [
    [() => ns.pods(undefined), /selector must be/],
    [() => ns.pods(''), /selector must be/],
    [() => ns.fetch(configMap('a')), /is a manifest/],
    [() => ns.fetch({ ...pods, namespace: 'prod' }), /namespace must be 'default'.*\n.*cluster\.fetch/],
    [() => ns.apply(configMap('a'), { dryrun: true }), /did you mean "dryRun"/],
    [() => ns.apply(configMap('a'), configMap('b')), /options\.apiVersion is not known/],
    [() => ns.apply(configMap('a'), { images: { web: undefined } }), /images\.web must be/],
    [() => ns.helm('shop', 'chart', { replicas: 2 }), /options\.replicas is not known/],
    [() => ns.helm(undefined, 'chart'), /release must be/],
    [() => ns.get('Deploymnet', 'web'), /did you mean 'Deployment'/],
    [() => ns.get('Pod'), /name must be/],
    [() => ns.all('Pod', undefined), /selector must be/],
    [() => ns.ref({ ...pods, metadata: { generateName: 'web-' } }), /metadata\.name must be/],
    [() => ns.ref({ ...pods, metadata: { name: 'web', namespace: 'prod' } }), /namespace must be 'default'/],
    [() => ns.create(configMap('a'), { force: true }), /force is not known/],
    [() => defineKind({ kind: 'Widget' }), /apiVersion is missing/],
    [() => ns.logs('web', 'sidecar'), /options must be an object/],
    [() => cluster.pods('app=web'), /namespace must be the name of a namespace/],
    [() => cluster.fetch({ ...pods, namespace: undefined }), /query\.namespace must be/],
    [() => cluster.namespace(''), /name must be/],
    [() => cluster.apply(configMap('a'), { namespace: undefined }), /options\.namespace must be/],
    [() => cluster.as({ serviceAccount: 'a', namespace: 'b', groups: ['c'] }), /groups is not known/],
    [() => podIPsFor(ns, 'default', 'app=web'), /cluster must be a Cluster/],
    [() => attachToPod(ns, 'web', { stdin: 'a' }), /options\.until is missing/],
    [() => containersOnNode(cluster, 'web'), /pod must be a pod/],
    [() => signalContainer(cluster, { metadata: {} }), /signal must be/],
    [() => createServiceAccount(ns, 'robot', { rules: [], clusterRole: 'view' }), /clusterRole is not known/],
    [() => createServingCertificate(cluster, 'hook'), /ns must be a Namespace/],
  ];

  it('refuse what they do not understand, and send nothing', async () => {
    const sent = t.fake.requests.length;
    for (const [call, message] of mistakes)
      expect((await rejectionOf(Promise.resolve().then(call))).message, String(call)).to.match(message);
    expect(t.fake.requests).to.have.length(sent);
  });

  it("take no selector for every pod, and the query of the namespace's own fetch", async () => {
    t.fake.put({ kind: 'Pod', metadata: { name: 'web', namespace: 'default' } });
    for (const fetch of [ns.pods(), cluster.pods('default'), ns.fetch(ns.pods().query)])
      expect(await fetch.list()).to.have.length(1);
  });

  it('fetch by the name of a kind, by a defined kind, and by an object', async () => {
    const Widget = defineKind({ apiVersion: 'example.test/v1', kind: 'Widget' });
    const objects = [
      configMap('a'),
      configMap('b', {}, { labels: { app: 'b' } }),
      { ...Widget, metadata: { name: 'w' } },
    ];
    await ns.apply([crdOf('example.test', 'Widget', 'Namespaced'), ...objects]);
    const fetches = [
      ns.get('ConfigMap', 'a'),
      ns.all('ConfigMap'),
      ns.all('ConfigMap', 'app=b'),
      ns.ref(objects[0]),
      ns.get(Widget, 'w'),
      cluster.all(Widget),
      cluster.get('Node', 'node'),
    ];
    const found = await Promise.all(fetches.map(async (fetch) => (await fetch.list()).map(nameOf).join()));
    expect(found).to.deep.equal(['a', 'a,b', 'b', 'a', 'w', 'w', 'node']);
  });

  it('create an object once, and leave it alone when a second try is refused', async () => {
    const created = await ns.create(configMap('a', { n: '1' }));
    const other = cluster.namespace('default');
    expect(await rejectionOf(other.create(configMap('a', { n: '2' })))).to.include({
      code: 409,
      reason: 'AlreadyExists',
    });
    await other.close();
    expect(t.fake.get('ConfigMap', 'a', 'default').data).to.deep.equal({ n: '1' });
    await created.close();
    expect(t.fake.list('ConfigMap')).to.deep.equal([]);
  });

  it("give the server's warnings", async () => {
    const headers = ['299 - "say \\"no\\", twice"', Buffer.from('299 - "größe"').toString('latin1')];
    expect((await ns.apply(configMap('quiet'))).warnings).to.deep.equal([]);
    t.fake.intercept = ({ response }) => void response.setHeader('Warning', headers);
    for (const { warnings } of [await ns.apply(configMap('a')), await ns.create(configMap('b'))])
      expect(warnings).to.deep.equal(['say "no", twice', 'größe']);
  });

  it('add no label where the server would give those of the template, and still clean up', async () => {
    const applied = await ns.apply([
      { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'a' } },
      { apiVersion: 'v1', kind: 'ReplicationController', metadata: { name: 'a', labels: {} } },
      { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'b', labels: { app: 'b' } } },
    ]);
    const labels = applied.map(({ metadata }) => Object.keys(metadata.labels ?? {}));
    expect(labels).to.deep.equal([[], [], ['app', 'kubeproof.test/run']]);
    await applied.close();
    expect([...t.fake.list('Job'), ...t.fake.list('ReplicationController')]).to.deep.equal([]);
  });

  it('follow a CRD that is made again with another scope', async () => {
    const namespaces = [];
    for (const scope of ['Namespaced', 'Cluster']) {
      const definition = await cluster.apply(crdOf('example.test', 'Widget', scope));
      const applied = await ns.apply({ apiVersion: 'example.test/v1', kind: 'Widget', metadata: { name: 'a' } });
      namespaces.push(applied[0].metadata.namespace);
      await applied.close();
      await definition.close();
    }
    expect(namespaces).to.deep.equal(['default', undefined]);
  });

  it('apply a custom resource right after its CRD, though the server lists the kind late', async () => {
    let misses = 3;
    t.fake.intercept = ({ path }) => {
      if (path === '/apis/example.test/v1' && misses-- > 0) throw new Refusal(404, 'NotFound');
    };
    await cluster.apply(crdOf('example.test', 'Widget', 'Namespaced'));
    const [widget] = await ns.apply({ apiVersion: 'example.test/v1', kind: 'Widget', metadata: { name: 'a' } });
    expect(widget.metadata.namespace).to.equal('default');
  });
});
