// The steps of an apply that need no knowledge of clean-up, in the order in which cluster/apply.ts takes them. Images
// are replaced and each object is given its namespace, so that mistakes show before anything is written. The batch is
// then sorted by dependency, and sent one object at a time. The server's own caches may lag behind an object that it
// has just stored, so a refusal which an earlier object of the batch explains is tried again.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject, V1APIResourceList, V1CustomResourceDefinition } from '@kubernetes/client-node';
import { type ApiClient, isApiError, UnknownKindError } from '../api/index.js';
import { CRD, groupKindOf, isKind, nameOf, NAMESPACE, SERVICE_ACCOUNT } from '../objects/index.js';
import { retry } from '../retry/index.js';
import { isRecord, SetupError } from '../text/index.js';
import { waitUntil, waitUntilCrdsAreEstablished } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import { toJson } from './json.js';
import { describeManifest, type Manifest } from './manifest.js';

const CONTAINER_LISTS = new Set(['containers', 'initContainers', 'ephemeralContainers']);

/**
 * Replaces containers' images, by full reference or by name without tag and digest.
 * A name that matches nothing is an error: the test would otherwise pass on the wrong image.
 */
export function replaceImages(manifests: Manifest[], images: Record<string, string>): Manifest[] {
  const unused = new Set(Object.keys(images));
  if (unused.size === 0) return manifests;
  const seen = new Set<string>();

  const replaceIn = (container: unknown) => {
    if (!isRecord(container) || typeof container.image !== 'string') return container;
    const { image } = container;
    seen.add(image);
    const names = [image, image.replace(/@.*$/, '').replace(/:[^/]*$/, '')].filter((key) => Object.hasOwn(images, key));
    for (const name of names) unused.delete(name);
    return names[0] === undefined ? container : { ...container, image: images[names[0]] };
  };
  const walk = (value: unknown, key = ''): unknown => {
    if (Array.isArray(value)) return value.map((item) => (CONTAINER_LISTS.has(key) ? replaceIn(item) : walk(item)));
    if (!isRecord(value) || value instanceof Date) return value;
    return Object.fromEntries(Object.entries(value).map(([field, child]) => [field, walk(child, field)]));
  };

  const replaced = manifests.map(({ object, origin }) => ({ object: walk(object) as Manifest['object'], origin }));
  if (unused.size === 0) return replaced;
  throw new SetupError(
    `no container uses the image ${[...unused].join(' or ')}; the manifests have ${[...seen].join(', ') || 'none'}`,
    'correct or remove that name in the images option',
  );
}

export interface Placement {
  namespace: string;
  /** Whether an object that names another namespace is refused, as `kubectl -n` does. */
  only: boolean;
}

/** Gives each object its namespace, and finds unknown kinds and misplaced objects before anything is written. */
export async function placeManifests(api: ApiClient, manifests: Manifest[], placement: Placement): Promise<Manifest[]> {
  const placed: Manifest[] = [];
  for (const manifest of manifests) {
    const { object, origin } = manifest;
    const isNamespaced = await withOrigin(manifest, () => hasNamespace(api, object, manifests));
    const namespace = isNamespaced ? object.metadata.namespace || placement.namespace : undefined;
    if (namespace && placement.only && namespace !== placement.namespace) {
      throw new SetupError(
        `${describeManifest(manifest)} names the namespace ${namespace}, but is applied to ${placement.namespace}`,
        'remove metadata.namespace, or apply it with cluster.apply() or cluster.applyFile()',
      );
    }
    // An exported object still has these, and the server would refuse a copy that carries them.
    const assigned = {
      uid: undefined,
      resourceVersion: undefined,
      managedFields: undefined,
      creationTimestamp: undefined,
    };
    placed.push({ object: { ...object, metadata: { ...object.metadata, ...assigned, namespace } }, origin });
  }
  return placed;
}

async function hasNamespace(api: ApiClient, object: Manifest['object'], batch: Manifest[]): Promise<boolean> {
  const crd = definitionOf(object, batch);
  return crd ? crd.spec.scope === 'Namespaced' : (await api.resource(object)).namespaced;
}

/** The CRD of the same batch that defines this object's kind, which the server may not know yet. */
function definitionOf(
  { apiVersion, kind }: Manifest['object'],
  batch: Manifest[],
): V1CustomResourceDefinition | undefined {
  return batch
    .filter(({ object }) => isKind(object, CRD))
    .map(({ object }) => object as Partial<V1CustomResourceDefinition>)
    .filter((crd): crd is V1CustomResourceDefinition => crd.spec?.names?.kind === kind)
    .find(({ spec }) => spec.versions?.some(({ name }) => `${spec.group}/${name}` === apiVersion));
}

const BEFORE_WORKLOADS = [
  'Namespace',
  'CustomResourceDefinition.apiextensions.k8s.io',
  'PriorityClass.scheduling.k8s.io',
  'RuntimeClass.node.k8s.io',
  'StorageClass.storage.k8s.io',
  'IngressClass.networking.k8s.io',
  'ResourceQuota',
  'LimitRange',
  'NetworkPolicy.networking.k8s.io',
  'ServiceAccount',
  'Secret',
  'ConfigMap',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'ClusterRole.rbac.authorization.k8s.io',
  'Role.rbac.authorization.k8s.io',
  'ClusterRoleBinding.rbac.authorization.k8s.io',
  'RoleBinding.rbac.authorization.k8s.io',
  'Service',
];

