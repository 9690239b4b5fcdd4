// The driver of a Deployment, StatefulSet or DaemonSet. Its template gets a relay as a sidecar (workload-template.ts),
// and each pod that comes of it gets a tunnel.
//
// The kubelet restarts a container at once only the first time, so a crash takes the whole pod. Deleting a pod would
// give its process a SIGTERM, and killing the process first would race with its restart. So the relay freezes it, the
// pod is deleted, and then the relay kills it.
import { randomUUID } from 'node:crypto';
import type { V1ConfigMap, V1Deployment, V1Lease, V1Pod, V1PodTemplateSpec } from '@kubernetes/client-node';
import { type ApiClient, unlessStatus } from '../api/index.js';
import {
  inject,
  INTERCEPTED_ANNOTATION,
  isDoomed,
  isInDoomedNamespace,
  keyOf,
  namespaceRef,
  type Plan,
} from '../cleanup/index.js';
import { dialPod, openTunnel, pullSecretOf, type Relay, selfSigned, stateOf, type Tunnel } from '../cluster/index.js';
import { FAULT_TIMEOUT, UNTIL_DEADLINE } from '../nodes/index.js';
import {
  containerStatusesOf,
  DAEMON_SET,
  DEPLOYMENT,
  isFinished,
  isKind,
  isPodReady,
  isTerminating,
  nameOf,
  POD,
  selectorOf,
  STATEFUL_SET,
  uidOf,
} from '../objects/index.js';
import { podPath } from '../pods/index.js';
import { abortable, currentScope, resourceOf, withDeadline, within } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { waitUntil, waitUntilRolledOut } from '../wait/index.js';
import { Fetch, observe } from '../watch/index.js';
import type { Driver, ListeningProxy } from './driver.js';
import { assertNoBypass, atWork, relayTo, SERVER_NAME } from './relayed.js';
import type { WorkloadTarget } from './types.js';
import { chooseContainer, RELAY, rerouted, userForRelay } from './workload-template.js';

type Workload = V1Deployment & { spec: { template: V1PodTemplateSpec; updateStrategy?: { type?: string } } };

/** Distroless images have it, and so most operators. */
const LIKELY_USER = 65532;

const isWork = ({ resource }: { resource: string }) => resource !== '' && resource !== 'leases';
const statusOf = (pod: V1Pod, container: string) => containerStatusesOf(pod).find(({ name }) => name === container);
const markOf = ({ metadata }: V1PodTemplateSpec) => metadata?.annotations?.[INTERCEPTED_ANNOTATION];

/** The pods of one workload. Others may have the same labels. */
class Pods {
  readonly fetch: Fetch<V1Pod>;
  readonly namespace: string;

  constructor(
    private readonly api: ApiClient,
    private readonly workload: Workload,
  ) {
    this.namespace = workload.metadata?.namespace ?? '';
    this.fetch = new Fetch(api, { ...POD, namespace: this.namespace, selector: selectorOf(workload.spec.selector) });
  }

  private readonly isOwn = (pod: V1Pod): boolean => {
    const { uid, name } = pod.metadata?.ownerReferences?.find(({ controller }) => controller) ?? {};
    const replicaSet = `${nameOf(this.workload)}-${pod.metadata?.labels?.['pod-template-hash']}`;
    return !isFinished(pod) && (uid === uidOf(this.workload) || name === replicaSet);
  };

  async until(description: string, check: (pods: V1Pod[]) => boolean): Promise<V1Pod[]> {
    const options = { ...UNTIL_DEADLINE, allowEmpty: true, description };
    return (await waitUntil(this.fetch, (all) => check(all.filter(this.isOwn)), options)).filter(this.isOwn);
  }

  async delete(pods: V1Pod[]): Promise<void> {
    for (const pod of pods) {
      const [path, body] = [
        podPath({ namespace: this.namespace, name: nameOf(pod) }),
        { preconditions: { uid: uidOf(pod) } },
      ];
      await this.api.text({ method: 'DELETE', path, body }).catch(unlessStatus(404, 409));
    }
  }

  /** A leader that is gone would keep its successor waiting until its Lease expires. */
  async releaseLeases(gone: V1Pod[]): Promise<void> {
    const path = `/apis/coordination.k8s.io/v1/namespaces/${this.namespace}/leases`;
    const leases = await this.api.request<{ items: V1Lease[] }>({ path }).catch(unlessStatus(403));
    for (const lease of leases?.items ?? []) {
      if (!gone.some((pod) => nameOf(pod) === lease.spec?.holderIdentity?.split('_')[0])) continue;
      const body = { metadata: { resourceVersion: lease.metadata?.resourceVersion }, spec: { holderIdentity: '' } };
      const request = {
        method: 'PATCH',
        path: `${path}/${nameOf(lease)}`,
        contentType: 'application/merge-patch+json',
      };
      await this.api.text({ ...request, body }).catch(unlessStatus(403, 404, 409));
    }
  }
}

