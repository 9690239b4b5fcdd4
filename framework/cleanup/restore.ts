// The undo of a patch, or of an apply over an existing object. restoring-fetch.ts records the object before and after
// each change; here the fields that differ between the two get their earlier values and managers back, in a merge patch
// that is conditional on the version just read. Fields that only somebody else changed are left alone.
import { isDeepStrictEqual } from 'node:util';
import type { KubernetesObject, V1ManagedFieldsEntry } from '@kubernetes/client-node';
import { type ApiClient, isApiError } from '../api/index.js';
import { FIELD_MANAGER, toJson } from '../manifests/index.js';
import { isRecord } from '../text/index.js';
import { isDoomed, isInDoomedNamespace, type ClusterState } from './cluster-state.js';
import {
  describeRef,
  keyOf,
  namespaceRef,
  persistently,
  readStored,
  type Ref,
  runOf,
  type Stored,
} from './stored-object.js';
import type { Edit, ChangeUndo } from './undo-log.js';

type Original = Stored & KubernetesObject;

export async function restoreObject(
  state: ClusterState,
  { ref, edits, recreate }: Extract<ChangeUndo, { type: 'restore' }>,
): Promise<void> {
  const original: Original | undefined = edits[0]?.before;
  if (!original || isDoomed(state, ref) || isInDoomedNamespace(state, ref)) return;
  const { admin } = state;
  const isTemporary = runOf(original) !== undefined;

  await persistently(`restore ${describeRef(ref)}`, async () => {
    const current = await readStored(admin, ref);
    if (!current) {
      // What a run made and has since cleaned up must stay gone.
      if (recreate && (!isTemporary || state.made.has(keyOf(ref)))) await createAgain(admin, ref, original);
      return;
    }
    const isSame = current.metadata?.uid === original.metadata?.uid;
    if (!isSame && (!recreate || isTemporary)) return;
    if (current.metadata?.deletionTimestamp) {
      if (recreate && !isTemporary) throw new Error('it is being deleted');
      return;
    }
    const patch = mergePatch(contentOf(current), isSame ? revert(current, edits) : contentOf(original));
    try {
      const restored = Object.keys(patch).length > 0 ? await send(admin, ref, current, patch) : current;
      await handFieldsBack(admin, ref, original, restored);
    } catch (error) {
      // Some changes, such as removing a scheduling gate, are one-way. The run's own object is deleted later anyway.
      if (!(isApiError(error, 422) && belongsToRun(state, ref))) throw error;
    }
  });
}

function belongsToRun({ made }: ClusterState, ref: Ref): boolean {
  return made.has(keyOf(ref)) || made.has(keyOf(namespaceRef(ref.namespace ?? '')));
}

async function send(api: ApiClient, ref: Ref, current: KubernetesObject, patch: Stored): Promise<KubernetesObject> {
  const metadata = { ...(patch.metadata as Stored | undefined), resourceVersion: current.metadata?.resourceVersion };
  return api.request({
    method: 'PATCH',
    path: await api.pathTo(ref),
    query: { fieldManager: FIELD_MANAGER },
    contentType: 'application/merge-patch+json',
    body: toJson({ ...patch, metadata }),
  });
}

// Otherwise the owner's next server-side apply would conflict with us.
async function handFieldsBack(api: ApiClient, ref: Ref, original: KubernetesObject, current: KubernetesObject) {
  const identify = ({ manager, operation, subresource }: V1ManagedFieldsEntry) =>
    `${manager} ${operation} ${subresource}`;
  const earlier = original.metadata?.managedFields ?? [];
  const now = current.metadata?.managedFields ?? [];
  const newcomers = now.filter(
    (entry) => entry.manager !== FIELD_MANAGER && !earlier.map(identify).includes(identify(entry)),
  );
  const managedFields = [...earlier, ...newcomers];
  if (isDeepStrictEqual(managedFields, now)) return;
  // An empty list would be ignored; one empty entry clears them.
  await send(api, ref, current, { metadata: { managedFields: managedFields.length > 0 ? managedFields : [{}] } });
}

async function createAgain(api: ApiClient, ref: Ref, original: Original): Promise<void> {
  const content = contentOf(original);
  const { name, namespace } = ref;
  const metadata = {
    ...(content.metadata as Stored),
    name,
    namespace,
    managedFields: original.metadata?.managedFields,
  };
  const path = await api.pathTo({ ...ref, name: undefined });
  await api.request({
    method: 'POST',
    path,
    query: { fieldManager: FIELD_MANAGER },
    body: toJson({ ...content, metadata }),
  });
}

const own = (record: Stored, key: string) => (Object.hasOwn(record, key) ? record[key] : undefined);
const keysOf = (...records: Stored[]) => [...new Set(records.flatMap((record) => Object.keys(record)))];

/** An object without its status and what the server assigns. */
function contentOf(object: Stored): Stored {
  const { labels, annotations, finalizers, ownerReferences } = isRecord(object.metadata)
    ? object.metadata
    : ({} as Stored);
  const metadata = withoutUndefined({ labels, annotations, finalizers, ownerReferences });
  return withoutUndefined({ ...object, status: undefined, metadata });
}

/** Takes the edits back, newest first, and leaves the fields that only somebody else has changed. Lists count as one field. */
export function revert(current: Stored, edits: Edit[]): Stored {
  return edits.reduceRight(
    (state, { before, after }) => revertValue(state, contentOf(before), after ? contentOf(after) : state) as Stored,
    contentOf(current),
  );
}

function revertValue(current: unknown, before: unknown, after: unknown): unknown {
  if (isDeepStrictEqual(before, after)) return current;
  const [was, became] = [before ?? {}, after ?? {}];
  if (!isRecord(current) || !isRecord(was) || !isRecord(became)) return before;
  const entries = keysOf(current, was).map((key): [string, unknown] => [
    key,
    revertValue(own(current, key), own(was, key), own(became, key)),
  ]);
  const reverted = withoutUndefined(Object.fromEntries(entries));
  return before === undefined && Object.keys(reverted).length === 0 ? undefined : reverted;
}

/** The JSON merge patch that turns `from` into `to`. */
export function mergePatch(from: Stored, to: Stored): Stored {
  const entries = keysOf(from, to).flatMap((key): [string, unknown][] => {
    const [old, wanted] = [own(from, key), own(to, key)];
    if (isDeepStrictEqual(old, wanted)) return [];
    return [[key, isRecord(old) && isRecord(wanted) ? mergePatch(old, wanted) : (wanted ?? null)]];
  });
  return Object.fromEntries(entries);
}

function withoutUndefined(record: Stored): Stored {
  return Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined));
}
