import type { KubernetesObject, V1Container, V1Node, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { expect } from 'chai';
import {
  conditionOf,
  fixtureContainer,
  hasCondition,
  isApiError,
  nameOf,
  waitUntil,
  waitUntilDeleted,
  waitUntilReady,
  type ApiError,
  type Cluster,
  type Fetch,
  type Namespace,
} from 'kubeproof';

export interface PodOptions extends Partial<V1PodSpec> {
  labels?: Record<string, string>;
  /** Ignore SIGTERM. */
  hold?: boolean;
  /** Laid over the fixture's container. */
  container?: Partial<V1Container>;
}

/** For a pod that only has to exist: nothing schedules, runs or writes to it. */
export const GATED: PodOptions = { schedulingGates: [{ name: 'kubeproof.test/never' }] };

export async function podManifest(ns: Namespace, name: string, options: PodOptions = {}): Promise<V1Pod> {
  const { labels, hold, container, ...spec } = options;
  const containers = [{ ...fixtureContainer(await ns.cluster.fixtureImage(), { hold }), ...container }];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: ns.name, labels },
    spec: { containers, ...spec },
  };
}

export async function createPod(ns: Namespace, name: string, options?: PodOptions): Promise<Fetch<V1Pod>> {
  await ns.create(await podManifest(ns, name, options));
  return ns.get('Pod', name);
}

export async function whenReady(pod: Fetch<V1Pod>): Promise<V1Pod> {
  return ((await waitUntilReady(pod, { count: 1 })) as [V1Pod])[0];
}

export async function startPod(ns: Namespace, name: string, options?: PodOptions): Promise<V1Pod> {
  return whenReady(await createPod(ns, name, options));
}

export async function deleteAndWait(fetch: Fetch<KubernetesObject>): Promise<void> {
  await fetch.delete();
  await waitUntilDeleted(fetch);
}

export const nodeOf = (pod: V1Pod): string => pod.spec?.nodeName ?? '';

/** Resolves with the scheduler's explanation. */
export async function whenUnschedulable(pod: Fetch<V1Pod>): Promise<string> {
  const verdictOn = ([one]: V1Pod[]) => one && conditionOf(one, 'PodScheduled');
  const description = 'the pod is Unschedulable';
  const pods = await waitUntil(pod, (all) => verdictOn(all)?.reason === 'Unschedulable', { description });
  return verdictOn(pods)?.message ?? '';
}

/** A real node on which the scheduler would place an ordinary pod. */
export async function pickNode(cluster: Cluster): Promise<string> {
  const takesPods = (node: V1Node) =>
    cluster.nodeNames.includes(nameOf(node)) &&
    hasCondition(node, 'Ready') &&
    (node.spec?.taints ?? []).every(({ effect }) => effect === 'PreferNoSchedule');
  const nodes = await waitUntil(cluster.all('Node'), (all) => all.some(takesPods), {
    description: 'a real node is Ready and free of taints',
  });
  return nameOf(nodes.find(takesPods)!);
}

/** `what` must be refused with this code, and for the reason that `message` matches. */
export async function expectRefusal(
  what: string,
  attempt: Promise<unknown>,
  code: number,
  message: RegExp,
): Promise<ApiError> {
  try {
    await attempt;
  } catch (error) {
    if (!isApiError(error)) throw error;
    expect(error.code, `the refusal of ${what} ("${error.message}")`).to.equal(code);
    expect(error.message, `the refusal of ${what}`).to.match(message);
    return error;
  }
  return expect.fail(`${what} was allowed; it must be refused with ${code}`);
}
