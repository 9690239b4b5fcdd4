import type { KubernetesObject, V1DeleteOptions } from '@kubernetes/client-node';
import * as v from 'valibot';
import { ApiClient, type ApiRequest, revive, unlessStatus } from '../api/index.js';
import {
  aSelector,
  groupKindOf,
  isKind,
  nameOf,
  type OfKind,
  parseSelector,
  POD,
  type Selector,
  selectorText,
} from '../objects/index.js';
import {
  ArgumentError,
  checkArguments,
  fields,
  firstOf,
  is,
  isRecord,
  listOf,
  mapOf,
  matching,
  oneOf,
  optionsOf,
  satisfying,
  type Schema,
  wholeNumber,
} from '../text/index.js';
import { listAll } from './protocol.js';

/** Which objects a `Fetch` means. To match everything, leave `name` and `selector` out: neither may be `undefined` or empty. */
export interface Query {
  /** Such as `v1` or `apps/v1`. */
  apiVersion: string;
  /** Such as `Deployment`. */
  kind: string;
  /** All namespaces if left out. */
  namespace?: string;
  /** Only the object of this name. */
  name?: string;
  /** Only objects with these labels. */
  selector?: Selector;
  /** As kubectl's `--field-selector`, such as `spec.nodeName=worker,status.phase!=Failed`. The server applies it. */
  fieldSelector?: string;
  /** A manifest is not a query. Give its `metadata.name` as `name`. */
  metadata?: never;
}

/** How a patch is applied. */
export interface PatchOptions {
  /** `merge` by default, or `json` when the patch is an array. */
  type?: 'merge' | 'strategic' | 'json';
  /** Such as `status` or `scale`. */
  subresource?: string;
}

/** As in the API. Dependents are deleted in the background by default. */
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

// No object has a slash in its name, so `deployment/web` would count as deleted.
const aName = v.pipe(
  is.name,
  satisfying((name) => !String(name).includes('/'), "a name alone, such as 'web'"),
);
const aFieldSelector = matching(/=/, "a field selector such as 'status.phase=Running'");

/** A query with these keys besides its kind, name and selector. */
export const queryWith = (more: Record<string, Schema>): Schema =>
  v.pipe(
    v.custom(
      (query) => !isRecord(query) || !('metadata' in query),
      'is a manifest, which would match every object of its kind\nfix: pass { apiVersion, kind, name }',
    ),
    // The nearest key by spelling would be the wrong one.
    v.custom(
      (query) => !isRecord(query) || !('labelSelector' in query),
      'has a labelSelector\nfix: did you mean "selector"?',
    ),
    fields({
      apiVersion: is.name,
      kind: is.name,
      name: v.exactOptional(aName),
      selector: v.exactOptional(aSelector),
      fieldSelector: v.exactOptional(aFieldSelector),
      ...more,
    }),
  );

export const aQuery = queryWith({ namespace: v.optional(is.name) });

/** A `Fetch`, of one of `kinds` if any are given. */
export const aFetch = (...kinds: readonly OfKind[]): Schema =>
  v.pipe(
    satisfying((value) => value instanceof Fetch, "a Fetch, such as ns.pods('app=web')"),
    v.check(
      (fetch) => kinds.length === 0 || !(fetch instanceof Fetch) || isKind(fetch.query, ...kinds),
      ({ input }) =>
        `is a fetch of ${groupKindOf((input as Fetch).query)}, but must be one of ${kinds.map(groupKindOf).join(', ')}`,
    ),
  );

/** The query of a reference or another wider object, in which `undefined` and an empty selector do mean "any". */
export function queryOf(wider: Omit<Query, 'metadata'>): Query {
  const { apiVersion, kind, namespace, name, selector, fieldSelector } = wider;
  return {
    apiVersion,
    kind,
    ...(namespace && { namespace }),
    ...(name !== undefined && { name }),
    ...(selectorText(selector) && { selector }),
    ...(fieldSelector && { fieldSelector }),
  };
}

const anObject = mapOf(v.unknown());
const gracePeriod = { gracePeriodSeconds: wholeNumber() };
const deleteParameters = {
  options: optionsOf({ ...gracePeriod, propagationPolicy: oneOf('Background', 'Foreground', 'Orphan') }),
};
const anApiClient = satisfying((api) => api instanceof ApiClient, 'an ApiClient, such as cluster.client');

export const patchParameters = {
  patch: v.lazy((patch) => (Array.isArray(patch) ? listOf(anObject) : anObject)),
  options: optionsOf({ type: oneOf(...Object.keys(PATCH_TYPES)), subresource: is.name }),
};

function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  return word === 'endpoints' ? word : word.replace(/(?<=[^aeiou])y$/, 'ie').replace(/s$/, 'se') + 's';
}

/** A lazy, named query. It holds no objects: every use asks the cluster again. */
export class Fetch<T extends KubernetesObject = KubernetesObject> {
  constructor(
    /** The client that it asks through. */
    readonly api: ApiClient,
    /** Which objects it means. */
    readonly query: Readonly<Query>,
  ) {
    checkArguments('new Fetch', arguments, { api: anApiClient, query: aQuery });
  }

