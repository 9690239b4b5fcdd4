// The API server's list and watch protocol: one paged list, one watch request, and the order of resource versions.
import type { KubernetesListObject, KubernetesObject, V1Status } from '@kubernetes/client-node';
import {
  type ApiClient,
  ApiError,
  type ApiRequest,
  ConnectionError,
  isApiError,
  type KindRef,
  rememberSecretsIn,
  revive,
} from '../api/index.js';
import { abortable, currentScope, noteCutOff } from '../scope/index.js';
import { messageOf } from '../text/index.js';

export interface Collection extends KindRef {
  namespace?: string;
}

export interface Snapshot<T> {
  items: T[];
  version: string;
}

const PAGE_SIZE = 2_000;
const MOST_RESTARTS = 3;

/** With no `resourceVersion` in `query` the list is consistent: it shows every write that came before it. */
export async function listAll<T extends KubernetesObject>(
  api: ApiClient,
  { apiVersion, kind, namespace }: Collection,
  { query = {}, ...options }: Pick<ApiRequest, 'query' | 'signal' | 'timeout'> = {},
): Promise<Snapshot<T>> {
  const { signal = currentScope().signal } = options;
  // Discovery is shared and goes on, but this list must end with its test.
  const path = await abortable(api.pathOf({ apiVersion, kind, namespace }), signal).catch((error: unknown) => {
    if (signal.aborted) noteCutOff(signal, `list ${kind}${namespace ? ` in ${namespace}` : ''}`);
    throw error;
  });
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

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

export interface WatchRequest {
  after: string;
  seconds: number;
  signal: AbortSignal;
}

// A connection that outlives its timeoutSeconds by this much is dead.
const GRACE = 3_000;

function parseEvent<T extends KubernetesObject>(line: string): WatchEvent<T> {
  const event = JSON.parse(line) as WatchEvent<T> | { type: 'ERROR'; object: V1Status };
  if (event.type === 'ERROR') throw ApiError.fromStatus(event.object);
  rememberSecretsIn(event.object);
  revive(event.object);
  return event;
}

/** The events of one watch request. It ends when the server does, and throws for anything else. */
export async function* watchEvents<T extends KubernetesObject>(
  api: ApiClient,
  { fieldSelector, ...collection }: Collection & { fieldSelector?: string },
  { after, seconds, signal: outer }: WatchRequest,
): AsyncGenerator<WatchEvent<T>> {
  const controller = new AbortController();
  const { signal } = controller;
  const follow = (): void => controller.abort(outer.reason);
  const giveUp = (): void => controller.abort(new ConnectionError('the watch went silent'));
  const timer = setTimeout(giveUp, seconds * 1_000 + GRACE).unref();
  outer.addEventListener('abort', follow);
  try {
    const path = await api.pathTo(collection);
    outer.throwIfAborted();
    const query = {
      watch: true,
      fieldSelector,
      resourceVersion: after,
      allowWatchBookmarks: true,
      timeoutSeconds: seconds,
    };
    const response = await api.stream({ path, query, accept: 'application/json', signal });
    // A history that nobody closed must not keep the process alive. A wait's own timer does that.
    response.socket.unref();
    let unfinished = '';
    for await (const chunk of response.setEncoding('utf8')) {
      const lines = (unfinished + (chunk as string)).split('\n');
      unfinished = lines.pop() ?? '';
      for (const line of lines) if (line.trim()) yield parseEvent<T>(line);
    }
    if (unfinished.trim()) yield parseEvent<T>(unfinished);
  } catch (error) {
    if (signal.aborted) throw signal.reason;
    if (error instanceof ApiError || error instanceof ConnectionError) throw error;
    throw new ConnectionError(`the watch broke: ${messageOf(error)}`, { cause: error });
  } finally {
    clearTimeout(timer);
    outer.removeEventListener('abort', follow);
  }
}

/** How many revisions `to` is past `from`, or undefined where the server's versions are not numbers. */
export function distance(from: string, to: string): number | undefined {
  if (from === to) return 0;
  return /^\d+$/.test(from) && /^\d+$/.test(to) ? Number(BigInt(to) - BigInt(from)) : undefined;
}

/** A version that cannot be compared counts as later, so that its event is not dropped. */
export function isAfter(version: string, other: string): boolean {
  return (distance(other, version) ?? 1) > 0;
}
