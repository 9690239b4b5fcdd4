import { setTimeout as sleep } from 'node:timers/promises';
import { isApiError, UnknownKindError } from '../api/index.js';
import type { Manifest } from './manifest.js';
import { SERVED_BY_WORKLOADS } from './order.js';
import { definitionOf } from './placement.js';

const LAG_POLL = 100;
// What the API server says while it has not yet caught up with an object of this kind.
const LAG_MESSAGES = new Map([
  ['PriorityClass', /no PriorityClass with name/],
  ['RuntimeClass', /RuntimeClass .* not found/],
  ['ResourceQuota', /status unknown for quota/],
  ...SERVED_BY_WORKLOADS.map((kind): [string, RegExp] => [
    kind,
    /failed calling webhook|service unavailable|unable to handle/,
  ]),
]);

/** Repeats `work` only while its error is the server lagging behind another object of the same batch. */
export async function despiteLag<T>(
  { object }: Manifest,
  batch: Manifest[],
  signal: AbortSignal,
  work: () => Promise<T>,
  onLag: (error: unknown) => void,
): Promise<T> {
  const isLag = (error: unknown) =>
    error instanceof UnknownKindError || isApiError(error, 404)
      ? Boolean(definitionOf(object, batch)) && !error.message.startsWith('namespaces ')
      : isApiError(error) && batch.some((other) => LAG_MESSAGES.get(other.object.kind)?.test(error.message));
  for (; ; await sleep(LAG_POLL, undefined, { signal })) {
    try {
      return await work();
    } catch (error) {
      if (!isLag(error)) throw error;
      onLag(error);
    }
  }
}
