import type { V1Secret } from '@kubernetes/client-node';
import { rememberSecret } from '../text/index.js';
import type { ApiClient } from './client.js';

const PUBLIC_IN_TOKEN_SECRETS = ['namespace', 'ca.crt'];

function rememberValuesOf({ type, data, stringData }: V1Secret): void {
  const decoded = Object.entries(data ?? {}).map(([key, value]) => [
    key,
    Buffer.from(String(value), 'base64').toString(),
  ]);
  for (const [key = '', value] of [...decoded, ...Object.entries(stringData ?? {})]) {
    const isPublic = type === 'kubernetes.io/service-account-token' && PUBLIC_IN_TOKEN_SECRETS.includes(key);
    if (!isPublic) rememberSecret(String(value));
  }
}

/** Every Secret that passes through the client is masked in messages from then on, even after its deletion. */
export function rememberSecretsIn(message: unknown): void {
  const { kind, items } = (message ?? {}) as { kind?: string; items?: V1Secret[] };
  if (kind === 'Secret') rememberValuesOf(message as V1Secret);
  if (kind === 'SecretList') items?.forEach(rememberValuesOf);
}

/** Reads a namespace's Secrets so that `redact` knows them. Call it before showing anything that a pod printed. */
export async function learnSecrets(api: ApiClient, namespace: string, signal?: AbortSignal): Promise<void> {
  await api.request({ path: `/api/v1/namespaces/${encodeURIComponent(namespace)}/secrets`, signal });
}
