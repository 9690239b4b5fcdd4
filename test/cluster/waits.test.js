import { expect } from 'chai';
import {
  fixtureContainer,
  ipsOf,
  nameOf,
  podIPsFor,
  record,
  uidOf,
  waitUntil,
  waitUntilCondition,
  waitUntilCrdsAreEstablished,
  waitUntilDeleted,
  waitUntilEndpointsAreReady,
  waitUntilJobCompletes,
  waitUntilNodesAreReady,
  waitUntilPodsAreReady,
  waitUntilReady,
  waitUntilRolledOut,
  waitUntilSecretHas,
} from 'kubeproof';
import { restartApiServer } from 'kubeproof/faults';
import { concurrently, disruptive, useNamespace } from 'kubeproof/mocha';
import { deployment as deploymentOf } from '../support/plain-objects.js';
import { rejectionOf } from '../support/rejection.js';
import { useFolders } from '../support/temporary-folder.js';

const labels = { app: 'web' };
const core = (kind, name, rest) => ({ apiVersion: 'v1', kind, metadata: { name, labels }, ...rest });
const fetchOf = (t, { apiVersion, kind, metadata }) => t.ns.fetch({ apiVersion, kind, name: metadata.name });
const configMaps = (t) => t.ns.fetch({ apiVersion: 'v1', kind: 'ConfigMap', selector: labels });

async function podSpec(t, { hold, ready, ...container } = {}, rest = {}) {
  return {
    containers: [{ ...fixtureContainer(await t.cluster.fixtureImage(), { name: 'main', hold, ready }), ...container }],
    ...rest,
  };
}

async function applyPod(t, container, rest) {
  await t.ns.apply(core('Pod', 'web', { spec: await podSpec(t, container, rest) }));
  return t.ns.pods(labels);
}

async function applyWorkload(t, kind, spec, container) {
  const template = { metadata: { labels }, spec: await podSpec(t, container) };
  const workload = {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name: 'web' },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
  await t.ns.apply(workload);
  return fetchOf(t, workload);
}

const messageOf = async (wait) => (await rejectionOf(wait)).message;

