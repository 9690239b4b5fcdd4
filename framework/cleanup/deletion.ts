// The undo of a creation. An object is deleted only while it carries the run's label, and is waited for, since what
// was made before it may be the operator that must see to its finalizers. Finalizers are never removed by force, but
// pods' grace periods are cut short. A namespace takes over 5 s to go, so its deletion is only asked for, and
// `awaitNamespaces` waits for all of them at once.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type {
  KubernetesObject,
  V1APIGroupList,
  V1APIResourceList,
  V1Namespace,
  V1PodList,
} from '@kubernetes/client-node';
import { type ApiClient, isApiError, isTransient, unlessStatus } from '../api/index.js';
import { isKind, nameOf, NAMESPACE, ownsPods, POD, uidOf, VOLUME } from '../objects/index.js';
import { retry, RetryError } from '../retry/index.js';
import { abortable, currentScope, overloadDuring, Scope, type WaitOptions } from '../scope/index.js';
import { firstOf, formatDuration, indent, messageOf, progress, throwAll } from '../text/index.js';
import { Fetch, type Observation, observe } from '../watch/index.js';
import { type ClusterState, isInDoomedNamespace } from './cluster-state.js';
import { describeRef, namespaceRef, persistently, readStored, type Ref, runOf } from './stored-object.js';

const DELETION_TIMEOUT = 60_000;
const BUILT_IN_FINALIZER = /(^|\.)kubernetes\.io\//;
/** How long pods may take to stop where the namespace stays. */
const GRACE = 3_000;
// After a controller's last pod has slipped past admission, and before the namespace controller first looks, at 5 s.
const SECOND_SWEEP = 2_000;

/** Deletes an object if `run` made it. A namespace is left to finish in the background. */
export async function deleteObject(state: ClusterState, ref: Ref, run: string): Promise<void> {
  const { admin } = state;
  const goesWithNamespace = isInDoomedNamespace(state, ref);
  const deleted = await persistently(`delete ${describeRef(ref)}`, async (): Promise<KubernetesObject | undefined> => {
    const object = await readStored(admin, ref);
    if (!object || runOf(object) !== run) return undefined;
    const body = {
      preconditions: { uid: object.metadata?.uid },
      // Where the namespace stays, the next test must not meet this workload's pods.
      propagationPolicy: !goesWithNamespace && ownsPods(ref) ? 'Foreground' : 'Background',
      gracePeriodSeconds: goesWithNamespace && isKind(ref, POD) ? 0 : undefined,
    };
    await admin.text({ method: 'DELETE', path: await admin.pathTo(ref), body }).catch(unlessStatus(404));
    return object;
  });
  if (!deleted) return;
  if (isKind(ref, NAMESPACE)) finishInBackground(state, ref.name);
  else await awaitObject(state, ref, deleted);
}

/** Waits for a deleted object to go, since an operator that is deleted next must first see to its finalizers. */
export async function awaitObject(state: ClusterState, ref: Ref, deleted: KubernetesObject): Promise<void> {
  const { admin } = state;
  const { uid = '', finalizers = [] } = deleted.metadata ?? {};
  if (isInDoomedNamespace(state, ref) && finalizers.every((name) => BUILT_IN_FINALIZER.test(name))) return;
  const forcePods = async (signal: AbortSignal) => {
    if (ref.namespace) await forceDeletePodsOf(admin, ref.namespace, uid, signal);
    // A volume is held by its claim, and the claim by the pods that use it.
    if (!isKind(ref, VOLUME)) return;
    const namespace = (deleted as { spec?: { claimRef?: { namespace?: string } } }).spec?.claimRef?.namespace;
    if (namespace && isInDoomedNamespace(state, { namespace })) await forceDeleteAllPods(admin, namespace, signal);
  };
  await awaitGone(admin, ref, { uid, forcePods, forceAfter: GRACE });
}

function finishInBackground({ admin, deleting }: ClusterState, namespace: string): void {
  deleting.add(namespace);
  const sweep = () => {
    if (!deleting.has(namespace)) return;
    forceDeleteAllPods(admin, namespace, AbortSignal.timeout(10_000)).catch((error: unknown) => {
      // A server that restarts is away, then denies everybody. The wait for the namespace sweeps again.
      if (deleting.has(namespace) && !isTransient(error) && !isApiError(error, 401, 403))
        progress(`the pods of ${namespace} keep their grace period: ${messageOf(error)}`);
    });
  };
  sweep();
  setTimeout(sweep, SECOND_SWEEP).unref();
}

