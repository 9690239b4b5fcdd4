import type { KubernetesObject, V1APIGroupList, V1APIResourceList, V1ListMeta } from '@kubernetes/client-node';
import type { ApiClient, KindRef } from '../../api/index.js';
import { type Gaps, limits } from './limits.js';
import { SECRET, isKind } from '../../objects/index.js';

// The first repeats the core group's events; the others serve readings, not objects.
const unwantedGroups = /^events\.k8s\.io$|(^|\.)metrics\.k8s\.io$/;

/** Every kind that a namespace can hold, custom ones included. */
export async function namespacedKinds(api: ApiClient, gaps: Gaps): Promise<KindRef[]> {
  const get = <T>(path: string) => api.request<T>({ path, timeout: limits.requestMs });
  const groupPaths = await gaps.attempt('the list of API groups', async () => {
    const wanted = (await get<V1APIGroupList>('/apis')).groups.filter(({ name }) => !unwantedGroups.test(name));
    return wanted.map(({ preferredVersion }) => `/apis/${preferredVersion?.groupVersion}`);
  });
  const kindsAt = (path: string) =>
    gaps.attempt(`the kinds of ${path}`, async () => {
      const { groupVersion, resources } = await get<V1APIResourceList>(path);
      return resources
        .filter(({ name, namespaced, verbs }) => namespaced && verbs.includes('list') && !name.includes('/'))
        .map(({ kind }) => ({ apiVersion: groupVersion, kind }));
    });
  return (await Promise.all(['/api/v1', ...(groupPaths ?? [])].map(kindsAt))).flatMap((kinds) => kinds ?? []);
}

export const describeList = ({ kind }: KindRef, namespace?: string): string =>
  `${kind} objects${namespace ? ` in ${namespace}` : ''}`;

export async function listObjects<T extends KubernetesObject>(
  api: ApiClient,
  gaps: Gaps,
  { namespace, labelSelector, ...kind }: KindRef & { namespace?: string; labelSelector?: string },
): Promise<T[]> {
  const what = describeList(kind, namespace);
  const list = await gaps.attempt(what, async () =>
    api.request<{ items: T[] | null; metadata?: V1ListMeta & { continue?: string } }>({
      path: await api.pathTo({ ...kind, namespace }),
      query: { limit: limits.objects, labelSelector },
      timeout: limits.requestMs,
    }),
  );
  if (list?.metadata?.continue) gaps.add(`only the first ${limits.objects} ${what} were read`);
  return (list?.items ?? []).map((item) => ({ ...kind, ...item }));
}

/** Without the bookkeeping that nobody reads, and without a Secret's values, however short. */
export function presentable(object: KubernetesObject): KubernetesObject {
  const metadata = { ...object.metadata, managedFields: undefined };
  if (!isKind(object, SECRET)) return { apiVersion: object.apiVersion, kind: object.kind, ...object, metadata };
  const masked = (map?: object) => map && Object.fromEntries(Object.keys(map).map((key) => [key, '[redacted]']));
  const { data, ...rest } = object as KubernetesObject & { data?: object };
  // kubectl and other tools keep a copy of the whole Secret in an annotation.
  return Object.assign(rest, {
    metadata: { ...metadata, annotations: masked(metadata.annotations) },
    data: masked(data),
  });
}
