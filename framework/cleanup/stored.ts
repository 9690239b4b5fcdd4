import type { KubernetesObject } from '@kubernetes/client-node';
import { type ApiClient, isApiError, isTransient, rememberSecretsIn, UnknownKindError } from '../api/index.js';
import { fromJson } from '../manifests/index.js';
import { PermanentError, retry } from '../retry/index.js';
import { messageOf } from '../text/index.js';
import type { Stored } from './ledger.js';
import type { Ref } from './session.js';

export const CLEANUP_TIMEOUT = 60_000;
const FORBIDDEN_FOR = 3_000;

/** The object exactly as the server has it, or undefined if there is none. */
export async function readStored(
  api: ApiClient,
  ref: Ref,
  signal?: AbortSignal,
): Promise<(Stored & KubernetesObject) | undefined> {
  try {
    const object = fromJson(await api.text({ path: await api.pathOf(ref), accept: 'application/json', signal }));
    rememberSecretsIn(object);
    return object as Stored;
  } catch (error) {
    if (isApiError(error, 404) || error instanceof UnknownKindError) return undefined;
    throw error;
  }
}

/** Clean-up often follows a fault, so it outlasts an outage, a conflict and a restarting API server's brief 403. */
export function persistently<T>(title: string, work: () => Promise<T>): Promise<T> {
  let forbiddenSince: number | undefined;
  const attempt = () =>
    work().catch((error: unknown) => {
      forbiddenSince = isApiError(error, 403) ? (forbiddenSince ?? Date.now()) : undefined;
      const isUnconfirmed = forbiddenSince !== undefined && Date.now() - forbiddenSince < FORBIDDEN_FOR;
      if (isTransient(error) || isApiError(error, 409) || isUnconfirmed) throw error;
      throw new PermanentError(messageOf(error), { cause: error });
    });
  return retry.untilSuccess(attempt, { title, timeout: 30_000 });
}

export function unlessGone(error: unknown): undefined {
  if (isApiError(error, 404)) return undefined;
  throw error;
}
