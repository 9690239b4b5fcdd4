import type { KubernetesObject, V1DeleteOptions } from '@kubernetes/client-node';
import { type ApiClient, type ApiRequest, isApiError, revive } from '../api/index.js';
import { nameOf, parseSelector, type Selector, selectorText } from '../objects/index.js';
import { firstOf } from '../text/index.js';
import { listAll } from './protocol.js';

export interface Query {
  apiVersion: string;
  kind: string;
  /** All namespaces if left out. */
  namespace?: string;
  name?: string;
  selector?: Selector;
}

export interface PatchOptions {
  /** `merge` by default, or `json` when the patch is an array. */
  type?: 'merge' | 'strategic' | 'json';
  subresource?: string;
}

export type DeleteOptions = Pick<V1DeleteOptions, 'gracePeriodSeconds' | 'propagationPolicy'>;

/** A `Fetch` matched nothing, or more than the one object that was needed. */
export class FetchError extends Error {
  override readonly name = 'FetchError';
}

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
};
const WRITES_AT_ONCE = 16;

function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  return word === 'endpoints' ? word : word.replace(/(?<=[^aeiou])y$/, 'ie').replace(/s$/, 'se') + 's';
}

/** A lazy, named query. It holds no objects: every use asks the cluster again. */
export class Fetch<T extends KubernetesObject = KubernetesObject> {
  constructor(
    readonly api: ApiClient,
    readonly query: Readonly<Query>,
  ) {}

  async list(): Promise<T[]> {
    const { name, selector } = this.query;
    parseSelector(selector);
    const labelSelector = selectorText(selector) || undefined;
    const fieldSelector = name === undefined ? undefined : `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    return (await listAll<T>(this.api, this.query, { query: { labelSelector, fieldSelector } })).items;
  }

  /** The one object that matches. */
  async get(): Promise<T> {
    const objects = await this.atLeastOne('get');
    if (objects.length === 1) return objects[0] as T;
    const names = firstOf(objects.map(nameOf), 5).join(', ');
    throw new FetchError(
      `cannot get ${this.toString()}: ${objects.length} match (${names})\n  fix: narrow it, or use list()`,
    );
  }

  /** Patches every match, and resolves with the stored objects. */
  async patch(patch: object, { type, subresource }: PatchOptions = {}): Promise<T[]> {
    const contentType = PATCH_TYPES[type ?? (Array.isArray(patch) ? 'json' : 'merge')];
    const patchOne = (object: T): Promise<T> =>
      this.send(object, subresource, { method: 'PATCH', contentType, body: patch });
    return (await inBatches(await this.atLeastOne('patch'), patchOne)).map(revive);
  }

  async scale(replicas: number): Promise<void> {
    await this.patch({ spec: { replicas } }, { subresource: 'scale' });
  }

  /** Starts a rollout, as `kubectl rollout restart` does. */
  async restart(): Promise<T[]> {
    if (
      !(await this.atLeastOne('restart')).every((object) => (object as { spec?: { template?: object } }).spec?.template)
    ) {
      throw new FetchError(`cannot restart ${this.toString()}: there is no pod template\n  fix: restart the workload`);
    }
    const annotations = { 'kubectl.kubernetes.io/restartedAt': new Date().toISOString() };
    return this.patch({ spec: { template: { metadata: { annotations } } } });
  }

  /** Asks for the deletion of whatever matches now, and resolves with those objects without waiting for them to go. */
  async delete({ gracePeriodSeconds, propagationPolicy = 'Background' }: DeleteOptions = {}): Promise<T[]> {
    const objects = await this.list();
    await inBatches(objects, async (object) => {
      const body = { gracePeriodSeconds, propagationPolicy, preconditions: { uid: object.metadata?.uid } };
      await this.send(object, undefined, { method: 'DELETE', body }).catch((error: unknown) => {
        // Gone already, or replaced by a namesake that was not meant.
        if (!isApiError(error, 404, 409)) throw error;
      });
    });
    return objects;
  }

  /** Evicts every matching pod. A disruption budget's refusal is an `ApiError` with code 429. */
  async evict({ gracePeriodSeconds }: Pick<DeleteOptions, 'gracePeriodSeconds'> = {}): Promise<T[]> {
    const pods = await this.atLeastOne('evict');
    await inBatches(pods, (pod) => {
      const { name, namespace, uid } = pod.metadata ?? {};
      const deleteOptions = { gracePeriodSeconds, preconditions: { uid } };
      const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
      return this.send(pod, 'eviction', { method: 'POST', body });
    });
    return pods;
  }

  toString(): string {
    const { kind, name, selector, namespace } = this.query;
    const what = name === undefined ? pluralOf(kind) : `${kind.toLowerCase()} ${name}`;
    return [what, selectorText(selector), namespace && `in ${namespace}`].filter(Boolean).join(' ');
  }

  private async atLeastOne(verb: string): Promise<T[]> {
    const objects = await this.list();
    if (objects.length === 0) throw new FetchError(`cannot ${verb} ${this.toString()}: nothing matches`);
    return objects;
  }

  private async send({ metadata }: T, subresource: string | undefined, request: Omit<ApiRequest, 'path'>): Promise<T> {
    const path = await this.api.pathOf({
      ...this.query,
      namespace: metadata?.namespace,
      name: metadata?.name,
      subresource,
    });
    return this.api.request<T>({ ...request, path });
  }
}

async function inBatches<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += WRITES_AT_ONCE) {
    results.push(...(await Promise.all(items.slice(at, at + WRITES_AT_ONCE).map(work))));
  }
  return results;
}