/** Waits for these namespaces, or all that are being deleted in the background. Each failure is reported once. */
export async function awaitNamespaces(state: ClusterState, options: WaitOptions = {}, only?: string[]): Promise<void> {
  if (state.abandoned) return;
  const { admin, deleting } = state;
  const names = [...deleting].filter((name) => only?.includes(name) ?? true);
  const scope = currentScope().signal.aborted ? new Scope('the deletion of namespaces') : currentScope();
  const awaitOnce = (name: string) =>
    awaitNamespace(name).finally(() => {
      if (!scope.signal.aborted && !options.signal?.aborted) deleting.delete(name);
    });
  const results = await scope.run(() => Promise.allSettled(names.map(awaitOnce)));
  throwAll(results.flatMap((result) => (result.status === 'rejected' ? [result.reason as unknown] : [])));

  async function awaitNamespace(name: string): Promise<void> {
    const ref = namespaceRef(name);
    const { metadata } = (await persistently(`read ${describeRef(ref)}`, () => readStored(admin, ref))) ?? {};
    // Without a deletion time it is a namesake, made since.
    if (!metadata?.deletionTimestamp) return;
    const forcePods = (signal: AbortSignal) => forceDeleteAllPods(admin, name, signal);
    await awaitGone(admin, ref, { ...options, uid: metadata.uid, forcePods, forceAfter: SECOND_SWEEP });
  }
}

interface GoneOptions extends WaitOptions {
  /** A namesake with another UID counts as gone. */
  uid?: string;
  /** Ends the grace period of the pods that hold the object up. Called each second from `forceAfter` on. */
  forcePods?: (signal: AbortSignal) => Promise<unknown>;
  forceAfter?: number;
}

/** A deletion was accepted and did not end. */
export class StuckError extends Error {
  override readonly name = 'StuckError';
}

const FORCE_INTERVAL = 1_000;
const TIME_TO_EXPLAIN = 2_500;

/**
 * Waits for a deletion to end, and on timeout names what holds it up.
 * It asks instead of watching, since the kind itself may be on its way out. Namespaces, which go by the hundred, are
 * watched for as long as nothing holds them up.
 */
export async function awaitGone(api: ApiClient, ref: Ref, options: GoneOptions = {}): Promise<void> {
  const { uid, forcePods, forceAfter = 0, timeout = DELETION_TIMEOUT } = options;
  const started = Date.now();
  let nextForce = started + forceAfter;
  let last: KubernetesObject | undefined;
  let hasWatched = false;
  const isGone = async ({ signal }: { signal: AbortSignal }) => {
    last = await readStored(api, ref, signal);
    if (!last || (uid !== undefined && last.metadata?.uid !== uid)) return true;
    if (isKind(ref, NAMESPACE) && !hasWatched) {
      hasWatched = true;
      await untilGoneOrHeld(api, last, signal);
    } else if (forcePods && Date.now() >= nextForce) {
      nextForce = Date.now() + FORCE_INTERVAL;
      await forcePods(signal);
    }
    return false;
  };
  try {
    await retry.until(isGone, { title: `wait until ${describeRef(ref)} is gone`, timeout, signal: options.signal });
  } catch (cause) {
    if (!(cause instanceof RetryError) || !last) throw cause;
    const headline = `${describeRef(ref)} is still there ${formatDuration(Date.now() - started)} after its deletion`;
    const holders = [...heldBy(ref, last), ...(isKind(ref, NAMESPACE) ? await contentsHolding(api, last) : [])];
    const fix =
      'fix: keep the controller that removes a finalizer running until the object is gone, or remove it in the test';
    const lines =
      holders.length > 0
        ? [...firstOf(holders, 10), fix]
        : ['no finalizer holds it; is its controller or node running?'];
    const overload = overloadDuring(started, Date.now());
    if (overload) lines.push(overload);
    throw new StuckError(`${headline}\n\n${indent(lines.join('\n'))}\n`, { cause });
  }
}

