import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { NodeAccess } from '../nodes/index.js';
import {
  hasErrorCode,
  holdLock,
  isAlive,
  type ProcessId,
  readText,
  thisProcess,
  writeFileAtomically,
} from '../os/index.js';
import { messageOf, progress, SetupError } from '../text/index.js';
import { perform, type UndoAction } from './fault-undo.js';

export interface JournalAccess extends NodeAccess {
  stateDir: string;
}

interface Journal {
  version: number;
  /** Absent once the owner has tried to undo the fault and failed. */
  owner?: ProcessId;
  title: string;
  undo: UndoAction[];
}

const VERSION = 1;
const START_AFRESH = 'remove the cluster with `kubeproof down`, or run with --fresh';

let written = 0;

const folderOf = ({ stateDir }: JournalAccess): string => join(stateDir, 'faults');

/** Puts a fault's undo on disk, and returns the function that performs it. Call this before the act. */
export async function writeJournal(
  access: JournalAccess,
  title: string,
  undo: UndoAction[],
): Promise<() => Promise<void>> {
  // Names sort by age.
  const path = join(folderOf(access), `${Date.now()}-${String(++written).padStart(6, '0')}-${process.pid}.json`);
  const journal: Journal = { version: VERSION, title, undo };
  await writeFileAtomically(path, JSON.stringify({ ...journal, owner: thisProcess() }), 0o600);
  return async () => {
    try {
      for (const action of undo) await perform(access, action);
      await rm(path, { force: true });
    } catch (error) {
      // The next test, in any process, now has to undo the fault before it may run.
      await writeFileAtomically(path, JSON.stringify(journal), 0o600);
      throw error;
    }
  };
}

async function readJournal(path: string): Promise<Journal | undefined> {
  let journal: Partial<Journal> | null;
  try {
    journal = JSON.parse(await readText(path)) as Partial<Journal> | null;
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT')) return undefined;
    throw new SetupError(`the fault journal ${path} cannot be read: ${messageOf(error)}`, START_AFRESH);
  }
  if (typeof journal?.version === 'number' && journal.version > VERSION) {
    throw new SetupError(
      `the fault journal ${path} has version ${journal.version}, and this kubeproof reads version ${VERSION}`,
      'upgrade kubeproof',
    );
  }
  if (journal?.version !== VERSION || !Array.isArray(journal.undo)) {
    throw new SetupError(`${path} is not a fault journal`, START_AFRESH);
  }
  return journal as Journal;
}

/** Newest first. */
async function abandonedJournals(folder: string): Promise<[string, Journal][]> {
  const names = existsSync(folder) ? await readdir(folder) : [];
  const found: [string, Journal][] = [];
  for (const name of names.filter((each) => each.endsWith('.json')).sort()) {
    const journal = await readJournal(join(folder, name));
    if (journal && !(journal.owner && isAlive(journal.owner))) found.unshift([join(folder, name), journal]);
  }
  return found;
}

const isWait = ({ type }: UndoAction): boolean => type.startsWith('await-');

async function replay(
  access: NodeAccess,
  { title, undo }: Journal,
  pick: (action: UndoAction) => boolean,
): Promise<void> {
  try {
    for (const action of undo.filter(pick)) await perform(access, action);
  } catch (cause) {
    throw new SetupError(`the fault "${title}" cannot be undone: ${messageOf(cause)}`, START_AFRESH, { cause });
  }
}

/** Undoes the faults that dead processes left, never a live one's. If it rejects, the cluster must not be used. */
export async function replayJournals(access: JournalAccess): Promise<void> {
  const folder = folderOf(access);
  if ((await abandonedJournals(folder)).length === 0) return;
  const lock = await holdLock(join(access.stateDir, 'mending.lock'), 'exclusive', {
    waitingFor: 'a fault to be undone',
  });
  try {
    const journals = await abandonedJournals(folder);
    for (const [, { title }] of journals) progress(`undoing a fault that was left behind: ${title}`);
    // An older fault may keep the cluster from recovering, so nothing is waited for until all are undone.
    for (const [, journal] of journals) await replay(access, journal, (action) => !isWait(action));
    for (const [path, journal] of journals) {
      await replay(access, journal, isWait);
      await rm(path, { force: true });
    }
  } finally {
    await lock.close();
  }
}
