// The undo log: one JSON file for each undo that is still owed, in undo/ of the cluster's state folder, which all
// processes that use the cluster share. A file is written before its act and removed after its undo.
// Only its owner writes an entry, with one exception: taking back an edit rewrites the later edits of that object (see
// edits.ts). So an entry of type `restore` is used only under its object's lock, and is read again each time.
//
// An entry has the lowest version that can read it. A release that knows only version 1 therefore still recovers the
// changes of this one, and asks to be upgraded when it meets a fault, instead of running tests on a broken cluster.
// That release kept its faults in faults/, in a format of their own. They are read here as entries, and never written.
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { KubernetesObject } from '@kubernetes/client-node';
import * as v from 'valibot';
import { fromJson, toJson } from '../manifests/index.js';
import type { Component } from '../nodes/index.js';
import {
  namesIn,
  type ProcessId,
  readStoredFile,
  type StoredFormat,
  thisProcess,
  withLock,
  writeFileAtomically,
} from '../os/index.js';
import { currentScope, runId, type Scope } from '../scope/index.js';
import { is, listOf, mapOf } from '../text/index.js';
import { copyFields, type Edit } from './edits.js';
import { keyOf, type Ref, type Stored } from './stored-object.js';

export type Restore = { type: 'restore'; ref: Ref; edits: Edit[]; recreate: boolean };

export type ChangeUndo =
  | { type: 'delete'; ref: Ref }
  | Restore
  | { type: 'uninstall'; namespace: string; release: string; leftBehind?: Ref[] };

/** One step of a fault's undo, as plain data. Each may be repeated, and may come when the act never happened. */
export type UndoAction =
  | { type: 'exec'; node: string; argv: string[] }
  | { type: 'unpause'; node: string }
  | { type: 'uncordon'; node: string }
  | { type: 'await-node'; node: string }
  | { type: 'await-control-plane' }
  | { type: 'run-component'; node: string; component: Component; manifest: string }
  | { type: 'restore-template'; path: string; mark: string; template: object }
  | { type: 'recreate'; collection: string; object: KubernetesObject; uid?: string }
  | { type: 'restore-taint'; node: string; key: string; effect: string; value?: string; wasThere: boolean };

export interface FaultUndo {
  type: 'fault';
  title: string;
  actions: UndoAction[];
  /** For each action. */
  timeout?: number;
}

export interface LogEntry<U = ChangeUndo> {
  /** Where it is stored, which is not a part of what is stored. */
  path: string;
  version: number;
  run: string;
  /** Absent once the owner has tried to undo a fault and failed, so that any process may try again. */
  owner?: ProcessId;
  time: number;
  sequence: number;
  /** How many scopes enclose the one that made it. */
  depth: number;
  kept: boolean;
  undo: U;
}

const owner = v.optional(v.object({ host: is.text, pid: v.number(), started: is.text }));
const ref = v.object({ apiVersion: is.text, kind: is.text, name: is.name });
const actions = listOf(v.object({ type: is.name }));
const undo = v.variant('type', [
  v.object({ type: v.literal('delete'), ref }),
  v.object({ type: v.literal('restore'), ref, edits: listOf(v.object({ before: mapOf(v.unknown()) })) }),
  v.object({ type: v.literal('uninstall'), namespace: is.name, release: is.name }),
  v.object({ type: v.literal('fault'), title: is.text, actions }),
]);
const fix = 'remove the file, and undo by hand what it stood for; on kind, --fresh does both';
const ENTRY: StoredFormat = {
  name: 'undo record',
  version: 2,
  schema: v.object({ version: v.number(), run: is.name, owner, time: v.number(), undo }),
  fix,
  parse: fromJson,
};
const JOURNAL = { name: 'fault journal', version: 1, schema: v.object({ owner, title: is.text, undo: actions }), fix };

const LONGEST_SAVE = 30_000;

let lastSequence = 0;

const depthOf = ({ parent }: Scope): number => (parent ? depthOf(parent) + 1 : 0);

export function newEntry<U extends ChangeUndo | FaultUndo>(stateDir: string, undo: U): LogEntry<U> {
  const sequence = ++lastSequence;
  // With the type in the name, the look for faults that each test takes opens no other file.
  const path = join(stateDir, 'undo', `${runId}-${sequence}.${undo.type}.json`);
  const made = { run: runId, owner: thisProcess(), time: Date.now(), sequence, depth: depthOf(currentScope()) };
  return { path, version: undo.type === 'fault' ? 2 : 1, ...made, kept: false, undo };
}

