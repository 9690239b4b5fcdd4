// Recovery performs the undo log's entries whose process has died, newest first, when a cluster is opened. Faults come
// first, since the API server may not work until they are undone, and are looked for again before each test. A fault
// that cannot be undone is an error, since no result on that cluster would mean anything. A change that cannot be
// undone is only reported, and stays in the log for the next run. The entries of a live process are never touched.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { V1Namespace, V1NamespaceList } from '@kubernetes/client-node';
import { unlessStatus } from '../api/index.js';
import type { NodeAccess } from '../nodes/index.js';
import { isKind, NAMESPACE } from '../objects/index.js';
import { isAlive, type ProcessId, withLock } from '../os/index.js';
import { currentScope, runScope } from '../scope/index.js';
import { messageOf, plural, progress, SetupError } from '../text/index.js';
import type { ClusterState } from './cluster-state.js';
import { awaitNamespaces, deleteObject } from './deletion.js';
import { performActions } from './fault-undo.js';
import { describeRef, namespaceRef, OWNER_ANNOTATION, OWNER_VERSION, RUN_LABEL, runOf } from './stored-object.js';
import { type FaultUndo, type LogEntry, readChanges, readFaults, removeEntry, removeStaleDrafts } from './undo-log.js';
import { describeUndo, performUndo } from './undo.js';

interface Owner extends ProcessId {
  version: number;
  kept: boolean;
}

const NAMESPACE_TIMEOUT = 20_000;

/** With `kept`, also what was left on purpose. */
const isAbandoned = (entry: Pick<LogEntry, 'owner' | 'kept'>, kept = false): boolean =>
  (kept || !entry.kept) && !(entry.owner && isAlive(entry.owner));

/** The faults that nobody is left to undo. */
export const abandonedFaults = (stateDir: string): LogEntry<FaultUndo>[] =>
  readFaults(stateDir).filter((entry) => isAbandoned(entry));

/** What `--keep` left on purpose, and the undos that dead runs owe, in words. */
export function describeLeftovers(stateDir: string): { kept: string[]; owed: string[] } {
  const changes = readChanges(stateDir);
  const nameOf = ({ undo }: LogEntry): string =>
    undo.type === 'uninstall'
      ? `the Helm release ${undo.release} in ${undo.namespace}`
      : `${undo.type === 'restore' ? 'a change to ' : ''}${describeRef(undo.ref)}`;
  return {
    kept: changes.filter(({ kept }) => kept).map(nameOf),
    owed: [
      ...abandonedFaults(stateDir).map(({ undo }) => `the fault "${undo.title}"`),
      ...changes.filter((entry) => isAbandoned(entry)).map(({ undo }) => describeUndo(undo)),
    ],
  };
}

/** One process at a time undoes what `find` gives. Mostly that is nothing, and no lock is needed. */
async function undoAlone<E>(lockPath: string, find: () => E[], undo: (entries: E[]) => Promise<void>): Promise<void> {
  if (find().length > 0) await withLock(lockPath, { waitingFor: "another run's clean-up" }, () => undo(find()));
}

/** Undoes the faults that dead processes left. If it rejects, the cluster must not be used. */
export async function recoverFaults(access: NodeAccess): Promise<void> {
  const perform = async ({ path, undo }: LogEntry<FaultUndo>, waits: boolean) => {
    const actions = undo.actions.filter(({ type }) => type.startsWith('await-') === waits);
    try {
      await performActions(access, { ...undo, actions });
    } catch (cause) {
      const fix = access.provider ? 'run `kubeproof down`, or use --fresh' : `undo it by hand, and remove ${path}`;
      throw new SetupError(`the fault "${undo.title}" cannot be undone: ${messageOf(cause)}`, fix, { cause });
    }
  };
  const undoFaults = async (entries: LogEntry<FaultUndo>[]) => {
    for (const { undo } of entries) progress(`undoing a fault that was left behind: ${undo.title}`);
    // An older fault may keep the cluster from recovering, so nothing is waited for until all are undone.
    for (const entry of entries) await perform(entry, false);
    for (const entry of entries) await perform(entry, true).then(() => removeEntry(entry));
  };
  return undoAlone(join(access.stateDir, 'mending.lock'), () => abandonedFaults(access.stateDir), undoFaults);
}

/** Undoes all that dead runs left, and with `kept` also what they left on purpose. */
export async function recover(state: ClusterState, { kept }: { kept: boolean }): Promise<void> {
  await recoverFaults({ ...state, client: state.admin });
  await removeStaleDrafts(state.stateDir);
  const findChanges = () => readChanges(state.stateDir).filter((entry) => isAbandoned(entry, kept));
  await undoAlone(join(state.stateDir, 'undo.lock'), findChanges, (entries) => undoChanges(state, entries));

  // A namespace names its owner itself, so it is found even if the undo log is lost.
  for (const namespace of await markedNamespaces(state)) {
    const owner = ownerOf(namespace);
    const { name = '', deletionTimestamp } = namespace.metadata ?? {};
    if (!owner || deletionTimestamp || !isAbandoned({ owner, kept: owner.kept }, kept)) continue;
    await reporting(`delete Namespace ${name}`, () => deleteObject(state, namespaceRef(name), runOf(namespace) ?? ''));
    state.deleting.delete(name);
  }
}

async function undoChanges(state: ClusterState, entries: LogEntry[]): Promise<void> {
  if (entries.length === 0) return;
  progress(`undoing ${plural(entries.length, 'change')} that earlier runs left`);
  const ownNamespaces = entries.flatMap(({ undo }) =>
    undo.type === 'delete' && isKind(undo.ref, NAMESPACE) ? [undo.ref.name] : [],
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
    const { undo, path } = entry;
    await reporting(describeUndo(undo), () => performUndo(doomed, entry));
    if (existsSync(path)) progress(`the next run will try again; to give up, remove ${path}`);

    if (undo.type === 'delete' && isKind(undo.ref, NAMESPACE))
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
  const request = { path: '/api/v1/namespaces', query: { labelSelector: RUN_LABEL } };
  return (await admin.request<V1NamespaceList>(request).catch(unlessStatus(403)))?.items ?? [];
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
    await recover(state, { kept: true });
    runScope().defer(`wait for namespaces to be deleted from ${state.name}`, () => awaitNamespaces(state));
  };
  return (state.prepared ??= runScope()
    .run(prepare)
    .catch((error: unknown) => {
      state.prepared = undefined;
      throw error;
    }));
}
