import type { KubernetesListObject, KubernetesObject } from '@kubernetes/client-node';
import { type ApiClient, type ApiRequest, isApiError, type KindRef, revive } from '../api/index.js';

export interface Collection extends KindRef {
  namespace?: string;
}

export interface Snapshot<T> {
  items: T[];
  version: string;
}

/** For a feed's lists, which are sent again when they fail. */
export const LIST_TIMEOUT = 20_000;
const PAGE_SIZE = 2_000;
const MOST_RESTARTS = 3;

/** With no `resourceVersion` in `query` the list is consistent: it shows every write that came before it. */
export async function listAll<T extends KubernetesObject>(
  api: ApiClient,
  { apiVersion, kind, namespace }: Collection,
  { query = {}, ...options }: Pick<ApiRequest, 'query' | 'signal' | 'timeout'> = {},
): Promise<Snapshot<T>> {
  const path = await api.pathOf({ apiVersion, kind, namespace });
  const { labelSelector, fieldSelector } = query;
  let items: T[] = [];
  let token: string | undefined;
  for (let restarts = 0; ;) {
    try {
      const pageQuery = { ...(token ? { labelSelector, fieldSelector, continue: token } : query), limit: PAGE_SIZE };
      const page = await api.request<KubernetesListObject<T>>({ path, query: pageQuery, ...options });
      // The items of a built-in list do not say what they are.
      items.push(...(page.items ?? []).map((item) => revive({ apiVersion, kind, ...item })));
      token = (page.metadata as { continue?: string } | undefined)?.continue;
      if (!token) return { items, version: page.metadata?.resourceVersion ?? '' };
    } catch (error) {
      if (!token || !isApiError(error, 410) || ++restarts > MOST_RESTARTS) throw error;
      [items, token] = [[], undefined];
    }
  }
}
