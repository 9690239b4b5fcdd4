// Tells the masking what is secret and what is a name, from the objects that pass through the client. A value stays
// known after its Secret is changed or deleted.
import { unescape } from 'node:querystring';
import type { KubernetesObject, V1Secret } from '@kubernetes/client-node';
import { isRecord, rememberName, rememberSecret, urlPasswordsIn } from '../text/index.js';
import type { ApiClient } from './client.js';

const PUBLIC_IN_TOKEN_SECRETS = ['namespace', 'ca.crt'];

// By its end, so that TOKEN_TTL and PASSWORD_FILE are none.
const CREDENTIAL_NAME =
  /(passw(or)?d|passphrase|(^|[_.-])pass|[_.-]pwd|secret|token|credentials?|(api|access|secret|private|signing|encryption|master|license)[_.-]?key)([_.-]?(base|hash|\d+))?$/i;
// A line of a .env, YAML or JSON file; and one setting among several, in a query or a connection string.
const SETTINGS = [
  /^[ \t]*(?:export )?"?([\w.-]{1,100})"?[ \t]*[=:][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*?)(?: #.*)?$)/gm,
  /(?<![\w.-])([\w.-]{1,100})(?:=([^\s;&"']+)|": ?"((?:[^"\\]|\\.)*)")/g,
];

function rememberUrlPasswords(text: string): void {
  for (const password of urlPasswordsIn(text)) [password, unescape(password)].forEach(rememberSecret);
}

/** A program prints the password that it took from a URL or a file, and not the whole of that. */
function rememberWithParts(text: string): void {
  rememberSecret(text);
  rememberUrlPasswords(text);
  for (const [, name = '', ...values] of SETTINGS.flatMap((setting) => [...text.matchAll(setting)])) {
    if (CREDENTIAL_NAME.test(name) || /(^pwd|^auth|_key|_salt)$/i.test(name)) rememberSecret(values.join(''));
  }
}

function rememberValuesOf({ type, data, stringData }: V1Secret): void {
  const decoded = Object.entries(data ?? {}).map(([key, value]) => [
    key,
    Buffer.from(String(value), 'base64').toString(),
  ]);
  for (const [key = '', value] of [...decoded, ...Object.entries(stringData ?? {})]) {
    const isPublic = type === 'kubernetes.io/service-account-token' && PUBLIC_IN_TOKEN_SECRETS.includes(key);
    if (!isPublic) rememberWithParts(String(value));
  }
}

/** At any depth, since workloads and custom resources each keep their containers in a place of their own. */
function rememberEnvironment(part: unknown, depth = 0): void {
  if (typeof part !== 'object' || part === null || depth > 12) return;
  for (const { name, value } of 'env' in part && Array.isArray(part.env) ? part.env.filter(isRecord) : []) {
    if (typeof value !== 'string' || value.includes('$(')) continue;
    if (CREDENTIAL_NAME.test(String(name))) rememberSecret(value);
    rememberUrlPasswords(value);
  }
  for (const inner of Object.values(part)) rememberEnvironment(inner, depth + 1);
}

/** Takes note of the secrets and names in an object, a list of them, or a patch. */
export function rememberSecretsIn(message: unknown): void {
  if (!isRecord(message)) return;
  const { apiVersion = 'v1', kind, items } = message;
  const areSecrets = apiVersion === 'v1' && (kind === 'Secret' || kind === 'SecretList');
  for (const object of Array.isArray(items) ? items.filter(isRecord) : [message]) {
    const { name, namespace } = (object as KubernetesObject).metadata ?? {};
    for (const one of [name, namespace]) if (typeof one === 'string') rememberName(one);
    if (areSecrets) rememberValuesOf(object);
    else rememberEnvironment(object.spec);
  }
}

/** Reads a namespace's Secrets so that `redact` knows them. Call it before showing anything that a pod printed. */
export async function learnSecrets(api: ApiClient, namespace: string, signal?: AbortSignal): Promise<void> {
  await api.request({ path: `/api/v1/namespaces/${encodeURIComponent(namespace)}/secrets`, signal });
}