  /** Every object that matches, which may be none. */
  async list(): Promise<T[]> {
    checkArguments('fetch.list', arguments, {});
    const { name, selector } = this.query;
    parseSelector(selector);
    const labelSelector = selectorText(selector) || undefined;
    const byName = name && `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    const fieldSelector = [byName, this.query.fieldSelector].filter(Boolean).join(',') || undefined;
    return (await listAll<T>(this.api, this.query, { query: { labelSelector, fieldSelector } })).items;
  }

  /** The one object that matches. */
  async get(): Promise<T> {
    checkArguments('fetch.get', arguments, {});
    const objects = await this.atLeastOne('get');
    if (objects.length === 1) return objects[0] as T;
    const names = firstOf(objects.map(nameOf), 5).join(', ');
    throw new FetchError(
      `cannot get ${this.toString()}: ${objects.length} match (${names})\n  fix: narrow it, or use list()`,
    );
  }

  // A handle's fetch overrides this to take the patch back: see cleanup/restoring-fetch.ts.
  /** Patches every match, and resolves with the stored objects. */
  async patch(patch: object, options: PatchOptions = {}): Promise<T[]> {
    checkArguments('fetch.patch', arguments, patchParameters);
    const { type, subresource } = options;
    const contentType = PATCH_TYPES[type ?? (Array.isArray(patch) ? 'json' : 'merge')];
    const patchOne = (object: T): Promise<T> =>
      this.send(object, subresource, { method: 'PATCH', contentType, body: patch });
    return (await inBatches(await this.atLeastOne('patch'), patchOne)).map(revive);
  }

  /** Sets the replicas of every match, without waiting for the pods. */
  async scale(replicas: number): Promise<void> {
    checkArguments('fetch.scale', arguments, { replicas: wholeNumber() });
    await this.patch({ spec: { replicas } }, { subresource: 'scale' });
  }

  /** Starts a rollout, as `kubectl rollout restart` does. */
  async restart(): Promise<T[]> {
    checkArguments('fetch.restart', arguments, {});
    if (
      !(await this.atLeastOne('restart')).every((object) => (object as { spec?: { template?: object } }).spec?.template)
    ) {
      throw new FetchError(`cannot restart ${this.toString()}: there is no pod template\n  fix: restart the workload`);
    }
    const annotations = { 'kubectl.kubernetes.io/restartedAt': new Date().toISOString() };
    return this.patch({ spec: { template: { metadata: { annotations } } } });
  }

  /** Asks for the deletion of whatever matches now, and resolves with those objects without waiting for them to go. */
  async delete(options: DeleteOptions = {}): Promise<T[]> {
    checkArguments('fetch.delete', arguments, deleteParameters);
    const { gracePeriodSeconds, propagationPolicy = 'Background' } = options;
    const objects = await this.list();
    await inBatches(objects, async (object) => {
      const body = { gracePeriodSeconds, propagationPolicy, preconditions: { uid: object.metadata?.uid } };
      // It may be gone already, or replaced by a namesake that was not meant.
      await this.send(object, undefined, { method: 'DELETE', body }).catch(unlessStatus(404, 409));
    });
    return objects;
  }

  /** Evicts every matching pod. A disruption budget's refusal is an `ApiError` with code 429. */
  async evict(options: Pick<DeleteOptions, 'gracePeriodSeconds'> = {}): Promise<T[]> {
    checkArguments('fetch.evict', arguments, { options: optionsOf(gracePeriod) });
    if (!isKind(this.query, POD))
      throw new ArgumentError(`cannot evict ${this.toString()}: only pods can be\n  fix: fetch the pods`);
    const { gracePeriodSeconds } = options;
    const pods = await this.atLeastOne('evict');
    await inBatches(pods, (pod) => {
      const { name, namespace, uid } = pod.metadata ?? {};
      const deleteOptions = { gracePeriodSeconds, preconditions: { uid } };
      const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
      return this.send(pod, 'eviction', { method: 'POST', body });
    });
    return pods;
  }

  /** Such as `pods app=web in shop`. */
  toString(): string {
    const { kind, name, selector, fieldSelector, namespace } = this.query;
    const what = name === undefined ? pluralOf(kind) : `${kind.toLowerCase()} ${name}`;
    return [what, selectorText(selector), fieldSelector && `with ${fieldSelector}`, namespace && `in ${namespace}`]
      .filter(Boolean)
      .join(' ');
  }

  private async atLeastOne(verb: string): Promise<T[]> {
    const objects = await this.list();
    if (objects.length === 0) throw new FetchError(`cannot ${verb} ${this.toString()}: nothing matches`);
    return objects;
  }

  private async send({ metadata }: T, subresource: string | undefined, request: Omit<ApiRequest, 'path'>): Promise<T> {
    const path = await this.api.pathTo({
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
