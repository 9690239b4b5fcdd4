// The life of one undo in the process that registered it: it is written to the undo log, then the act is sent, and
// when its scope or handle closes it is performed and its entry removed. deletion.ts, restore.ts and uninstall.ts
// perform the three types of change, and fault-undo.ts a fault's actions.
// recovery.ts performs the entries of processes that died first.
import { setMaxListeners } from 'node:events';
import { isApiError, unlessStatus } from '../api/index.js';
import type { NodeAccess } from '../nodes/index.js';
import { isKind, NAMESPACE } from '../objects/index.js';
import type { ProcessId } from '../os/index.js';
import { currentScope, type Resource } from '../scope/index.js';
import type { Access, ClusterState } from './cluster-state.js';
import { deleteObject, StuckError } from './deletion.js';
import { performActions } from './fault-undo.js';
import { restoreObject } from './restore.js';
import { describeRef, keyOf, OWNER_ANNOTATION, ownerText } from './stored-object.js';
import {
  type ChangeUndo,
  type FaultUndo,
  type LogEntry,
  newEntry,
  reloadEdits,
  removeEntry,
  type Restore,
  saveEntry,
  withObjectLock,
} from './undo-log.js';
import { uninstall } from './uninstall.js';

/** An undo that is registered with the scope and, while it is needed, written to the undo log. */
export interface PendingUndo<U = ChangeUndo> extends Resource {
  entry: LogEntry<U>;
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

export function registerUndo<U extends ChangeUndo>(
  { state, undos }: Access,
  undo: U,
  afterwards?: () => Promise<void>,
): PendingUndo<U> {
  const scope = currentScope();
  scope.signal.throwIfAborted();
  const entry = newEntry(state.stateDir, undo);
  const made = undo.type === 'delete' ? keyOf(undo.ref) : undefined;
  const maker = { scope, undos };
  let acting: Promise<unknown> = Promise.resolve();
  let mayHaveActed = false;
  const forget = () => made && state.made.get(made) === maker && state.made.delete(made);

  const resource = undos.add(describeUndo(undo), async () => {
    await Promise.allSettled([acting]);
    if (mayHaveActed && scope.kept) return withLatest(state, entry, () => keep(state, entry));
    await (mayHaveActed ? performUndo(state, entry).finally(forget) : removeEntry(entry));
    await afterwards?.();
  });
  const save = () => saveEntry(entry);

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
        await removeEntry(entry);
      }
      throw error;
    }
  }
  const act = <T>(work: () => Promise<T>) => {
    const result = Promise.allSettled([acting]).then(() => saveAndAct(work));
    acting = result;
    return result;
  };
  return { ...resource, entry, act, save };
}

const isRestore = (entry: LogEntry): entry is LogEntry<Restore> => entry.undo.type === 'restore';

function withLatest(state: ClusterState, entry: LogEntry, work: () => Promise<void>): Promise<void> {
  if (!isRestore(entry)) return work();
  return withObjectLock(state.stateDir, entry.undo.ref, () => (reloadEdits(entry), work()));
}

let keeper: ProcessId | undefined;

/** Where each test file has a process of its own, what one keeps must outlive the next file's start. */
export const keepUntilExitOf = (owner: ProcessId): void => void (keeper = owner);

async function keep(state: ClusterState, entry: LogEntry): Promise<void> {
  await saveEntry({ ...entry, owner: keeper ?? entry.owner, kept: true });
  const { undo } = entry;
  if (state.abandoned || undo.type !== 'delete' || !isKind(undo.ref, NAMESPACE)) return;
  const body = { metadata: { annotations: { [OWNER_ANNOTATION]: ownerText(true, keeper) } } };
  const path = await state.admin.pathTo(undo.ref);
  await state.admin
    .text({ method: 'PATCH', path, contentType: 'application/merge-patch+json', body })
    .catch(unlessStatus(404));
}

export function describeUndo(undo: ChangeUndo): string {
  if (undo.type === 'uninstall') return `uninstall the Helm release ${undo.release} in ${undo.namespace}`;
  return `${undo.type} ${describeRef(undo.ref)}`;
}

/** Safe to repeat, and to run when the act never happened. An undo that fails stays in the undo log for the next run. */
export async function performUndo(state: ClusterState, entry: LogEntry): Promise<void> {
  if (!state.abandoned) await withLatest(state, entry, () => performAndRemove(state, entry));
}

async function performAndRemove(state: ClusterState, entry: LogEntry): Promise<void> {
  const { undo, run } = entry;
  try {
    if (undo.type === 'delete') await deleteObject(state, undo.ref, run);
    else if (undo.type === 'restore') await restoreObject(state, { ...entry, undo });
    else await uninstall(state, undo, run);
  } catch (error) {
    // The server has the deletion, so asking again would only repeat the wait.
    if (error instanceof StuckError) await removeEntry(entry);
    throw error;
  }
  await removeEntry(entry);
}

/** Puts a fault's undo on disk, and returns the function that performs it. Call this before the act. */
export async function logFault(access: NodeAccess, fault: Omit<FaultUndo, 'type'>): Promise<() => Promise<void>> {
  const entry = newEntry(access.stateDir, { type: 'fault', ...fault });
  await saveEntry(entry);
  return async () => {
    try {
      await performActions(access, entry.undo);
      await removeEntry(entry);
    } catch (error) {
      // The next test, in any process, now has to undo the fault before it may run.
      await saveEntry({ ...entry, owner: undefined });
      throw error;
    }
  };
}
