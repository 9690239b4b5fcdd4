// Making objects through a handle. manifests/ prepares and sends them; this adds what clean-up needs. Each object is
// read first. A new one gets the run's marks and an undo that deletes it, and one that exists gets an undo that restores
// it. The undo is on disk before the request is sent, and the request is never cut short, so the two cannot race.
import type { KubernetesObject } from '@kubernetes/client-node';
import { isApiError, rememberSecretsIn, revive } from '../api/index.js';
import {
  type Access,
  applyRestorably,
  awaitGone,
  awaitNamespaces,
  registerUndo,
  describeRef,
  generateName,
  UndoGroup,
  marked,
  namespaceRef,
  prepareForChanges,
  readStored,
  type Ref,
  UNINTERRUPTED,
} from '../cleanup/index.js';
import {
  despiteLag,
  FIELD_MANAGER,
  inDependencyOrder,
  type Manifest,
  placeManifests,
  type Placement,
  type ReadOptions,
  replaceImages,
  sendObject,
  type SendOptions,
  waitUntilUsable,
  withOrigin,
} from '../manifests/index.js';
import { isKind, NAMESPACE } from '../objects/index.js';
import { type Resource, type WaitOptions, within } from '../scope/index.js';
import { messageOf, plural } from '../text/index.js';
import { registerContents } from '../wait/index.js';
import { warnOfIgnoredPolicies } from './policy-warning.js';
import { addPullSecret } from './pull-secret.js';

/** The options of `create`. */
export interface CreateOptions extends WaitOptions {
  /** The server judges the objects and stores nothing. */
  dryRun?: boolean;
  /** Replacements by image name, such as `{ 'shop/web': await cluster.loadImage('shop/web:dev') }`. */
  images?: Record<string, string>;
}

/** The options of `apply`. */
export interface ApplyOptions extends CreateOptions {
  /** Takes over fields that somebody else manages. */
  force?: boolean;
}

/** The options of `applyFile`. */
export interface ApplyFileOptions extends ApplyOptions {
  /** Also reads subfolders. */
  recursive?: boolean;
}

/** The stored objects, in the order of the input. `close()` undoes the apply before its scope ends. */
export type Applied<T = KubernetesObject> = T[] &
  Resource & {
    /** What the server and its admission checks warned of, as kubectl would print it. */
    readonly warnings: readonly string[];
  };

export interface Destination extends Placement {
  /** Told of each namespace that is made or filled. */
  onNamespace(name: string): void;
}

/** The options of `manifestsFrom` and `readManifests`. */
export function readingOf({ state }: Access, { recursive, signal }: ApplyFileOptions): ReadOptions {
  return { recursive, signal, kubectl: () => state.tool('kubectl') };
}

export async function applyManifests<T>(
  outer: Access,
  input: Manifest[],
  destination: Destination,
  options: ApplyOptions,
  verb: SendOptions['verb'] = 'apply',
): Promise<Applied<T>> {
  const access = { ...outer, undos: new UndoGroup('the apply', outer.undos) };
  const [{ object: first }] = input as [Manifest];
  const what =
    input.length > 1
      ? plural(input.length, 'object')
      : `${first.kind} ${first.metadata.name ?? first.metadata.generateName}`;
  const stored = new Map<Manifest, unknown>();
  const warnings: string[] = [];
  const onWarning = (text: string) => void warnings.push(text);
  let doing = '';

  const applyAll = async (signal: AbortSignal) => {
    const batch = await placeManifests(access.client, replaceImages(input, options.images ?? {}), destination);
    for (const manifest of inDependencyOrder(batch)) {
      const { kind, metadata } = manifest.object;
      doing = `  at ${manifest.origin}, ${kind} ${metadata.name ?? metadata.generateName}`;
      const apply = () =>
        applyOne(access, manifest, { ...options, verb, signal, onWarning }, { ...destination, onWait: onLag });
      const onLag = (error: unknown) => (doing = `  ${manifest.origin}: ${messageOf(error)}`);
      const work = options.dryRun ? apply : () => despiteLag(manifest, batch, signal, apply, onLag);
      stored.set(manifest, revive(JSON.parse(await withOrigin(manifest, work))));
    }
    const sent = options.dryRun ? [] : batch.map(({ object }) => object);
    warnings.push(...(await warnOfIgnoredPolicies(access.state, sent, signal)));
    return batch.map((manifest) => stored.get(manifest) as T);
  };
  if (!options.dryRun) await prepareForChanges(access.state);
  const objects = await within(`${verb} ${what}`, options, applyAll, () => doing);

  const queries = (objects as KubernetesObject[]).map(({ apiVersion = '', kind = '', metadata }) => ({
    apiVersion,
    kind,
    name: metadata?.name,
    namespace: metadata?.namespace,
  }));
  registerContents(objects, {
    title: `the apply of ${what}`,
    api: access.client,
    list: () => (options.dryRun ? [] : queries),
  });
  const close = () => access.undos.close();
  return Object.defineProperties(objects, {
    warnings: { value: warnings },
    close: { value: close },
    [Symbol.asyncDispose]: { value: close },
  }) as Applied<T>;
}

