import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { V1Namespace, V1NamespaceList } from '@kubernetes/client-node';
import { isApiError } from '../api/index.js';
import { holdLock, isAlive, type ProcessId } from '../os/index.js';
import { currentScope, runScope } from '../scope/index.js';
import { messageOf, plural, progress } from '../text/index.js';
import type { ClusterState } from './cluster-state.js';
import { awaitNamespaces, deleteObject } from './deletion.js';
import { namespaceRef, OWNER_ANNOTATION, OWNER_VERSION, RUN_LABEL, runOf } from './stored-object.js';
import { type LedgerEntry, pathOf, readEntries } from './undo-log.js';
import { describeUndo, performUndo } from './undo.js';

interface Owner extends ProcessId {
  version: number;
  kept: boolean;
}

const NAMESPACE_TIMEOUT = 20_000;

/** Undoes what dead runs left, and with `kept` also what they left on purpose. A failure is reported and not thrown. */
export async function collectLeftovers(state: ClusterState, { kept }: { kept: boolean }): Promise<void> {
  const isLeftOver = (owner: ProcessId, wasKept: boolean) => (kept || !wasKept) && !isAlive(owner);
  const findEntries = async () => (await readEntries(state)).filter((entry) => isLeftOver(entry.owner, entry.kept));

  if ((await findEntries()).length > 0) {
    const lock = await holdLock(join(state.stateDir, 'undo.lock'), 'exclusive', {
      waitingFor: "another run's clean-up",
    });
    try {
      await undoEntries(state, await findEntries());
    } finally {
      await lock.close();
    }
  }

  // A namespace names its owner itself, so it is found even if the ledger is lost.
  for (const namespace of await markedNamespaces(state)) {
    const owner = ownerOf(namespace);
    const { name = '', deletionTimestamp } = namespace.metadata ?? {};
    if (!owner || deletionTimestamp || !isLeftOver(owner, owner.kept)) continue;
    await reporting(`delete Namespace ${name}`, () => deleteObject(state, namespaceRef(name), runOf(namespace) ?? ''));
    state.deleting.delete(name);
  }
}

async function undoEntries(state: ClusterState, entries: LedgerEntry[]): Promise<void> {
  if (entries.length === 0) return;
  progress(`undoing ${plural(entries.length, 'change')} that earlier runs left`);
  const ownNamespaces = entries.flatMap(({ undo }) =>
    undo.type === 'delete' && undo.ref.kind === 'Namespace' ? [undo.ref.name] : [],
  );
  const doomed = { ...state, deleting: new Set(ownNamespaces) };
  let going: { names: string[]; depth: number } = { names: [], depth: 0 };

  for (const entry of entries) {
    // What an outer scope set up may be needed to finalize what is in its tests' namespaces.
    if (entry.depth < going.depth) {
      const { names } = going;
      await reporting('delete namespaces', () => awaitNamespaces(doomed, { timeout: NAMESPACE_TIMEOUT }, names));
      going = { names: [], depth: 0 };
    }
    const { undo } = entry;
    const record = pathOf(state, entry);
    await reporting(describeUndo(undo), () => performUndo(doomed, entry));
    if (existsSync(record)) progress(`the next run will try again; to give up, remove ${record}`);

    if (undo.type === 'delete' && undo.ref.kind === 'Namespace')
      going = { names: [...going.names, undo.ref.name], depth: entry.depth };
  }
  doomed.deleting.clear();
}

async function reporting(what: string, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    currentScope().signal.throwIfAborted();
    progress(`could not ${what} for an earlier run: ${messageOf(error)}`);
  }
}

async function markedNamespaces({ admin }: ClusterState): Promise<V1Namespace[]> {
  try {
    return (await admin.request<V1NamespaceList>({ path: '/api/v1/namespaces', query: { labelSelector: RUN_LABEL } }))
      .items;
  } catch (error) {
    if (isApiError(error, 403)) return [];
    throw error;
  }
}

/** Undefined unless the mark is one that this version understands. */
function ownerOf({ metadata }: V1Namespace): Owner | undefined {
  try {
    const owner = JSON.parse(metadata?.annotations?.[OWNER_ANNOTATION] ?? '') as Owner;
    return owner.version === OWNER_VERSION ? owner : undefined;
  } catch {
    return undefined;
  }
}

/** A run that changes the cluster is a test run, so it first removes what `--keep` left. */
export function prepareForChanges(state: ClusterState): Promise<void> {
  const prepare = async () => {
    await collectLeftovers(state, { kept: true });
    runScope().defer(`wait for namespaces to be deleted from ${state.name}`, () => awaitNamespaces(state));
  };
  return (state.prepared ??= runScope()
    .run(prepare)
    .catch((error: unknown) => {
      state.prepared = undefined;
      throw error;
    }));
}
