import { setMaxListeners } from 'node:events';
import { isApiError } from '../api/index.js';
import { currentScope, type Resource, runScope, type Scope } from '../scope/index.js';
import { awaitNamespaces } from './deletion.js';
import { type LedgerEntry, newEntry, removeEntry, saveEntry, type Undo } from './ledger.js';
import { collectLeftovers } from './leftovers.js';
import { OWNER_ANNOTATION, ownerText } from './marks.js';
import { type Access, keyOf, type Session } from './session.js';
import { unlessGone } from './stored.js';
import { describeUndo, performUndo } from './undo.js';

/** An undo that is registered with the scope and, while it is needed, written to the ledger. */
export interface Claim extends Resource {
  /** Saves the undo, then does the act. The undo waits for it, so give the act no signal that would cut it short. */
  act<T>(work: () => Promise<T>): Promise<T>;
  /** After the undo's data has changed. */
  save(): Promise<void>;
}

export const UNINTERRUPTED: AbortSignal = new AbortController().signal;
setMaxListeners(0, UNINTERRUPTED);

/** A run that changes the cluster is a test run, so it first removes what `--keep` left. */
export function prepareForChanges(session: Session): Promise<void> {
  const prepare = async () => {
    await collectLeftovers(session, { kept: true });
    runScope().defer(`wait for namespaces to be deleted from ${session.name}`, () => awaitNamespaces(session));
  };
  return (session.prepared ??= runScope()
    .run(prepare)
    .catch((error: unknown) => {
      session.prepared = undefined;
      throw error;
    }));
}

/** Whether the server has certainly stored nothing. It answers an unknown field and a dead webhook with 500. */
export function isRefusal(error: unknown): boolean {
  return (
    isApiError(error) && (error.code < 500 || /failed (calling webhook|to create typed patch)/.test(error.message))
  );
}

export function claim({ session, holdings }: Access, undo: Undo, afterwards?: () => Promise<void>): Claim {
  const scope = currentScope();
  scope.signal.throwIfAborted();
  const entry = newEntry(undo, depthOf(scope));
  const made = undo.type === 'delete' ? keyOf(undo.ref) : undefined;
  const maker = { scope, holdings };
  let acting: Promise<unknown> = Promise.resolve();
  let mayHaveActed = false;
  const forget = () => made && session.made.get(made) === maker && session.made.delete(made);

  const resource = holdings.hold(describeUndo(undo), async () => {
    await Promise.allSettled([acting]);
    if (mayHaveActed && scope.kept) return keep(session, entry);
    await (mayHaveActed ? performUndo(session, entry).finally(forget) : removeEntry(session, entry));
    await afterwards?.();
  });
  const save = () => saveEntry(session, entry);

  async function saveAndAct<T>(work: () => Promise<T>): Promise<T> {
    const actedBefore = mayHaveActed;
    await save();
    mayHaveActed = true;
    if (made && !session.made.has(made)) session.made.set(made, maker);
    try {
      return await work();
    } catch (error) {
      if (isRefusal(error) && !actedBefore) {
        mayHaveActed = false;
        forget();
        await removeEntry(session, entry);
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

async function keep(session: Session, entry: LedgerEntry): Promise<void> {
  await saveEntry(session, { ...entry, kept: true });
  const { undo } = entry;
  if (undo.type !== 'delete' || undo.ref.kind !== 'Namespace') return;
  const body = { metadata: { annotations: { [OWNER_ANNOTATION]: ownerText(true) } } };
  const path = await session.admin.pathOf(undo.ref);
  await session.admin
    .text({ method: 'PATCH', path, contentType: 'application/merge-patch+json', body })
    .catch(unlessGone);
}

function depthOf({ parent }: Scope): number {
  return parent ? depthOf(parent) + 1 : 0;
}
