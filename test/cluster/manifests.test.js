import { join } from 'node:path';
import { expect } from 'chai';
import { fixtureContainer } from 'kubeproof';
import { useNamespace } from 'kubeproof/mocha';
import { fromJson } from '#framework/manifests/index';
import { runProgram } from '#framework/os/index';
import { documentWith, samples } from '../support/manifest-samples.js';
import { configMap, deployment, exists } from '../support/plain-objects.js';
import { rejectionOf } from '../support/rejection.js';
import { useFolders } from '../support/temporary-folder.js';

const crdOf = (group, kind, scope) => {
  const plural = `${kind.toLowerCase()}s`;
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
};

describe('applying manifests', () => {
  const t = useNamespace();
  const folderWith = useFolders();

  it('has a table of YAML samples that kubectl agrees with', async () => {
    const input = samples.map(([text]) => documentWith(text)).join('---\n');
    const args = ['patch', '--local', '--filename=-', '--type=merge', '--patch={}', '--output=json'];
    const { stdout } = await runProgram(await t.cluster.nodeProvider().tool('kubectl'), args, { input });
    const values = fromJson(`[${stdout.replaceAll('\n}\n{', '},{')}]`).map(({ value }) => value);
    expect(values).to.deep.equal(samples.map(([, value]) => value));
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

  it('installs, upgrades, tests and removes a Helm release, with its CRDs', async () => {
    const image = await t.cluster.fixtureImage();
    const crd = crdOf(`${t.ns.name}.example.test`, 'Gadget', 'Cluster');
    const chart = folderWith({
      'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0',
      'a,b.yaml': `image: ${image}`,
      'crds/gadget.yaml': JSON.stringify(crd),
      'templates/settings.yaml':
        'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {text: {{ toJson .Values.text }} }',
      'templates/stubborn.yaml': JSON.stringify(
        deployment('stubborn', 1, {
          containers: [fixtureContainer(image, { hold: true })],
          terminationGracePeriodSeconds: 600,
        }),
      ),
      'templates/test.yaml': `
apiVersion: v1
kind: Pod
metadata: { name: check, annotations: { helm.sh/hook: test } }
spec:
  restartPolicy: Never
  containers: [{ name: check, image: '{{ .Values.image }}', command: [sh, -c, 'echo checked; exit {{ .Values.code }}'] }]`,
    });
    const settings = t.ns.fetch({ apiVersion: 'v1', kind: 'ConfigMap', name: 'settings' });
    const valuesFiles = [join(chart, 'a,b.yaml')];
    const release = await t.ns.helm('shop', chart, { values: { text: 'a,b=$(c) "0555"', code: 0 }, valuesFiles });
    expect((await settings.get()).data.text).to.equal('a,b=$(c) "0555"');
    expect(await exists(t.cluster, crd)).to.equal(true);
    expect(await release.test()).to.match(/Succeeded[^]*checked/);
    expect((await rejectionOf(t.ns.helm('shop', chart))).message).to.match(/exists already/);

    await release.upgrade({ values: { text: 'no', code: 1 } });
    expect((await settings.get()).data.text).to.equal('no');
    expect((await rejectionOf(release.test())).message).to.match(/failed[^]*log of check:\n +checked/);

    await release.close();
    expect([await settings.list(), await t.ns.pods('app=stubborn').list(), await exists(t.cluster, crd)]).to.deep.equal(
      [[], [], false],
    );
  });
});