/** Keeps a tunnel to the relay of each pod that has the mark, whoever replaces the pods. */
function followRelays({ fetch, namespace }: Pods, mark: string, relay: Relay, proxy: ListeningProxy) {
  const [open, all] = [new Map<string, Tunnel>(), new Set<Tunnel>()];
  let failure: string | undefined;
  function tunnelTo(name: string): Tunnel {
    const dial = (signal: AbortSignal) => dialPod({ api: fetch.api, namespace, name }, relay.controlPort, signal);
    const tunnel = open.get(name) ?? openTunnel({ key: relay.key, dial, port: () => proxy.port });
    open.set(name, tunnel);
    all.add(tunnel);
    return tunnel;
  }
  const hasRelay = (pod: V1Pod) => markOf(pod) === mark && !isFinished(pod) && statusOf(pod, RELAY)?.containerID;
  const observation = observe(fetch, {
    onState(list) {
      const names = list.filter(hasRelay).map(nameOf);
      names.forEach(tunnelTo);
      for (const [name, tunnel] of open) if (!names.includes(name) && open.delete(name)) void tunnel.close();
    },
    onError: ({ message }) => (failure = `  its pods cannot be followed: ${message}`),
  });
  return {
    all,
    tunnelTo,
    explain: () => failure ?? [...open.values()].map((tunnel) => tunnel.explain()).find(Boolean) ?? proxy.explain(),
    async close() {
      observation.close();
      await Promise.all([...all].map((tunnel) => tunnel.close()));
    },
  };
}

async function readWorkload(api: ApiClient, fetch: WorkloadTarget['workload']) {
  if (!isKind(fetch.query, DEPLOYMENT, STATEFUL_SET, DAEMON_SET)) {
    const fix = "give its Deployment, StatefulSet or DaemonSet, as in ns.get('Deployment', 'operator')";
    throw new SetupError(`${String(fetch)} cannot be intercepted`, fix);
  }
  const { name = '', namespace } = (await fetch.get()).metadata ?? {};
  const ref = { apiVersion: fetch.query.apiVersion, kind: fetch.query.kind, namespace, name };
  return { ref, path: await api.pathTo(ref), title: `${ref.kind} ${namespace}/${name}` };
}

