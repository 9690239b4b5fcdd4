import { StuckError } from './await-gone.js';
import { deleteObject } from './deletion.js';
import { type LedgerEntry, removeEntry, type Undo } from './ledger.js';
import { restoreObject } from './restore.js';
import { describeRef, type Session } from './session.js';
import { uninstall } from './uninstall.js';

export function describeUndo(undo: Undo): string {
  if (undo.type === 'uninstall') return `uninstall the Helm release ${undo.release} in ${undo.namespace}`;
  return `${undo.type} ${describeRef(undo.ref)}`;
}

/** Safe to repeat, and to run when the act never happened. An undo that fails stays in the ledger for the next run. */
export async function performUndo(session: Session, entry: LedgerEntry): Promise<void> {
  const { undo, run } = entry;
  try {
    if (undo.type === 'delete') await deleteObject(session, undo.ref, run);
    else if (undo.type === 'restore') await restoreObject(session, undo);
    else await uninstall(session, undo, run);
  } catch (error) {
    // The server has the deletion, so asking again would only repeat the wait.
    if (error instanceof StuckError) await removeEntry(session, entry);
    throw error;
  }
  await removeEntry(session, entry);
}