async function applyOne(
  access: Access,
  { object }: Manifest,
  options: SendOptions,
  listener: { onNamespace(name: string): void; onWait(reason: string): void },
): Promise<string> {
  const { client, state } = access;
  const { apiVersion, kind, metadata } = object;
  const { signal } = options;
  const ref: Ref = {
    apiVersion,
    kind,
    namespace: metadata.namespace,
    name: metadata.name ?? generateName(metadata.generateName ?? ''),
  };
  const path = await client.pathTo(ref);
  rememberSecretsIn(object);

  // The server itself refuses to create what exists.
  let before = options.verb === 'apply' ? await readStored(state.admin, ref, signal) : undefined;
  if (before && metadata.name === undefined) return applyOne(access, { object, origin: '' }, options, listener);
  if (before?.metadata?.deletionTimestamp && !options.dryRun) {
    // Applying to it would succeed, and then it would vanish.
    listener.onWait(
      `${describeRef(ref)} is still being deleted; finalizers: ${before.metadata.finalizers?.join(', ') ?? 'none'}`,
    );
    await awaitGone(state.admin, ref, { uid: before.metadata.uid, timeout: Infinity, signal });
    before = await readStored(state.admin, ref, signal);
  }
  const body = { ...object, metadata: marked(ref, { ...metadata, name: ref.name }, before) };
  if (options.dryRun) return sendObject(client, path, body, options);

  signal.throwIfAborted();
  const send = () => sendObject(client, path, body, { ...options, signal: UNINTERRUPTED });
  const home = isKind(ref, NAMESPACE) ? ref.name : ref.namespace;
  if (home) listener.onNamespace(home);
  const answer = await (before
    ? applyRestorably(access, { ref, seen: before, body, signal }, send)
    : create(access, ref, send));
  await waitUntilUsable(state.admin, body, signal);
  if (!before && isKind(ref, NAMESPACE)) await addPullSecret(state, ref.name, signal);
  return answer;
}

function create(access: Access, ref: Ref, send: () => Promise<string>): Promise<string> {
  // What was applied before a namespace may be needed to finalize its contents.
  const afterwards = isKind(ref, NAMESPACE) ? () => awaitNamespaces(access.state, {}, [ref.name]) : undefined;
  return registerUndo(access, { type: 'delete', ref }, afterwards).act(send);
}

/** The options of `cluster.createNamespace`. */
export interface NamespaceOptions extends WaitOptions {
  /** Any text, such as a test's title. It is cut down to what a name may hold. */
  prefix?: string;
  /** The namespace's labels, such as a Pod Security level. */
  labels?: Record<string, string>;
  /** The namespace's annotations. */
  annotations?: Record<string, string>;
}

const LONGEST_PREFIX = 40;

export function namePrefix(text: string): string {
  const letters = text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  const words = letters
    .replace(/[^a-z\d]+/g, '-')
    .replace(/^-/, '')
    .replace(/^kube(-|$)/, 'test-kube-');
  return `${words.slice(0, LONGEST_PREFIX).replace(/-$/, '') || 'test'}-`;
}

/** Resolves with the name once pods can be created in it. */
export async function createNamespace(access: Access, options: NamespaceOptions): Promise<string> {
  const { prefix = 'test', labels, annotations } = options;
  await prepareForChanges(access.state);
  return within('create a namespace', options, async (signal) => {
    for (;;) {
      signal.throwIfAborted();
      const name = generateName(namePrefix(prefix));
      const body = {
        ...NAMESPACE,
        metadata: marked(NAMESPACE, { name, labels, annotations }),
      };
      const request = { method: 'POST', path: '/api/v1/namespaces', query: { fieldManager: FIELD_MANAGER }, body };
      try {
        await registerUndo(access, { type: 'delete', ref: namespaceRef(name) }).act(() =>
          access.client.request({ ...request, signal: UNINTERRUPTED }),
        );
      } catch (error) {
        if (isApiError(error, 409) && error.reason === 'AlreadyExists') continue;
        throw error;
      }
      await waitUntilUsable(access.state.admin, body, signal);
      await addPullSecret(access.state, name, signal);
      return name;
    }
  });
}
