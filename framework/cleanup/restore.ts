// The undo of a patch, or of an apply over an existing object. restoring-fetch.ts records the object before and after
// each change; here the fields that differ between the two get their earlier values and managers back, in a merge patch
// that is conditional on the version just read. Fields that only somebody else changed are left alone. edits.ts has
// the rules, also those for changes that overlap.
import { isDeepStrictEqual } from 'node:util';
import type { KubernetesObject, V1ManagedFieldsEntry } from '@kubernetes/client-node';
import { type ApiClient, isApiError } from '../api/index.js';
import { FIELD_MANAGER, toJson } from '../manifests/index.js';
import { isDoomed, isInDoomedNamespace, type ClusterState } from './cluster-state.js';
import { contentOf, type Edit, mergePatch, revert } from './edits.js';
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
import { editsOf, type LogEntry, passEditsOn, type Restore, saveEntry } from './undo-log.js';

type Original = Stored & KubernetesObject;

/** Call it with the object's lock held. */
export async function restoreObject(state: ClusterState, entry: LogEntry<Restore>): Promise<void> {
  const { ref, edits, recreate } = entry.undo;
  const original: Original | undefined = edits[0]?.before;
  if (!original || isDoomed(state, ref) || isInDoomedNamespace(state, ref)) return;
  const { admin, stateDir } = state;
  const { uid } = original.metadata ?? {};
  const isTemporary = runOf(original) !== undefined;

  await persistently(`restore ${describeRef(ref)}`, async () => {
    const current = await readStored(admin, ref);
    const isSame = current?.metadata?.uid === uid;
    const { entries, all } = editsOf(stateDir, entry, original);
    const reverted = revert(current && isSame ? current : original, edits, all);
    // On disk first: should this process die now, its undo is repeated, and comes to the same.
    if (entries.length > 1) for (const each of entries) await saveEntry(each);

    if (!current) {
      // What a run made and has since cleaned up must stay gone.
      if (recreate && (!isTemporary || state.made.has(keyOf(ref))))
        await passEditsOn(stateDir, uid, await createAgain(admin, ref, original));
      return;
    }
    if (!isSame && (!recreate || isTemporary)) return;
    if (current.metadata?.deletionTimestamp) {
      if (recreate && !isTemporary) throw new Error('it is being deleted');
      return;
    }
    const patch = mergePatch(contentOf(current), isSame ? reverted : contentOf(original));
    const isOverlaid = all.slice(all.indexOf(edits[0] as Edit)).some((edit) => !edits.includes(edit));
    try {
      const restored = Object.keys(patch).length > 0 ? await send(admin, ref, current, patch) : current;
      if (!isOverlaid) await handFieldsBack(admin, ref, original, restored);
    } catch (error) {
      // Some changes, such as removing a scheduling gate, are one-way. The run's own object is deleted later anyway.
      if (!(isApiError(error, 422) && belongsToRun(state, ref))) throw error;
    }
    if (!isSame) await passEditsOn(stateDir, uid, current);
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

async function createAgain(api: ApiClient, ref: Ref, original: Original): Promise<KubernetesObject> {
  const content = contentOf(original);
  const { name, namespace } = ref;
  const metadata = {
    ...(content.metadata as Stored),
    name,
    namespace,
    managedFields: original.metadata?.managedFields,
  };
  const path = await api.pathTo({ ...ref, name: undefined });
  return api.request({
    method: 'POST',
    path,
    query: { fieldManager: FIELD_MANAGER },
    body: toJson({ ...content, metadata }),
  });
}
