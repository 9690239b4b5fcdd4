import type { KubernetesObject, V1Status } from '@kubernetes/client-node';
import { type ApiClient, ApiError, ConnectionError, rememberSecretsIn, revive } from '../api/index.js';
import { messageOf } from '../text/index.js';
import type { Collection } from './list.js';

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
  collection: Collection,
  { after, seconds, signal: outer }: WatchRequest,
): AsyncGenerator<WatchEvent<T>> {
  const controller = new AbortController();
  const { signal } = controller;
  const follow = (): void => controller.abort(outer.reason);
  const giveUp = (): void => controller.abort(new ConnectionError('the watch went silent'));
  const timer = setTimeout(giveUp, seconds * 1_000 + GRACE).unref();
  outer.addEventListener('abort', follow);
  try {
    const path = await api.pathOf(collection);
    outer.throwIfAborted();
    const query = { watch: true, resourceVersion: after, allowWatchBookmarks: true, timeoutSeconds: seconds };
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
