import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject, V1APIGroupList, V1APIResourceList, V1Namespace } from '@kubernetes/client-node';
import type { ApiClient } from '../api/index.js';
import { nameOf, uidOf } from '../objects/index.js';
import { retry, RetryError } from '../retry/index.js';
import { abortable, type WaitOptions } from '../scope/index.js';
import { firstOf, formatDuration, indent, messageOf } from '../text/index.js';
import { Fetch, type Observation, observe } from '../watch/index.js';
import { describeRef, namespaceRef, type Ref } from './session.js';
import { CLEANUP_TIMEOUT, readStored } from './stored.js';

export interface GoneOptions extends WaitOptions {
  /** A namesake with another UID counts as gone. */
  uid?: string;
  /** Called each second from `patience` on. */
  hurry?: (signal: AbortSignal) => Promise<unknown>;
  patience?: number;
}

/** A deletion was accepted and did not end. */
export class StuckError extends Error {
  override readonly name = 'StuckError';
}

const HURRY_INTERVAL = 1_000;
const TIME_TO_EXPLAIN = 2_500;

/**
 * Waits for a deletion to end, and on timeout names what holds it up.
 * It asks instead of watching, since the kind itself may be on its way out. Namespaces, which go by the hundred, are
 * watched for as long as nothing holds them up.
 */
export async function awaitGone(api: ApiClient, ref: Ref, options: GoneOptions = {}): Promise<void> {
  const { uid, hurry, patience = 0, timeout = CLEANUP_TIMEOUT } = options;
  const started = Date.now();
  let nextHurry = started + patience;
  let last: KubernetesObject | undefined;
  let hasWatched = false;
  const isGone = async ({ signal }: { signal: AbortSignal }) => {
    last = await readStored(api, ref, signal);
    if (!last || (uid !== undefined && last.metadata?.uid !== uid)) return true;
    if (ref.kind === 'Namespace' && !hasWatched) {
      hasWatched = true;
      await untilGoneOrHeld(api, last, signal);
    } else if (hurry && Date.now() >= nextHurry) {
      nextHurry = Date.now() + HURRY_INTERVAL;
      await hurry(signal);
    }
    return false;
  };
  try {
    await retry.until(isGone, { title: `wait until ${describeRef(ref)} is gone`, timeout, signal: options.signal });
  } catch (cause) {
    if (!(cause instanceof RetryError) || !last) throw cause;
    const headline = `${describeRef(ref)} is still there ${formatDuration(Date.now() - started)} after its deletion`;
    const holders = [...heldBy(ref, last), ...(ref.kind === 'Namespace' ? await contentsHolding(api, last) : [])];
    const fix =
      'fix: keep the controller that removes a finalizer running until the object is gone, or remove it in the test';
    const lines =
      holders.length > 0
        ? [...firstOf(holders, 10), fix]
        : ['no finalizer holds it; is its controller or node running?'];
    throw new StuckError(`${headline}\n\n${indent(lines.join('\n'))}\n`, { cause });
  }
}

/** A watch that is refused ends this too, and asking takes over. */
async function untilGoneOrHeld(api: ApiClient, namespace: KubernetesObject, signal: AbortSignal): Promise<void> {
  let observation: Observation<V1Namespace> | undefined;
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