export const driveWorkload: Driver<WorkloadTarget> = async (cluster, target, proxy, options) => {
  const [home, state, api] = [currentScope(), stateOf(cluster), cluster.client];
  const { ref, path, title } = await readWorkload(api, target.workload);
  if (Number(cluster.version.split('.')[1]) < 29) {
    throw new SetupError(
      `intercepting a workload needs sidecars, which Kubernetes ${cluster.version} lacks`,
      'use 1.29 or later',
    );
  }
  const found = await api.request<Workload>({ path });
  const container = chooseContainer(found.spec.template, title, target.container);
  const [pods, itself, mark] = [new Pods(api, found), new Fetch(api, ref), randomUUID()];
  const image = await cluster.fixtureImage();
  const secret = state.pullSecret && pullSecretOf(state.pullSecret, { generateName: 'kubeproof-pull-' });
  const [pullSecret] = secret ? (await cluster.namespace(pods.namespace).apply(secret)).map(nameOf) : [];
  // The kubelet fills these in.
  const relay = relayTo({ host: '$(KUBERNETES_SERVICE_HOST)', port: '$(KUBERNETES_SERVICE_PORT)' });
  const detach = home.defer(`close the tunnels to ${title}`, () => relays.close());
  const relays = followRelays(pods, mark, relay, proxy);

  const idOf = (pod: V1Pod) => statusOf(pod, container)?.containerID?.split('://')[1];
  const order = (verb: string, pod: V1Pod) =>
    within(
      `${verb} container ${container} of pod ${nameOf(pod)}`,
      UNTIL_DEADLINE,
      (signal) => relays.tunnelTo(nameOf(pod)).order({ verb, container: idOf(pod) }, signal),
      relays.explain,
    );
  const awaitWork = (working: Promise<void>) =>
    within(
      `wait for ${title} to call through the proxy`,
      UNTIL_DEADLINE,
      (signal) => abortable(working, signal),
      relays.explain,
    );
  const started = (list: V1Pod[]) =>
    list.filter((pod) => !isTerminating(pod) && markOf(pod) === mark && statusOf(pod, RELAY)?.containerID);
  // A process can be at work before its pod's status says so.
  const running = async () =>
    started(
      await pods.until(
        `container ${container} to run`,
        (list) => started(list).length > 0 && started(list).every((pod) => statusOf(pod, container)?.state?.running),
      ),
    );

  /** `isNew` tells the pods of the template that has just been set. Resolves once no other is left. */
  async function rollOut(isNew: (pod: V1Pod) => boolean): Promise<void> {
    const old = (await pods.until('the pods', () => true)).filter((pod) => !isNew(pod));
    if (found.spec.updateStrategy?.type === 'OnDelete') {
      const isObserved = ([one]: V1Deployment[]) => one?.status?.observedGeneration === one?.metadata?.generation;
      await waitUntil(itself, isObserved, { ...UNTIL_DEADLINE, description: 'the new template to be seen' });
      await pods.delete(old);
    }
    await waitUntilRolledOut(itself, UNTIL_DEADLINE);
    await pods.until('the old pods to be gone', (list) => list.every(isNew));
    // A StatefulSet's new pod has the name of the old one, and may lead by now.
    if (!isKind(ref, STATEFUL_SET)) await pods.releaseLeases(old);
  }

  async function plan(): Promise<Plan> {
    const { spec, metadata } = await api.request<Workload>({ path });
    if (markOf(spec.template))
      throw new SetupError(`${title} is being intercepted already`, 'close that interception first');
    if (spec.paused || spec.replicas === 0)
      throw new SetupError(`${title} is paused or has no replicas`, 'let it run first');
    const hasContainer = (pod: V1Pod) => pod.spec?.containers.some(({ name }) => name === container) ?? false;
    const pod = (await pods.until('a pod', (list) => list.some(hasContainer))).findLast(hasContainer) as V1Pod;
    const rootCa = await api.request<V1ConfigMap>({
      path: `/api/v1/namespaces/${pods.namespace}/configmaps/kube-root-ca.crt`,
    });
    const certificate = await selfSigned([
      SERVER_NAME,
      `${SERVER_NAME}.svc`,
      `${SERVER_NAME}.svc.cluster.local`,
      'kubernetes',
    ]);
    proxy.route({ certificate });
    const how = {
      mark,
      container,
      pod,
      relay,
      image,
      pullSecret,
      trust: `${rootCa.data?.['ca.crt']}\n${certificate.cert}`,
    };
    const known = userForRelay(pod, container);
    const template = rerouted(spec.template, { ...how, user: known ?? LIKELY_USER });

    async function reroute(value: V1PodTemplateSpec, ...conditions: object[]): Promise<void> {
      const user = (one: V1PodTemplateSpec) =>
        one.spec?.initContainers?.find(({ name }) => name === RELAY)?.securityContext?.runAsUser;
      const working = atWork(proxy, currentScope().signal, isWork);
      const body = [...conditions, { op: 'replace', path: '/spec/template', value }];
      await api.text({ method: 'PATCH', path, contentType: 'application/json-patch+json', body });
      await rollOut((one) => markOf(one) === mark && user(one) === user(value));
      await awaitWork(working);
    }
    return {
      undo: [{ type: 'restore-template', path, mark, template: spec.template }],
      async act() {
        await reroute(template, { op: 'test', path: '/metadata/generation', value: metadata?.generation });
        const [first] = known === undefined ? await running() : [];
        const user = first && ((await order('identify', first)) as number | undefined);
        if (user !== undefined && user !== LIKELY_USER) await reroute(rerouted(spec.template, { ...how, user }));
        for (const tunnel of relays.all) tunnel.bypassed = 0;
      },
      async recovered() {
        if (isDoomed(state, ref) || isInDoomedNamespace(state, ref) || (await itself.list()).length === 0) return;
        await rollOut((one) => markOf(one) !== mark);
      },
    };
  }

  // No other process has a use for what is in a namespace that this one made.
  const shared = state.made.has(keyOf(namespaceRef(pods.namespace)));
  const fault = await inject(cluster, { ...options, title: `intercept ${title}`, target: title, shared, plan }).catch(
    (error: unknown) => detach.close().then(() => Promise.reject(error as Error)),
  );
  const limited = (what: string, work: () => Promise<void>) =>
    withDeadline(
      { title: `${what} ${title}`, deadlineName: "the interception's timeout" },
      { timeout: options.timeout ?? FAULT_TIMEOUT },
      work,
    );
  let killed: V1Pod[] = [];
  return {
    ...resourceOf(async () => {
      await fault.close().finally(() => detach.close());
      assertNoBypass(title, relays.all);
    }),
    kill: () =>
      limited('kill', async () => {
        killed = await running();
        await Promise.all(killed.map((pod) => order('freeze', pod)));
        await pods.delete(killed).finally(() => Promise.all(killed.map((pod) => order('kill', pod))));
        await pods.releaseLeases(killed);
      }),
    restart: () =>
      limited('restart', async () => {
        const working = atWork(proxy, currentScope().signal, isWork);
        const isBack = (pod: V1Pod) => !killed.map(uidOf).includes(uidOf(pod)) && isPodReady(pod);
        await pods.until('new pods that are ready', (list) => list.filter(isBack).length >= killed.length);
        await awaitWork(working);
      }),
  };
};
