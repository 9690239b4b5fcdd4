import type { V1Container, V1Deployment, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import {
  fixtureContainer,
  ipsOf,
  isPodReady,
  nameOf,
  waitUntil,
  waitUntilCondition,
  type Fetch,
  type FixtureOptions,
  type Namespace,
} from 'kubeproof';
import { restricted } from '../../support/index.js';

/** The options of a case that runs fixture pods. */
export const withPods = { needs: { images: true } };

export interface PodOptions extends FixtureOptions {
  /** The default is `app=web`. */
  labels?: Record<string, string>;
  /** Makes the fixture an init container: one that never ends, or a native sidecar beside an idle main container. */
  as?: 'init' | 'sidecar';
  storageLimit?: string;
  spec?: Partial<V1PodSpec>;
}

function podSpec(image: string, { as, storageLimit, spec, ...options }: PodOptions): V1PodSpec {
  const fixture = fixtureContainer(image, options);
  if (storageLimit) fixture.resources = { limits: { 'ephemeral-storage': storageLimit } };
  const idle: V1Container = { name: 'idle', image, imagePullPolicy: 'IfNotPresent', command: ['sleep', 'infinity'] };
  const init = as === 'sidecar' ? { ...fixture, restartPolicy: 'Always' } : { ...fixture, readinessProbe: undefined };
  return restricted({
    ...(as ? { initContainers: [init], containers: [idle] } : { containers: [fixture] }),
    automountServiceAccountToken: false,
    // A held pod must outlast the test, however slow the machine.
    terminationGracePeriodSeconds: options.hold ? 600 : undefined,
    ...spec,
  });
}

/** Creates fixture pods, by name, without waiting for them. */
export async function createPods(ns: Namespace, pods: Record<string, PodOptions>): Promise<void> {
  const image = await ns.cluster.fixtureImage();
  await ns.apply(
    Object.entries(pods).map(([name, { labels = { app: 'web' }, ...options }]) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name, labels },
      spec: podSpec(image, options),
    })),
  );
}

/** Creates fixture pods, and resolves with them once each runs and, unless told otherwise, is ready. */
export async function startPods<Name extends string>(
  ns: Namespace,
  pods: Record<Name, PodOptions>,
): Promise<Record<Name, V1Pod>> {
  await createPods(ns, pods);
  const isUp = (pod: V1Pod) => pod.status?.phase === 'Running' && ipsOf(pod).length > 0;
  const started = await Promise.all(
    Object.entries<PodOptions>(pods).map(([name, { ready = true }]) =>
      ready
        ? waitUntilCondition(ns.get('Pod', name), 'Ready')
        : waitUntil(ns.get('Pod', name), (all) => all.every(isUp), { description: 'the pod runs and has an IP' }),
    ),
  );
  return Object.fromEntries(started.flat().map((pod) => [nameOf(pod), pod])) as Record<Name, V1Pod>;
}

/** Resolves once the kubelet has reported the change, which it also does for a terminating pod. */
export async function setReady(ns: Namespace, name: string, ready: boolean): Promise<void> {
  await ns.fixture(name).setReady(ready);
  await waitUntil(ns.get('Pod', name), (pods) => pods.every((pod) => isPodReady(pod) === ready), {
    description: `the pod is ${ready ? 'Ready' : 'not Ready'}`,
  });
}

/** A Deployment of `app=web` fixture pods. They stop at SIGTERM, which a preStop hook can put off. */
export async function deploy(
  ns: Namespace,
  { replicas, drainSeconds }: { replicas: number; drainSeconds?: number },
): Promise<Fetch<V1Deployment>> {
  const labels = { app: 'web' };
  const pod = podSpec(await ns.cluster.fixtureImage(), {});
  if (drainSeconds) {
    pod.terminationGracePeriodSeconds = drainSeconds + 10;
    for (const container of pod.containers) container.lifecycle = { preStop: { sleep: { seconds: drainSeconds } } };
  }
  const spec = { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  await ns.create({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec });
  return ns.get('Deployment', 'web');
}