concurrently('waits that pass only when it is so', { limit: 4 }, (scenario) => {
  const folderWith = useFolders();

  scenario('cover all that a Helm release holds', async (t) => {
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: t.ns.name } };
    const service = core('Service', 'web', { spec: { selector: labels, ports: [{ port: 8080 }] } });
    const objects = [role, service, deploymentOf('web', 1, await podSpec(t))];
    const chart = folderWith({
      'Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.0.0\n',
      'templates/all.yaml': objects.map((object) => JSON.stringify(object)).join('\n---\n'),
    });
    const ready = await waitUntilReady(await t.ns.helm('web', chart));
    expect(ready.map(({ kind }) => kind)).to.have.members(['ClusterRole', 'Service', 'Deployment']);
    expect(ready.find(({ kind }) => kind === 'Deployment').status.availableReplicas).to.equal(1);
  });
  for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet']) {
    scenario(`skip the old ready pods of a restarted ${kind}`, async (t) => {
      const workload = await applyWorkload(t, kind);
      const old = (await waitUntilPodsAreReady(t.ns.pods(labels))).map(uidOf);
      await workload.restart();
      const [fresh, left] = await Promise.all([
        waitUntilPodsAreReady(t.ns.pods(labels)),
        waitUntilRolledOut(workload).then(() => t.ns.pods().list()),
      ]);
      expect(fresh).to.have.length(old.length);
      expect([...fresh, ...left].map(uidOf).filter((uid) => old.includes(uid))).to.eql([]);
    });
  }

  scenario('give the IPs and endpoints of all the pods of a Deployment just scaled', async (t) => {
    const service = core('Service', 'web', {
      spec: { selector: labels, ports: [{ port: 8080 }], ipFamilyPolicy: 'PreferDualStack' },
    });
    await t.ns.apply(service);
    const deployment = await applyWorkload(t, 'Deployment');
    await waitUntilEndpointsAreReady(fetchOf(t, service), { count: 1 });
    await deployment.scale(2);
    const [ips] = await Promise.all([
      podIPsFor(t.cluster, t.ns.name, labels),
      waitUntilEndpointsAreReady(fetchOf(t, service)),
    ]);
    expect(ips).to.have.length(2 * t.cluster.ipFamilies.length);
    expect(ips).to.eql((await t.ns.pods().list()).flatMap(ipsOf));
    const slices = await t.ns.fetch({ apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' }).list();
    expect(slices.flatMap(({ endpoints }) => endpoints).flatMap(({ addresses }) => addresses)).to.have.members(ips);
  });

  scenario('do not count a Ready pod that is terminating', async (t) => {
    const pods = await applyPod(t, { hold: true });
    await waitUntilPodsAreReady(pods);
    await pods.delete();
    expect(await messageOf(waitUntilPodsAreReady(pods, { timeout: 1_000 }))).to.include('it is being deleted');
    await t.ns.fixture('web').exit(0);
    await waitUntilDeleted(pods);
  });

  scenario('do not count the old container of a pod whose image was changed', async (t) => {
    const pods = await applyPod(t, { hold: true });
    const [{ spec }] = await waitUntilPodsAreReady(pods);
    const setImage = (value) => pods.patch([{ op: 'replace', path: '/spec/containers/0/image', value }]);
    await setImage('127.0.0.1:1/web:2');
    await waitUntil(
      pods,
      ([{ metadata, status }]) => (status.observedGeneration ?? Infinity) >= (metadata.generation ?? 0),
    );
    expect(await messageOf(waitUntilPodsAreReady(pods, { timeout: 2_000 }))).to.include('container main still runs');
    await setImage(spec.containers[0].image);
    await t.ns.fixture('web').exit(0);
    await waitUntil(pods, ([{ status }]) => status.containerStatuses[0].restartCount > 0);
    await waitUntilPodsAreReady(pods);
  });

  scenario('outlast a missing ConfigMap, and name it at a timeout', async (t) => {
    const pods = await applyPod(t, { envFrom: [{ configMapRef: { name: 'late' } }] });
    await waitUntil(pods, ([pod]) => JSON.stringify(pod.status).includes('CreateContainerConfigError'));
    expect(await messageOf(waitUntilPodsAreReady(pods, { timeout: 1_000 }))).to.match(
      /did not become ready.*configmap "late" not found/s,
    );
    await t.ns.apply(core('ConfigMap', 'late'));
    await waitUntilPodsAreReady(pods);
  });

  scenario('follow a custom resource from before its CRD exists, by generation', async (t) => {
    const group = `${t.ns.name}.kubeproof.test`;
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const versions = [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }];
    const spec = { group, scope: 'Namespaced', names: { kind: 'Widget', plural: 'widgets' }, versions };
    const crd = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `widgets.${group}` },
      spec,
    };
    const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'a' }, spec: { size: 1 } };
    const widgets = fetchOf(t, widget);
    const ready = waitUntilCondition(widgets, 'Ready');
    await t.ns.apply([crd, widget]);
    await waitUntilCrdsAreEstablished(fetchOf(t, crd));
    await widgets.patch(
      { status: { observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] } },
      { subresource: 'status' },
    );
    expect((await ready)[0].metadata.creationTimestamp).to.be.a('date');
    await widgets.patch({ spec: { size: 2 } });
    expect(await messageOf(waitUntilCondition(widgets, 'Ready', { timeout: 1_000 }))).to.include(
      'not yet seen generation 2',
    );
  });

  scenario("wait for nodes and for a Secret's keys", async (t) => {
    const nodes = t.cluster.fetch({ apiVersion: 'v1', kind: 'Node' });
    expect((await waitUntilNodesAreReady(nodes)).map(nameOf)).to.have.members([...t.cluster.nodeNames]);
    const secret = core('Secret', 'login', { stringData: { user: 'a-user-name' } });
    await t.ns.apply(secret);
    await waitUntilSecretHas(fetchOf(t, secret), ['user']);
    expect(await messageOf(waitUntilSecretHas(fetchOf(t, secret), ['user', 'key'], { timeout: 1_000 }))).to.include(
      'it lacks key',
    );
  });
});

