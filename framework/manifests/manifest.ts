import type { KubernetesObject } from '@kubernetes/client-node';
import { isRecord, SetupError, startOf } from '../text/index.js';

/** Any object of the API, as it is written in a manifest. */
export type AnyObject = KubernetesObject & Record<string, unknown>;

/** One object and where it came from, such as `deploy/web.yaml:12`. */
export interface Manifest {
  object: AnyObject & { apiVersion: string; kind: string; metadata: NonNullable<KubernetesObject['metadata']> };
  origin: string;
}

export function describeManifest({ object, origin }: Manifest): string {
  return `${origin}: ${object.kind} ${object.metadata.name ?? object.metadata.generateName}`;
}

/** Checks what every object needs, and unpacks Lists. `originOf` knows the line of a List's item. */
export function toManifests(
  value: unknown,
  origin: string,
  originOf?: (item: object) => string | undefined,
): Manifest[] {
  if (!isRecord(value)) {
    const text = value === undefined || value === null ? '' : `the ${typeof value} `;
    const found = Array.isArray(value) ? 'a sequence' : text + startOf(String(value), 60);
    throw new SetupError(
      `${origin}: expected a Kubernetes object, found ${found}`,
      'write each object as a mapping with apiVersion and kind; to read a path, use applyFile()',
    );
  }
  if (!isList(value)) return [checked(value, origin)];

  // The items of a typed list, such as a PodList, may leave their kind out.
  const kind = value.kind.slice(0, -'List'.length);
  return (value.items ?? []).flatMap((item, index) => {
    const itemOrigin = (isRecord(item) && originOf?.(item)) || `${origin}, item ${index + 1}`;
    const typed = kind && isRecord(item) && !item.kind ? { ...item, apiVersion: value.apiVersion, kind } : item;
    return toManifests(typed, itemOrigin, originOf);
  });
}

function isList(
  value: Record<string, unknown>,
): value is { apiVersion: unknown; kind: string; items: unknown[] | null } {
  const { kind, items } = value;
  return typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || items === null);
}

function checked(object: Record<string, unknown>, origin: string): Manifest {
  const metadata = isRecord(object.metadata) ? object.metadata : {};
  const name = metadata.name ?? metadata.generateName;
  const subject = [object.kind, name].filter((part) => typeof part === 'string').join(' ') || 'the object';
  const requireText = (field: string, value: unknown) => {
    if (value === undefined || value === null || value === '') {
      throw new SetupError(`${origin}: ${subject} has no ${field}`, `add ${field}, and check its indentation`);
    }
    if (typeof value !== 'string') {
      throw new SetupError(`${origin}: ${field} of ${subject} is read as a ${typeof value}`, 'put it in quotes');
    }
  };
  requireText('apiVersion', object.apiVersion);
  requireText('kind', object.kind);
  requireText('metadata.name', name);
  if (metadata.namespace !== undefined && metadata.namespace !== null && metadata.namespace !== '') {
    requireText('metadata.namespace', metadata.namespace);
  }
  // Our marks are merged into these, which would hide a wrong type from the server.
  for (const field of ['labels', 'annotations']) {
    if (isRecord(metadata[field] ?? {})) continue;
    throw new SetupError(`${origin}: metadata.${field} of ${subject} is not a mapping`, 'write each as key: value');
  }
  return { object: object as Manifest['object'], origin };
}
