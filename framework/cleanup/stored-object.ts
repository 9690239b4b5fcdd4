// How clean-up names an object, reads it exactly as the server has it, and marks it as a run's own.
import { randomInt } from 'node:crypto';
import type { KubernetesObject, V1ObjectMeta } from '@kubernetes/client-node';
import {
  type ApiClient,
  isApiError,
  isTransient,
  type KindRef,
  rememberSecretsIn,
  UnknownKindError,
} from '../api/index.js';
import { fromJson } from '../manifests/index.js';
import { isKind, JOB, NAMESPACE, type OfKind, REPLICATION_CONTROLLER } from '../objects/index.js';
import { thisProcess } from '../os/index.js';
import { PermanentError, retry } from '../retry/index.js';
import { runId } from '../scope/index.js';
import { messageOf } from '../text/index.js';

export type Stored = Record<string, unknown>;

/** One object of the API. */
export interface Ref extends KindRef {
  namespace?: string;
  name: string;
}

export const namespaceRef = (name: string): Ref => ({ apiVersion: 'v1', kind: 'Namespace', name });

export function keyOf({ apiVersion, kind, namespace = '', name }: Ref): string {
  return [apiVersion.replace(/\/?[^/]*$/, ''), kind, namespace, name].join('/');
}

export function describeRef({ kind, namespace, name }: Ref): string {
  return `${kind} ${name}${namespace ? ` in ${namespace}` : ''}`;
}

const FORBIDDEN_FOR = 3_000;

/** The object exactly as the server has it, or undefined if there is none. */
export async function readStored(
  api: ApiClient,
  ref: Ref,
  signal?: AbortSignal,
): Promise<(Stored & KubernetesObject) | undefined> {
  try {
    const object = fromJson(await api.text({ path: await api.pathTo(ref), accept: 'application/json', signal }));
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

/** On everything that a run creates: as a label, or as an annotation where a label would change the object. */
export const RUN_LABEL = 'kubeproof.test/run';
/** On its namespaces: the process to ask about before collecting one. */
export const OWNER_ANNOTATION = 'kubeproof.test/owner';
export const OWNER_VERSION = 1;
/** On the pod template of a workload that is being intercepted. */
export const INTERCEPTED_ANNOTATION = 'kubeproof.test/intercepted';

export function runOf(object: KubernetesObject | undefined): string | undefined {
  return object?.metadata?.labels?.[RUN_LABEL] ?? object?.metadata?.annotations?.[RUN_LABEL];
}

export function ownerText(kept = false, owner = thisProcess()): string {
  return JSON.stringify({ version: OWNER_VERSION, ...owner, kept });
}

/** Marks a new object as this run's. An existing one keeps the marks it has, or its lack of them. */
export function marked(kind: OfKind, metadata: V1ObjectMeta, existing?: KubernetesObject): V1ObjectMeta {
  const run = existing ? runOf(existing) : runId;
  if (run === undefined) return metadata;
  // With no labels of their own, the server gives these kinds those of their pod template.
  if (isKind(kind, JOB, REPLICATION_CONTROLLER) && Object.keys(metadata.labels ?? {}).length === 0)
    return { ...metadata, annotations: { ...metadata.annotations, [RUN_LABEL]: run } };
  const labels = { ...metadata.labels, [RUN_LABEL]: run };
  const owner = existing ? existing.metadata?.annotations?.[OWNER_ANNOTATION] : ownerText();
  if (!isKind(kind, NAMESPACE) || owner === undefined) return { ...metadata, labels };
  return { ...metadata, labels, annotations: { ...metadata.annotations, [OWNER_ANNOTATION]: owner } };
}

const SUFFIX_ALPHABET = 'bcdfghjklmnpqrstvwxz2456789';

/** A name as the server would generate it. Choosing it here lets the undo be recorded before the object exists. */
export function generateName(prefix: string): string {
  const suffix = Array.from({ length: 5 }, () => SUFFIX_ALPHABET[randomInt(SUFFIX_ALPHABET.length)]);
  return prefix.slice(0, 58) + suffix.join('');
}
