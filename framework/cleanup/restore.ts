import { isDeepStrictEqual } from 'node:util';
import type { KubernetesObject, V1ManagedFieldsEntry } from '@kubernetes/client-node';
import { type ApiClient, isApiError } from '../api/index.js';
import { FIELD_MANAGER, toJson } from '../manifests/index.js';
import type { Stored, Undo } from './ledger.js';
import { runOf } from './marks.js';
import { contentOf, mergePatch, revert } from './revert.js';
import { describeRef, isDoomed, isInDoomedNamespace, keyOf, namespaceRef, type Ref, type Session } from './session.js';
import { persistently, readStored } from './stored.js';

type Original = Stored & KubernetesObject;

export async function restoreObject(
  session: Session,
  { ref, edits, recreate }: Extract<Undo, { type: 'restore' }>,
): Promise<void> {
  const original: Original | undefined = edits[0]?.before;
  if (!original || isDoomed(session, ref) || isInDoomedNamespace(session, ref)) return;
  const { admin } = session;
  const isTemporary = runOf(original) !== undefined;

  await persistently(`restore ${describeRef(ref)}`, async () => {
    const current = await readStored(admin, ref);
    if (!current) {
      // What a run made and has since cleaned up must stay gone.
      if (recreate && (!isTemporary || session.made.has(keyOf(ref)))) await createAgain(admin, ref, original);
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
      if (!(isApiError(error, 422) && belongsToRun(session, ref))) throw error;
    }
  });
}

function belongsToRun({ made }: Session, ref: Ref): boolean {
  return made.has(keyOf(ref)) || made.has(keyOf(namespaceRef(ref.namespace ?? '')));
}

async function send(api: ApiClient, ref: Ref, current: KubernetesObject, patch: Stored): Promise<KubernetesObject> {
  const metadata = { ...(patch.metadata as Stored | undefined), resourceVersion: current.metadata?.resourceVersion };
  return api.request({
    method: 'PATCH',
    path: await api.pathOf(ref),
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
  const path = await api.pathOf({ ...ref, name: undefined });
  await api.request({
    method: 'POST',
    path,
    query: { fieldManager: FIELD_MANAGER },
    body: toJson({ ...content, metadata }),
  });
}
