import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fromJson, toJson } from '../manifests/index.js';
import { hasErrorCode, type ProcessId, thisProcess, writeFileAtomically } from '../os/index.js';
import { runId } from '../scope/index.js';
import { messageOf, SetupError } from '../text/index.js';
import type { ClusterState } from './cluster-state.js';
import type { Ref, Stored } from './stored-object.js';

/** `after` is missing while the server's answer is. */
export interface Edit {
  before: Stored;
  after?: Stored;
}

export type Undo =
  | { type: 'delete'; ref: Ref }
  | { type: 'restore'; ref: Ref; edits: Edit[]; recreate: boolean }
  | { type: 'uninstall'; namespace: string; release: string };

/** One undo on disk, for the next run to do if this one is killed. */
export interface LedgerEntry {
  version: number;
  run: string;
  owner: ProcessId;
  time: number;
  sequence: number;
  /** How many scopes enclose the one that made it. */
  depth: number;
  kept: boolean;
  undo: Undo;
}

const VERSION = 1;
let sequence = 0;

const folderOf = ({ stateDir }: ClusterState) => join(stateDir, 'undo');
export const pathOf = (state: ClusterState, entry: LedgerEntry): string =>
  join(folderOf(state), `${entry.run}-${entry.sequence}.json`);

export function newEntry(undo: Undo, depth: number): LedgerEntry {
  const made = { run: runId, owner: thisProcess(), time: Date.now(), sequence: ++sequence };
  return { version: VERSION, ...made, depth, kept: false, undo };
}

export function saveEntry(state: ClusterState, entry: LedgerEntry): Promise<void> {
  // It may hold the earlier content of a Secret.
  return writeFileAtomically(pathOf(state, entry), toJson(entry), 0o600);
}

export function removeEntry(state: ClusterState, entry: LedgerEntry): Promise<void> {
  return rm(pathOf(state, entry), { force: true });
}

/** Of all runs, newest first. */
export async function readEntries(state: ClusterState): Promise<LedgerEntry[]> {
  const folder = folderOf(state);
  const names = (await readdir(folder).catch(unlessMissing)) ?? [];
  const entries = await Promise.all(
    names.filter((name) => name.endsWith('.json')).map((name) => readEntry(join(folder, name))),
  );
  return entries.filter((entry) => entry !== undefined).sort((a, b) => b.time - a.time || b.sequence - a.sequence);
}

async function readEntry(path: string): Promise<LedgerEntry | undefined> {
  const text = await readFile(path, 'utf8').catch(unlessMissing);
  if (text === undefined) return undefined;
  let entry: LedgerEntry;
  try {
    entry = fromJson(text) as LedgerEntry;
  } catch (cause) {
    throw new SetupError(`the clean-up record ${path} is damaged: ${messageOf(cause)}`, 'remove the file', { cause });
  }
  if (entry.version === VERSION) return entry;
  throw new SetupError(
    `the clean-up record ${path} has version ${entry.version}, and this kubeproof reads version ${VERSION}`,
    'upgrade kubeproof',
  );
}

function unlessMissing(error: unknown): undefined {
  if (hasErrorCode(error, 'ENOENT')) return undefined;
  throw error;
}