concurrently('waits that say why', { limit: 4 }, (scenario) => {
  scenario('end within 2 s of ErrImageNeverPull, with the fix and the line', async (t) => {
    const pods = await applyPod(t, { image: 'shop/never-loaded:dev', imagePullPolicy: 'Never' });
    const shown = waitUntil(pods, ([pod]) => JSON.stringify(pod.status).includes('ErrImageNeverPull')).then(() =>
      performance.now(),
    );
    const error = await rejectionOf(waitUntilPodsAreReady(pods));
    expect(performance.now() - (await shown)).to.be.below(2_000);
    expect(error.message).to.match(
      /cannot become ready.*0 ready, 1 stuck.*fix: await cluster.loadImage\('shop\/never-loaded:dev'\)/s,
    );
    expect(error.stack.split('\n').find((line) => line.startsWith('    at '))).to.include('waits.test.js');
    expect(await messageOf(waitUntilPodsAreReady(pods, { failFast: false, timeout: 500 }))).to.include(
      'did not become ready in 500 ms',
    );
  });

  scenario('end on an invalid image name', async (t) => {
    expect(await messageOf(waitUntilPodsAreReady(await applyPod(t, { image: 'Not/Valid::x' })))).to.match(
      /cannot become.*InvalidImageName/s,
    );
  });

  scenario('name the pull policy when a :latest image is pulled', async (t) => {
    // The registry is the node's own loopback, where nothing listens.
    const pods = await applyPod(t, { image: '127.0.0.1:1/web:latest', imagePullPolicy: undefined });
    await waitUntil(pods, ([pod]) => /ErrImagePull|ImagePullBackOff/.test(JSON.stringify(pod.status)));
    expect(await messageOf(waitUntilPodsAreReady(pods, { timeout: 1_000 }))).to.match(
      /did not become ready.*imagePullPolicy is Always/s,
    );
  });

  scenario('end on a failed Job, with its logs and without its Secret', async (t) => {
    const container = {
      command: ['sh', '-c', 'echo "no login with $key"; exit 3'],
      envFrom: [{ secretRef: { name: 'login' } }],
    };
    const template = { spec: await podSpec(t, container, { restartPolicy: 'Never' }) };
    const job = {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'migrate' },
      spec: { backoffLimit: 0, template },
    };
    await t.ns.apply([core('Secret', 'login', { stringData: { key: 'open-sesame-1' } }), job]);
    const message = await messageOf(waitUntilJobCompletes(fetchOf(t, job)));
    expect(message).to.match(/cannot complete.*BackoffLimitExceeded.*exited 3.*\| no login with open-sesame-1/s);
    expect(await messageOf(waitUntilPodsAreReady(t.ns.pods()))).to.match(/cannot become ready.*nothing replaces it/s);
  });

  scenario('end on a crash loop, with the last log lines', async (t) => {
    const pods = await applyPod(t, { command: ['sh', '-c', 'echo out of cheese; exit 1'] });
    expect(await messageOf(waitUntilPodsAreReady(pods, { failFast: { restarts: 1 } }))).to.match(
      /cannot become.*1 restart.*\| out of cheese/s,
    );
  });

  scenario('end on a missed progress deadline', async (t) => {
    const deployment = await applyWorkload(t, 'Deployment', { progressDeadlineSeconds: 2 }, { ready: false });
    expect(await messageOf(waitUntilRolledOut(deployment))).to.match(/cannot roll out.*ProgressDeadlineExceeded/s);
  });

  for (const [kind, spec, reason] of [
    ['StatefulSet', { updateStrategy: { type: 'OnDelete', rollingUpdate: null } }, 'updates only OnDelete'],
    ['Deployment', { paused: true }, 'it is paused'],
  ]) {
    scenario(`end on a ${kind} that will not update, since ${reason}`, async (t) => {
      const workload = await applyWorkload(t, kind);
      await waitUntilRolledOut(workload);
      await workload.patch({ spec });
      await workload.restart();
      expect(await messageOf(waitUntilRolledOut(workload)))
        .to.include('cannot roll out')
        .and.include(reason);
      expect(await messageOf(waitUntilPodsAreReady(t.ns.pods(labels))))
        .to.include('cannot become')
        .and.include(reason);
    });
  }

  scenario("show the warning of a pod's claim", async (t) => {
    const resources = { requests: { storage: '1Mi' } };
    await t.ns.apply(
      core('PersistentVolumeClaim', 'data', {
        spec: { storageClassName: 'absent', accessModes: ['ReadWriteOnce'], resources },
      }),
    );
    const pods = await applyPod(t, {}, { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] });
    await waitUntil(t.ns.fetch({ apiVersion: 'v1', kind: 'Event' }), (events) =>
      events.some(({ reason }) => reason === 'ProvisioningFailed'),
    );
    expect(await messageOf(waitUntilPodsAreReady(pods, { timeout: 1_000 }))).to.match(
      /its claim data is Pending.*"absent" not found/s,
    );
  });

  scenario('end on a 403', async (t) => {
    const pods = t.cluster.as({ user: 'nobody' }).pods(t.ns.name);
    expect(await messageOf(waitUntilPodsAreReady(pods))).to.match(
      /cannot become ready.*403 Forbidden.*"nobody" cannot list/s,
    );
  });

  scenario('explain an unschedulable pod, and show near misses for a wrong selector', async (t) => {
    const pods = await applyPod(t, {}, { nodeSelector: { disk: 'none' } });
    await waitUntilCondition(pods, 'PodScheduled', { status: 'False' });
    expect(await messageOf(waitUntilPodsAreReady(pods, { timeout: 1_000 }))).to.match(
      /did not become ready.*Unschedulable.*selector/s,
    );
    expect(await messageOf(waitUntilPodsAreReady(t.ns.pods('app=wbe'), { timeout: 1_000 }))).to.match(
      /nothing matches.*near misses:\s+web {2}app=web/s,
    );
  });

  scenario("explain a quota's refusal, which leaves no pod", async (t) => {
    const quota = core('ResourceQuota', 'none', { spec: { hard: { pods: '0' } } });
    await t.ns.apply(quota);
    await waitUntil(fetchOf(t, quota), ([{ status }]) => status?.used !== undefined);
    await applyWorkload(t, 'Deployment');
    await waitUntil(t.ns.fetch({ apiVersion: 'v1', kind: 'Event' }), (events) =>
      events.some(({ reason }) => reason === 'FailedCreate'),
    );
    expect(await messageOf(waitUntilPodsAreReady(t.ns.pods(labels), { timeout: 1_000 }))).to.match(
      /cannot make pods.*exceeded quota/s,
    );
  });

  scenario('name the finalizer that holds an object', async (t) => {
    await t.ns.apply({ ...core('ConfigMap'), metadata: { name: 'held', labels, finalizers: ['kubeproof.test/hold'] } });
    await configMaps(t).delete();
    expect(await messageOf(waitUntilDeleted(configMaps(t), { timeout: 1_000 }))).to.include(
      'the finalizer kubeproof.test/hold holds it',
    );
    await configMaps(t).patch({ metadata: { finalizers: null } });
    await waitUntilDeleted(configMaps(t));
  });
});

