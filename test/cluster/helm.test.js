// Runs with the cluster's own helm, or with the one that the variable HELM names.
import { join } from 'node:path';
import { expect } from 'chai';
import { fixtureContainer } from 'kubeproof';
import { useNamespace } from 'kubeproof/mocha';
import { stringify } from 'yaml';
import { openCluster } from '#framework/cluster/index';
import { crdOf } from '../support/manifest-samples.js';
import { startScript } from '../support/node-script.js';
import { deployment, exists } from '../support/plain-objects.js';
import { rejectionOf } from '../support/rejection.js';
import { useFolders } from '../support/temporary-folder.js';

const RBAC = 'rbac.authorization.k8s.io/v1';
const role = (name, annotations) => ({ apiVersion: RBAC, kind: 'ClusterRole', metadata: { name, annotations } });
const hookOn = (event, policy) => ({ 'helm.sh/hook': event, ...(policy && { 'helm.sh/hook-delete-policy': policy }) });

describe('a Helm release', () => {
  const t = useNamespace();
  const folderWith = useFolders();
  let ns, image;

  async function open() {
    const { name, kubeconfigPath, provider } = t.cluster;
    const tool = async (program) => (program === 'helm' && process.env.HELM) || provider.tool(program);
    const cluster = await openCluster({ name, kubeconfigPath, provider, tool });
    t.defer(() => cluster.close());
    return cluster;
  }

  beforeEach(async () => {
    ns = (await open()).namespace(t.ns.name);
    image = await t.cluster.fixtureImage();
  });

  const chartOf = (files) =>
    folderWith({
      'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0',
      ...Object.fromEntries(
        Object.entries(files).map(([path, one]) => [path, typeof one === 'string' ? one : JSON.stringify(one)]),
      ),
    });
  const running = (script) => ({
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 0,
    containers: [{ name: 'main', image, command: ['sh', '-c', script] }],
  });
  const hookJob = (annotations, script) => ({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'migrate', annotations },
    spec: { backoffLimit: 0, template: { spec: running(script) } },
  });

  it('is installed, upgraded, tested and removed, with its CRDs', async () => {
    const crd = crdOf(`${ns.name}.example.test`, 'Gadget', 'Cluster');
    const gadget = { apiVersion: `${crd.spec.group}/v1`, kind: 'Gadget', metadata: { name: 'first' } };
    const stubborn = { containers: [fixtureContainer(image, { hold: true })], terminationGracePeriodSeconds: 600 };
    const onWindows = { nodeSelector: { 'kubernetes.io/os': 'windows' }, containers: [{ name: 'a', image }] };
    const { selector, template } = deployment('windows', 1, onWindows).spec;
    const chart = chartOf({
      'a,b.yaml': 'colour: red',
      'crds/gadget.yaml': crd,
      'templates/gadget.yaml': gadget,
      'templates/settings.yaml':
        'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {text: {{ toJson .Values.text }}, colour: {{ .Values.colour }} }',
      'templates/stubborn.yaml': deployment('stubborn', 1, stubborn),
      'templates/idle.yaml': deployment('idle', 0, onWindows),
      'templates/windows.yaml': {
        apiVersion: 'apps/v1',
        kind: 'DaemonSet',
        metadata: { name: 'windows' },
        spec: { selector, template },
      },
      'templates/test.yaml': {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'check', annotations: hookOn('test') },
        spec: running('echo checked; exit {{ .Values.code }}'),
      },
    });
    const settings = ns.fetch({ apiVersion: 'v1', kind: 'ConfigMap', name: 'settings' });
    const valuesFiles = [join(chart, 'a,b.yaml')];
    const release = await ns.helm('shop', chart, { values: { text: 'a,b=$(c) "0555"', code: 0 }, valuesFiles });
    expect((await settings.get()).data).to.deep.equal({ text: 'a,b=$(c) "0555"', colour: 'red' });
    expect(await exists(t.cluster, crd)).to.equal(true);
    expect(await release.test()).to.match(/Succeeded[^]*checked/);
    expect((await rejectionOf(ns.helm('shop', chart))).message).to.match(/exists already/);

    const idle = ns.fetch({ apiVersion: 'apps/v1', kind: 'Deployment', name: 'idle' });
    await idle.scale(1);
    await release.upgrade({ values: { text: 'no', code: 1 } });
    expect((await idle.get()).spec.replicas).to.equal(0);
    expect((await settings.get()).data).to.deep.equal({ text: 'no', colour: 'red' });
    expect((await rejectionOf(release.test())).message).to.match(/failed[^]*log of check:\n +checked/i);

    await release.close();
    const left = [await settings.list(), await ns.pods('app=stubborn').list(), await exists(t.cluster, crd)];
    expect(left).to.deep.equal([[], [], false]);
  });

  it('takes its cluster-wide hooks with it, and puts back those that were there before', async () => {
    const named = (suffix) => `${ns.name}-${suffix}`;
    const roles = t.cluster.fetch({ apiVersion: RBAC, kind: 'ClusterRole' });
    const found = async () => (await roles.list()).filter(({ metadata }) => metadata.name.startsWith(ns.name));
    const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
    for (const name of [named('replaced'), named('used-up')]) {
      await t.cluster.client.request({
        method: 'POST',
        path: `/apis/${RBAC}/clusterroles`,
        body: { ...role(name), rules },
      });
      t.defer(() => t.cluster.fetch({ apiVersion: RBAC, kind: 'ClusterRole', name }).delete());
    }
    const chart = chartOf({
      'templates/new.yaml': role(named('new'), hookOn('pre-install')),
      'templates/random.yaml': role(named('x{{ randNumeric 8 }}'), hookOn('post-install,pre-upgrade')),
      'templates/last.yaml': role(named('last'), hookOn('post-delete')),
      'templates/replaced.yaml': role(named('replaced'), hookOn('pre-install')),
      'templates/used-up.yaml': role(named('used-up'), hookOn('pre-install', 'before-hook-creation,hook-succeeded')),
      'templates/kept.yaml': role(named('kept'), { 'helm.sh/resource-policy': 'keep' }),
    });
    const release = await ns.helm('shop', chart);
    await release.upgrade();
    expect(await found()).to.have.length(5);

    await release.close();
    const summary = async () => (await found()).map((one) => `${one.metadata.name} ${one.rules?.length ?? 0}`);
    expect(await summary()).to.deep.equal([named('kept 0'), named('replaced 1'), named('used-up 1')]);
    await ns.close();
    expect(await summary()).to.deep.equal([named('replaced 1'), named('used-up 1')]);
  });

  it('is taken back by the next run, with its hooks and CRDs, if its process is killed', async () => {
    const made = [crdOf(`${ns.name}.example.test`, 'Gadget', 'Cluster'), role(ns.name, hookOn('pre-install'))];
    const chart = chartOf({ 'crds/gadget.yaml': made[0], 'templates/hook.yaml': made[1] });
    const script = startScript(`
      import { startCluster } from 'kubeproof';
      await (await startCluster()).namespace('${ns.name}').helm('shop', ${JSON.stringify(chart)});
      console.log('installed');
      process.stdin.resume();`);
    t.defer(() => script.child.kill('SIGKILL'));
    await script.printed('installed');
    script.child.kill('SIGKILL');
    await script.ended;
    const left = () => Promise.all(made.map((object) => exists(t.cluster, object)));
    expect(await left()).to.deep.equal([true, true]);
    await open();
    expect(await left()).to.deep.equal([false, false]);
  });

  it('leaves a CRD that was there before as it was', async () => {
    const crd = crdOf(`${ns.name}.example.test`, 'Gadget', 'Cluster');
    const [before] = await ns.apply(crd);
    const newer = { ...crd, spec: { ...crd.spec, names: { ...crd.spec.names, shortNames: ['gd'] } } };
    await (await ns.helm('shop', chartOf({ 'crds/gadget.yaml': newer }))).close();
    const after = await ns.fetch({ apiVersion: crd.apiVersion, kind: crd.kind, name: crd.metadata.name }).get();
    expect([after.metadata.uid, after.spec]).to.deep.equal([before.metadata.uid, before.spec]);
  });

  it('removes the CRDs and hooks of a chart that cannot be rendered without its CRDs', async () => {
    const crds = ['Gadget', 'Widget'].map((kind) => crdOf(`${ns.name}.example.test`, kind, 'Cluster'));
    const hook = role(ns.name, hookOn('pre-install'));
    const chart = chartOf({
      'crds/gadget.yaml': stringify(crds[0]),
      'crds/widget.yaml': stringify(crds[1]),
      'templates/check.yaml': `{{ if not (.Capabilities.APIVersions.Has "${ns.name}.example.test/v1") }}{{ fail "no CRD" }}{{ end }}`,
      'templates/hook.yaml': hook,
    });
    const left = () => Promise.all([...crds, hook].map((object) => exists(t.cluster, object)));
    const release = await ns.helm('shop', chart);
    expect(await left()).to.deep.equal([true, true, true]);
    await release.close();
    expect(await left()).to.deep.equal([false, false, false]);
  });

  it('shows the log of a hook that failed, though helm deleted it', async () => {
    const job = hookJob(hookOn('pre-install', 'hook-failed'), 'echo no such table; exit 1');
    const error = await rejectionOf(ns.helm('shop', chartOf({ 'templates/job.yaml': job })));
    expect(error.message).to.match(/pre-install[^]*log of migrate-\w+:\n +no such table/);
  });

  it('shows the log of a hook that outlasts the timeout', async () => {
    const job = hookJob(hookOn('pre-upgrade'), 'echo waiting for the database; sleep 600');
    const release = await ns.helm('shop', chartOf({ 'templates/job.yaml': job }));
    const error = await rejectionOf(release.upgrade({ timeout: 12_000 }));
    expect(error.message).to.match(/timed out[^]*log of migrate-\w+:\n +waiting for the database/);
  });

  it('is removed although its pre-delete hook fails, and says so', async () => {
    const kept = role(ns.name);
    const job = hookJob(hookOn('pre-delete'), 'echo no backup; exit 1');
    const release = await ns.helm('shop', chartOf({ 'templates/job.yaml': job, 'templates/role.yaml': kept }));
    expect((await rejectionOf(release.close())).message).to.include('no backup');
    expect(await exists(t.cluster, kept)).to.equal(false);
  });
});
