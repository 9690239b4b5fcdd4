import { join } from 'node:path';
import { expect } from 'chai';
import { useNamespace } from 'kubeproof/mocha';
import { API_VERSIONS } from '#framework/cluster/typed-kinds';
import { fromJson, parseManifests } from '#framework/manifests/index';
import { runProgram } from '#framework/os/index';
import { crdOf, documentWith, rareSamples, samples } from '../support/manifest-samples.js';
import { configMap, exists } from '../support/plain-objects.js';
import { rejectionOf } from '../support/rejection.js';
import { useFolders } from '../support/temporary-folder.js';

describe('applying manifests', () => {
  const t = useNamespace();
  const folderWith = useFolders();

  it('has a table of YAML samples that kubectl agrees with', async () => {
    const input = samples.map(([text]) => documentWith(text)).join('---\n');
    const args = ['patch', '--local', '--filename=-', '--type=merge', '--patch={}', '--output=json'];
    const { stdout } = await runProgram(await t.cluster.nodeProvider().tool('kubectl'), args, { input });
    const values = fromJson(`[${stdout.replaceAll('\n}\n{', '},{')}]`).map(({ value }) => value);
    expect(values).to.deep.equal(samples.map(([, value]) => value));

    const rare = rareSamples.map(([text]) => documentWith(text)).join('---\n');
    const read = await parseManifests(rare, 'rare', { kubectl: () => t.cluster.nodeProvider().tool('kubectl') });
    expect(read.map(({ object }) => object.value)).to.deep.equal(rareSamples.map(([, value]) => value));
  });

  it('stores every field as written', async () => {
    const text = 'a\x7f\x85\u2028\ufeff\t😀 <&>';
    const yaml = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: only-web }
spec:
  podSelector: {}
  ingress: [{ from: [{ podSelector: { matchLabels: { app: web } } }] }]
---
# nothing here
---
apiVersion: apps/v1
kind: Deployment
metadata: { generateName: web- }
spec:
  replicas: 0
  selector: { matchLabels: &labels { app: web } }
  template:
    metadata: { labels: *labels }
    spec:
      containers: [{ name: web, image: 'shop/web:1' }]
      volumes: [{ name: scripts, configMap: { name: scripts, defaultMode: 0555 } }]`;
    const images = { 'shop/web': 'shop/web:2' };
    const [policy, deployment, stored] = await t.ns.apply([yaml, configMap('text', { text })], { images });
    const { volumes, containers } = deployment.spec.template.spec;
    expect(policy.spec.ingress[0].from).to.have.length(1);
    expect([volumes[0].configMap.defaultMode, containers[0].image]).to.deep.equal([365, 'shop/web:2']);
    expect(deployment.metadata.name).to.match(/^web-\w{5}$/);
    expect(deployment.metadata.creationTimestamp).to.be.a('Date');
    expect(stored.data.text).to.equal(text);
  });

  it('applies an instance that comes before its CRD, and removes both', async () => {
    const group = `${t.ns.name}.example.test`;
    const widget = `{ apiVersion: ${group}/v1, kind: Widget, metadata: { name: first }, spec: { id: 9007199254740993 } }`;
    const applied = await t.ns.apply([widget, crdOf(group, 'Widget', 'Namespaced')]);
    expect(applied.map(({ kind }) => kind)).to.deep.equal(['Widget', 'CustomResourceDefinition']);
    const path = `/apis/${group}/v1/namespaces/${t.ns.name}/widgets/first`;
    expect(await t.cluster.client.text({ path })).to.include('"id":9007199254740993');
    await applied.close();
    expect(await exists(t.cluster, applied[1])).to.equal(false);
  });

  it('applies a pod that comes before its namespace and priority class', async () => {
    const name = `${t.ns.name}-own`;
    const [pod] = await t.cluster.apply(`
apiVersion: v1
kind: Pod
metadata: { name: early, namespace: ${name} }
spec: { priorityClassName: ${name}, schedulerName: nobody, containers: [{ name: a, image: a }] }
---
{ apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: { name: ${name} }, value: 7 }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: ${name} } }`);
    expect(pod.spec).to.include({ priority: 7, serviceAccountName: 'default' });
  });

  it("names the file, line and object in the server's refusal", async () => {
    const file = join(
      folderWith({ 'app.yaml': '# app\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: Bad_Name}\n' }),
      'app.yaml',
    );
    const error = await rejectionOf(t.ns.applyFile(file));
    expect(error).to.include({ name: 'ApiError', code: 422, reason: 'Invalid' });
    expect(error.message).to.include(`${file}:2: ConfigMap Bad_Name: `);
  });

  it("creates an object once, with the server's warnings", async () => {
    const containers = [{ name: 'a', image: 'a' }];
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'a' },
      spec: { containers, nodeSelector: { 'beta.kubernetes.io/os': 'none' } },
    };
    expect((await t.ns.create(pod)).warnings)
      .to.have.length(1)
      .and.match(/beta\.kubernetes\.io\/os.*deprecated.*"kubernetes\.io\/os"/);
    expect(await rejectionOf(t.ns.create(pod))).to.include({ code: 409 });
    expect((await t.ns.ref(pod).get()).spec.containers[0].image).to.equal('a');
  });

  it('knows where each built-in kind is served', async () => {
    for (const kind of Object.keys(API_VERSIONS)) expect(await t.ns.all(kind).list(), kind).to.be.an('array');
  });

  it('refuses a misspelt field', async () => {
    expect((await rejectionOf(t.ns.apply({ ...configMap('a'), dtaa: {} }))).message).to.include('dtaa');
  });

  it('writes nothing on a dry run, or when a later object is unknown or misplaced', async () => {
    const first = configMap('first');
    const [judged] = await t.ns.apply(first, { dryRun: true });
    const unknown = await rejectionOf(t.ns.apply([first, { ...first, kind: 'ConfigMop' }]));
    const misplaced = await rejectionOf(t.ns.apply([first, configMap('b', {}, { namespace: 'prod' })]));
    expect(unknown.message).to.match(/inline object 2: ConfigMop first: the cluster has no kind/);
    expect(misplaced.message).to.match(/names the namespace prod/);
    expect(await exists(t.cluster, judged)).to.equal(false);
  });

  it('builds a kustomize folder', async () => {
    const folder = folderWith({
      'base/kustomization.yaml': 'configMapGenerator: [{ name: settings, literals: [colour=red] }]',
      'my overlay/kustomization.yaml': 'resources: [../base]\nnamePrefix: dev-',
    });
    const [stored] = await t.ns.applyFile(join(folder, 'my overlay'));
    expect(stored.metadata.name).to.match(/^dev-settings-/);
    expect(stored.data).to.deep.equal({ colour: 'red' });
  });

  it('acts as a ServiceAccount, and cleans up what that account could not', async () => {
    await t.ns.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: writer }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: writer }
subjects: [{ kind: ServiceAccount, name: default, namespace: ${t.ns.name} }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: writer }
rules: [{ apiGroups: [''], resources: [configmaps], verbs: [create, patch] }]`);
    const ns = t.cluster.as({ serviceAccount: 'default', namespace: t.ns.name }).namespace(t.ns.name);
    const [stored] = await ns.apply(configMap('allowed'));
    expect(await rejectionOf(ns.pods().list())).to.include({ code: 403 });
    expect((await rejectionOf(ns.exec('web', ['ls'], { container: 'web' }))).message).to.match(
      /serviceaccount.*pods\/exec/,
    );
    await ns.close();
    expect(await exists(t.cluster, stored)).to.equal(false);
  });

  it('gives a Job with no labels those of its template, as kubectl does, and still removes it', async () => {
    const pods = {
      metadata: { labels: { app: 'import' } },
      spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a' }] },
    };
    const job = {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'import' },
      spec: { suspend: true, template: pods },
    };
    const applied = await t.ns.apply(job);
    const [again] = await t.ns.apply(job);
    expect(again.metadata.labels)
      .to.deep.equal(again.spec.template.metadata.labels)
      .and.include({ app: 'import', 'job-name': 'import' });
    await applied.close();
    expect(await exists(t.cluster, again)).to.equal(false);
  });
});
