import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import type { ApiClient } from '../api/index.js';
import { namespaceRef } from './session.js';
import { readStored, unlessGone } from './stored.js';

const AT_ONCE = { gracePeriodSeconds: 0 };
const LONGEST_OWNER_CHAIN = 4;

const podsIn = (namespace: string) => `/api/v1/namespaces/${namespace}/pods`;

/** Deletes every pod of a namespace that is going away. The kubelet still sends SIGTERM, and SIGKILL 2 s later. */
export async function dropAllPods(api: ApiClient, namespace: string, signal?: AbortSignal): Promise<void> {
  if (!(await readStored(api, namespaceRef(namespace), signal))?.metadata?.deletionTimestamp) return;
  await api.text({ method: 'DELETE', path: podsIn(namespace), body: AT_ONCE, signal });
}

/** Ends the grace period of the terminating pods that are, or belong to, the object with this UID. */
export async function dropPodsOf(api: ApiClient, namespace: string, uid: string, signal: AbortSignal): Promise<void> {
  const descends = async ({ metadata }: Pick<V1Pod, 'metadata'>, depth: number): Promise<boolean> => {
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
      .catch(unlessGone);
  }
}
