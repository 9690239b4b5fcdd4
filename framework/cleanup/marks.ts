import { randomInt } from 'node:crypto';
import type { KubernetesObject, V1ObjectMeta } from '@kubernetes/client-node';
import { thisProcess } from '../os/index.js';
import { runId } from '../scope/index.js';

/** On everything that a run creates. */
export const RUN_LABEL = 'kubeproof.test/run';
/** On its namespaces: the process to ask about before collecting one. */
export const OWNER_ANNOTATION = 'kubeproof.test/owner';
export const OWNER_VERSION = 1;

export function runOf(object: KubernetesObject | undefined): string | undefined {
  return object?.metadata?.labels?.[RUN_LABEL];
}

export function ownerText(kept = false): string {
  return JSON.stringify({ version: OWNER_VERSION, ...thisProcess(), kept });
}

/** Marks a new object as this run's. An existing one keeps the marks it has, or its lack of them. */
export function marked(kind: string, metadata: V1ObjectMeta, existing?: KubernetesObject): V1ObjectMeta {
  const run = existing ? runOf(existing) : runId;
  if (run === undefined) return metadata;
  const labels = { ...metadata.labels, [RUN_LABEL]: run };
  const owner = existing ? existing.metadata?.annotations?.[OWNER_ANNOTATION] : ownerText();
  if (kind !== 'Namespace' || owner === undefined) return { ...metadata, labels };
  return { ...metadata, labels, annotations: { ...metadata.annotations, [OWNER_ANNOTATION]: owner } };
}

const SUFFIX_ALPHABET = 'bcdfghjklmnpqrstvwxz2456789';

/** A name as the server would generate it. Choosing it here lets the undo be recorded before the object exists. */
export function generateName(prefix: string): string {
  const suffix = Array.from({ length: 5 }, () => SUFFIX_ALPHABET[randomInt(SUFFIX_ALPHABET.length)]);
  return prefix.slice(0, 58) + suffix.join('');
}