/** These send requests to a workload, which must therefore exist first. */
const SERVED_BY_WORKLOADS = [
  'APIService.apiregistration.k8s.io',
  'MutatingWebhookConfiguration.admissionregistration.k8s.io',
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io',
];

/** Dependencies first, otherwise as written. Custom resources come last, so they go before their operator does. */
export function inDependencyOrder(manifests: Manifest[]): Manifest[] {
  return manifests.toSorted((a, b) => rankOf(a) - rankOf(b));
}

function rankOf({ object }: Manifest): number {
  const kind = groupKindOf(object);
  const isBuiltIn = /^([^.]*|[^.]+\.k8s\.io\/.*|rbac\.authorization\.k8s\.io\/.*)$/.test(object.apiVersion);
  if (!isBuiltIn) return BEFORE_WORKLOADS.length + 2;
  if (SERVED_BY_WORKLOADS.includes(kind)) return BEFORE_WORKLOADS.length + 1;
  return BEFORE_WORKLOADS.includes(kind) ? BEFORE_WORKLOADS.indexOf(kind) : BEFORE_WORKLOADS.length;
}

const LAG_POLL = 100;
// What the API server says while it has not yet caught up with an object of this kind. It gives these no code.
const LAG_MESSAGES = new Map([
  ['PriorityClass.scheduling.k8s.io', /no PriorityClass with name/],
  ['RuntimeClass.node.k8s.io', /RuntimeClass .* not found/],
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
      ? Boolean(definitionOf(object, batch)) && !(isApiError(error) && error.details?.kind === 'namespaces')
      : isApiError(error) && batch.some((other) => LAG_MESSAGES.get(groupKindOf(other.object))?.test(error.message));
  for (; ; await sleep(LAG_POLL, undefined, { signal })) {
    try {
      return await work();
    } catch (error) {
      if (!isLag(error)) throw error;
      onLag(error);
    }
  }
}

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
      if (isApiError(error) && error.details?.causes?.some(({ reason }) => reason === 'FieldManagerConflict'))
        error.message += '\n  fix: pass { force: true } to take these fields over';
      error.stack = error.stack?.replace(message, () => error.message);
    }
    throw error;
  }
}

export interface SendOptions {
  verb: 'apply' | 'create';
  dryRun?: boolean;
  force?: boolean;
  signal: AbortSignal;
  onWarning: (text: string) => void;
}

/** A server-side apply to the object's path, or a POST to its collection. Resolves with the stored object as JSON text. */
export async function sendObject(
  api: ApiClient,
  path: string,
  object: object,
  { verb, dryRun, force, signal, onWarning }: SendOptions,
): Promise<string> {
  const query = { fieldManager: FIELD_MANAGER, fieldValidation: 'Strict', force, dryRun: dryRun ? 'All' : undefined };
  // The server reads this JSON as YAML, which refuses some characters raw and takes others for line breaks.
  const body = toJson(object).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  const request =
    verb === 'apply'
      ? { method: 'PATCH', path, contentType: 'application/apply-patch+yaml' }
      : { method: 'POST', path: path.slice(0, path.lastIndexOf('/')) };
  const answer = await api.ask({ ...request, query, body, accept: 'application/json', signal });
  // Node joins the headers, each of which is `299 - "text"`, and reads their UTF-8 as Latin-1.
  const warnings = Buffer.from(answer.headers.warning ?? '', 'latin1').toString();
  for (const [, text = ''] of warnings.matchAll(/\d{3} \S+ "((?:[^"\\]|\\.)*)"/g))
    onWarning(text.replace(/\\(.)/g, '$1'));
  return answer.body.toString();
}

/** Waits until other objects can depend on this one. */
export async function waitUntilUsable(api: ApiClient, object: KubernetesObject, signal?: AbortSignal): Promise<void> {
  const name = nameOf(object);
  if (isKind(object, CRD)) {
    const crds = new Fetch<V1CustomResourceDefinition>(api, { ...CRD, name });
    await waitUntilCrdsAreEstablished(crds, { signal });
    await waitUntilDiscovered(api, await crds.get(), signal);
  } else if (isKind(object, NAMESPACE)) {
    const account = { ...SERVICE_ACCOUNT, namespace: name, name: 'default' };
    const path = await api.pathOf(account);
    // It comes within milliseconds, whereas the list that starts a wait can spend 100 ms on being consistent.
    for (let look = 0; look < QUICK_LOOKS; look++) if (await api.text({ path, signal }).catch(() => '')) return;
    await waitUntil(new Fetch(api, account), () => true, { signal });
  }
}

// The server lists a kind, and serves it, a moment after it has called the CRD established.
async function waitUntilDiscovered(api: ApiClient, { spec }: V1CustomResourceDefinition, signal?: AbortSignal) {
  for (const { name } of spec.versions.filter(({ served }) => served)) {
    const path = `/apis/${spec.group}/${name}`;
    const isListed = async () => {
      const { resources } = await api.request<V1APIResourceList>({ path, signal });
      return resources.some(({ kind }) => kind === spec.names.kind);
    };
    await retry.until(isListed, { title: `listing ${spec.names.kind} in ${path}`, signal });
    // An earlier CRD of this name may have had another scope or plural.
    api.forgetKinds(`${spec.group}/${name}`);
  }
}
