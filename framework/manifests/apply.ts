import type { V1ServiceAccount } from '@kubernetes/client-node';
import { type ApiClient, isApiError, UnknownKindError } from '../api/index.js';
import { waitUntil, waitUntilCrdsAreEstablished } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import { toJson } from './json.js';
import { describeManifest, type Manifest } from './manifest.js';

export const FIELD_MANAGER = 'kubeproof';
const QUICK_LOOKS = 6;

/** Keeps the error, and so an ApiError's code, but says which object it is about. */
export async function withOrigin<T>(manifest: Manifest, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (isApiError(error) || error instanceof UnknownKindError) {
      const { message } = error;
      error.message = `${describeManifest(manifest)}: ${message}`;
      if (isApiError(error, 409) && message.includes('conflict'))
        error.message += '\n  fix: pass { force: true } to take these fields over';
      error.stack = error.stack?.replace(message, () => error.message);
    }
    throw error;
  }
}

/** Server-side apply. Resolves with the stored object as JSON text. */
export function sendApply(
  api: ApiClient,
  path: string,
  object: object,
  { dryRun, force, signal }: { dryRun?: boolean; force?: boolean; signal: AbortSignal },
): Promise<string> {
  const query = { fieldManager: FIELD_MANAGER, fieldValidation: 'Strict', force, dryRun: dryRun ? 'All' : undefined };
  // The server reads this JSON as YAML, which refuses some characters raw and takes others for line breaks.
  const body = toJson(object).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  const contentType = 'application/apply-patch+yaml';
  return api.text({ method: 'PATCH', path, query, body, contentType, accept: 'application/json', signal });
}

/** Waits until other objects can depend on this one. */
export async function waitUntilUsable(api: ApiClient, kind: string, name: string, signal?: AbortSignal): Promise<void> {
  if (kind === 'CustomResourceDefinition') {
    await waitUntilCrdsAreEstablished(new Fetch(api, { apiVersion: 'apiextensions.k8s.io/v1', kind, name }), {
      signal,
    });
  } else if (kind === 'Namespace') {
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', namespace: name, name: 'default' };
    const path = await api.pathOf(account);
    // It comes within milliseconds, whereas the list that starts a wait can spend 100 ms on being consistent.
    for (let look = 0; look < QUICK_LOOKS; look++) if (await api.text({ path, signal }).catch(() => '')) return;
    await waitUntil(new Fetch<V1ServiceAccount>(api, account), () => true, { signal });
  }
}