/** Only its owner can read the file, since it may hold the earlier content of a Secret. */
export const saveEntry = ({ path, ...entry }: LogEntry<unknown>): Promise<void> =>
  writeFileAtomically(path, toJson(entry), 0o600);

export const removeEntry = ({ path }: LogEntry<unknown>): Promise<void> => rm(path, { force: true });

function readEntry<U>(path: string): LogEntry<U> | undefined {
  const entry = readStoredFile<LogEntry<U>>(path, ENTRY);
  return entry && { ...entry, path };
}

function readJournal(path: string): LogEntry<FaultUndo> | undefined {
  const journal = readStoredFile<{ owner?: ProcessId; title: string; undo: UndoAction[] }>(path, JOURNAL);
  const [time = 0, sequence = 0] = basename(path).split('-').map(Number);
  const undo = journal && ({ type: 'fault', title: journal.title, actions: journal.undo } as const);
  return undo && { path, version: 1, run: '', owner: journal.owner, time, sequence, depth: 0, kept: false, undo };
}

const filesIn = (folder: string, pattern: RegExp): string[] =>
  namesIn(folder)
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));

const newestFirst = <U>(entries: (LogEntry<U> | undefined)[]): LogEntry<U>[] =>
  entries.filter((entry) => entry !== undefined).sort((a, b) => b.time - a.time || b.sequence - a.sequence);

/** Of all runs, newest first. */
export const readChanges = (stateDir: string): LogEntry[] =>
  newestFirst(filesIn(join(stateDir, 'undo'), /^[^.].*(?<!\.fault)\.json$/).map(readEntry<ChangeUndo>));

/** Of all runs, newest first. */
export const readFaults = (stateDir: string): LogEntry<FaultUndo>[] =>
  newestFirst([
    ...filesIn(join(stateDir, 'undo'), /^[^.].*\.fault\.json$/).map(readEntry<FaultUndo>),
    ...filesIn(join(stateDir, 'faults'), /^[^.].*\.json$/).map(readJournal),
  ]);

/** Objects share 256 locks, so that a long-lived cluster's folder does not fill with them. */
export function withObjectLock<T>(
  stateDir: string,
  ref: Ref,
  work: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const name = createHash('sha256').update(keyOf(ref)).digest('hex').slice(0, 2);
  return withLock(join(stateDir, 'objects.lock', name), { signal, waitingFor: `another change to ${ref.name}` }, work);
}

const uidIn = (object: KubernetesObject | undefined) => object?.metadata?.uid;

const restoresOf = (stateDir: string, uid: string | undefined): LogEntry<Restore>[] =>
  newestFirst(filesIn(join(stateDir, 'undo'), /^[^.].*\.restore\.json$/).map(readEntry<Restore>)).filter(
    ({ undo }) => uidIn(undo.edits[0]?.before) === uid,
  );

/** Brings the entry up to date with what other undos have written into it. */
export function reloadEdits({ path, undo }: LogEntry<Restore>): void {
  undo.edits = readEntry<Restore>(path)?.undo.edits ?? undo.edits;
}

/** Every edit of this object that is in force, oldest first, and the entries that hold them, `entry` first. */
export function editsOf(
  stateDir: string,
  entry: LogEntry<Restore>,
  object: Stored,
): { entries: LogEntry<Restore>[]; all: Edit[] } {
  const entries = [entry, ...restoresOf(stateDir, uidIn(object)).filter(({ path }) => path !== entry.path)];
  const ordered = entries.flatMap(({ time, undo }) => undo.edits.map((edit) => ({ edit, order: edit.order ?? time })));
  return { entries, all: ordered.sort((a, b) => a.order - b.order).map(({ edit }) => edit) };
}

/** Makes the edits of an object that an undo has created again apply to its successor. */
export async function passEditsOn(
  stateDir: string,
  uid: string | undefined,
  successor: KubernetesObject,
): Promise<void> {
  for (const entry of restoresOf(stateDir, uid)) {
    for (const edit of entry.undo.edits)
      edit.before = copyFields(edit.before, successor as Stored, [['metadata', 'uid']]);
    await saveEntry(entry);
  }
}

/** A process that is killed while it saves an entry leaves a draft, which may hold a Secret. */
export async function removeStaleDrafts(stateDir: string): Promise<void> {
  for (const path of filesIn(join(stateDir, 'undo'), /\.tmp$/)) {
    const written = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - written > LONGEST_SAVE) await rm(path, { force: true });
  }
}