describe('a history on a real API server', () => {
  const t = useNamespace();
  async function flicker(name) {
    await t.ns.apply(core('ConfigMap', name));
    await configMaps(t).delete();
  }

  it('has seen every object that came and went just before the check', async () => {
    const history = await record(configMaps(t));
    for (let round = 1; round <= 10; round++) {
      await flicker(`brief-${round}`);
      expect(await history.changes()).to.have.length(2 * round);
    }
    expect(await messageOf(history.never((all) => all.length > 0))).to.include('+ brief-1');
  });

  it('catches up with Events, which have no watch cache', async () => {
    const history = await record(t.ns.fetch({ apiVersion: 'v1', kind: 'Event' }));
    for (let round = 0; round < 15; round++) await flicker('elsewhere');
    expect(await history.changes()).to.eql([]);
  });

  disruptive('lives through an API server restart, and so does a wait', async () => {
    const history = await record(configMaps(t));
    const wait = waitUntil(configMaps(t), ([found]) => nameOf(found) === 'last', { timeout: 120_000 });
    await flicker('before');
    await restartApiServer(t.cluster);
    await flicker('after');
    await t.ns.apply(core('ConfigMap', 'last'));
    await wait;
    const changes = (await history.changes()).map(({ type, object }) => `${type} ${nameOf(object)}`);
    expect(changes).to.eql(['added before', 'deleted before', 'added after', 'deleted after', 'added last']);
  });
});