/** A watch that is refused ends this too, and asking takes over. */
async function untilGoneOrHeld(api: ApiClient, namespace: KubernetesObject, signal: AbortSignal): Promise<void> {
  let observation: Observation | undefined;
  const news = new Promise<void>((resolve) => {
    observation = observe(new Fetch<V1Namespace>(api, namespaceRef(nameOf(namespace))), {
      onState: ([now]) => (!now || uidOf(now) !== uidOf(namespace) || troublesOf(now).length > 0) && resolve(),
      onError: () => resolve(),
    });
  });
  await abortable(news, signal).finally(() => observation?.close());
}

/** Each condition of a namespace that is being deleted names something that holds it up. */
function troublesOf({ status }: V1Namespace): string[] {
  return (status?.conditions ?? [])
    .filter(({ status }) => status === 'True')
    .map(({ type, message }) => message ?? type);
}

function heldBy(ref: Ref, { metadata }: KubernetesObject): string[] {
  return metadata?.finalizers?.length
    ? [`${describeRef(ref)} is held by the finalizer ${metadata.finalizers.join(', ')}`]
    : [];
}

async function contentsHolding(api: ApiClient, namespace: V1Namespace): Promise<string[]> {
  const reported = troublesOf(namespace);
  const cutOff = new AbortController();
  setMaxListeners(0, cutOff.signal);
  const late = sleep(TIME_TO_EXPLAIN, [], { ref: false });
  try {
    return [...(await Promise.race([findHeld(api, nameOf(namespace), cutOff.signal), late])), ...reported];
  } catch (error) {
    return [...reported, `its contents could not be listed: ${messageOf(error)}`];
  } finally {
    cutOff.abort();
  }
}

// The namespace's conditions count the remaining objects but do not name them.
async function findHeld(api: ApiClient, namespace: string, signal: AbortSignal): Promise<string[]> {
  const { groups } = await api.request<V1APIGroupList>({ path: '/apis', signal });
  const roots = ['/api/v1', ...groups.map(({ preferredVersion }) => `/apis/${preferredVersion?.groupVersion}`)];
  const search = async (root: string) => {
    const { resources, groupVersion: apiVersion } = await api.request<V1APIResourceList>({ path: root, signal });
    const held = [];
    for (const { name, kind, namespaced, verbs } of resources) {
      if (!namespaced || !verbs.includes('list') || name.includes('/')) continue;
      const path = `${root}/namespaces/${namespace}/${name}`;
      const { items } = await api.request<{ items: KubernetesObject[] }>({ path, signal });
      held.push(...items.flatMap((item) => heldBy({ apiVersion, kind, name: item.metadata?.name ?? '' }, item)));
    }
    return held;
  };
  // A group that does not answer is named by the namespace's own conditions.
  return (await Promise.allSettled(roots.map(search))).flatMap((result) =>
    result.status === 'fulfilled' ? result.value : [],
  );
}

const AT_ONCE = { gracePeriodSeconds: 0 };
const LONGEST_OWNER_CHAIN = 4;

const podsIn = (namespace: string) => `/api/v1/namespaces/${namespace}/pods`;

/** Deletes every pod of a namespace that is going away. The kubelet still sends SIGTERM, and SIGKILL 2 s later. */
async function forceDeleteAllPods(api: ApiClient, namespace: string, signal?: AbortSignal): Promise<void> {
  if (!(await readStored(api, namespaceRef(namespace), signal))?.metadata?.deletionTimestamp) return;
  await api.text({ method: 'DELETE', path: podsIn(namespace), body: AT_ONCE, signal });
}

/** Ends the grace period of the terminating pods that are, or belong to, the object with this UID. */
async function forceDeletePodsOf(api: ApiClient, namespace: string, uid: string, signal: AbortSignal): Promise<void> {
  const descends = async ({ metadata }: KubernetesObject, depth: number): Promise<boolean> => {
    const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
    if (metadata?.uid === uid || owner?.uid === uid) return true;
    const parent = owner && depth < LONGEST_OWNER_CHAIN && (await readStored(api, { ...owner, namespace }, signal));
    return parent ? descends(parent, depth + 1) : false;
  };
  const { items } = await api.request<V1PodList>({ path: podsIn(namespace), signal });
  for (const pod of items) {
    if (!pod.metadata?.deletionTimestamp || !(await descends(pod, 0))) continue;
    const body = { ...AT_ONCE, preconditions: { uid: pod.metadata.uid } };
    await api
      .text({ method: 'DELETE', path: `${podsIn(namespace)}/${pod.metadata.name}`, body, signal })
      .catch(unlessStatus(404));
  }
}
