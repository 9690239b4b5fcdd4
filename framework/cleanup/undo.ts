// The life of one undo in the process that registered it: it is written to the undo log, then the act is sent, and
// when its scope or handle closes it is performed and its entry removed. deletion.ts, restore.ts and uninstall.ts
// perform the three types. recovery.ts performs the entries of processes that died first.
import { setMaxListeners } from 'node:events';
import { isApiError } from '../api/index.js';
import { currentScope, type Resource, type Scope } from '../scope/index.js';
import type { Access, ClusterState } from './cluster-state.js';
import { deleteObject, StuckError } from './deletion.js';
import { restoreObject } from './restore.js';
import { describeRef, keyOf, OWNER_ANNOTATION, ownerText, unlessGone } from './stored-object.js';
import { type LedgerEntry, newEntry, removeEntry, saveEntry, type Undo } from './undo-log.js';
import { uninstall } from './uninstall.js';

/** An undo that is registered with the scope and, while it is needed, written to the ledger. */
export interface PendingUndo extends Resource {
  /** Saves the undo, then does the act. The undo waits for it, so give the act no signal that would cut it short. */
  act<T>(work: () => Promise<T>): Promise<T>;
  /** After the undo's data has changed. */
  save(): Promise<void>;
}

export const UNINTERRUPTED: AbortSignal = new AbortController().signal;
setMaxListeners(0, UNINTERRUPTED);

/** Whether the server has certainly stored nothing. It answers an unknown field and a dead webhook with 500. */
export function isRefusal(error: unknown): boolean {
  return (
    isApiError(error) && (error.code < 500 || /failed (calling webhook|to create typed patch)/.test(error.message))
  );
}

export function registerUndo({ state, undos }: Access, undo: Undo, afterwards?: () => Promise<void>): PendingUndo {
  const scope = currentScope();
  scope.signal.throwIfAborted();
  const entry = newEntry(undo, depthOf(scope));
  const made = undo.type === 'delete' ? keyOf(undo.ref) : undefined;
  const maker = { scope, undos };
  let acting: Promise<unknown> = Promise.resolve();
  let mayHaveActed = false;
  const forget = () => made && state.made.get(made) === maker && state.made.delete(made);

  const resource = undos.add(describeUndo(undo), async () => {
    await Promise.allSettled([acting]);
    if (mayHaveActed && scope.kept) return keep(state, entry);
    await (mayHaveActed ? performUndo(state, entry).finally(forget) : removeEntry(state, entry));
    await afterwards?.();
  });
  const save = () => saveEntry(state, entry);

  async function saveAndAct<T>(work: () => Promise<T>): Promise<T> {
    const actedBefore = mayHaveActed;
    await save();
    mayHaveActed = true;
    if (made && !state.made.has(made)) state.made.set(made, maker);
    try {
      return await work();
    } catch (error) {
      if (isRefusal(error) && !actedBefore) {
        mayHaveActed = false;
        forget();
        await removeEntry(state, entry);
      }
      throw error;
    }
  }
  const act = <T>(work: () => Promise<T>) => {
    const result = Promise.allSettled([acting]).then(() => saveAndAct(work));
    acting = result;
    return result;
  };
  return { ...resource, act, save };
}

async function keep(state: ClusterState, entry: LedgerEntry): Promise<void> {
  await saveEntry(state, { ...entry, kept: true });
  const { undo } = entry;
  if (undo.type !== 'delete' || undo.ref.kind !== 'Namespace') return;
  const body = { metadata: { annotations: { [OWNER_ANNOTATION]: ownerText(true) } } };
  const path = await state.admin.pathOf(undo.ref);
  await state.admin
    .text({ method: 'PATCH', path, contentType: 'application/merge-patch+json', body })
    .catch(unlessGone);
}

function depthOf({ parent }: Scope): number {
  return parent ? depthOf(parent) + 1 : 0;
}

export function describeUndo(undo: Undo): string {
  if (undo.type === 'uninstall') return `uninstall the Helm release ${undo.release} in ${undo.namespace}`;
  return `${undo.type} ${describeRef(undo.ref)}`;
}

/** Safe to repeat, and to run when the act never happened. An undo that fails stays in the ledger for the next run. */
export async function performUndo(state: ClusterState, entry: LedgerEntry): Promise<void> {
  const { undo, run } = entry;
  try {
    if (undo.type === 'delete') await deleteObject(state, undo.ref, run);
    else if (undo.type === 'restore') await restoreObject(state, undo);
    else await uninstall(state, undo, run);
  } catch (error) {
    // The server has the deletion, so asking again would only repeat the wait.
    if (error instanceof StuckError) await removeEntry(state, entry);
    throw error;
  }
  await removeEntry(state, entry);
}
