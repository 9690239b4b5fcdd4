// A lock between processes is a queue in a folder. Each claimant takes the next number, as a ticket that names its
// process, and waits until no earlier ticket of a live process stands in its way. Node has no flock().
import { mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { currentScope, type Resource, resourceOf } from '../scope/index.js';
import { progress } from '../text/index.js';
import { hasErrorCode } from './files.js';
import { isAlive, thisProcess } from './process-id.js';
import { DamagedFileError } from './stored-file.js';

export type LockMode = 'shared' | 'exclusive';

export interface LockOptions {
  signal?: AbortSignal;
  /** Completes "waiting for …" when the lock is not free. */
  waitingFor?: string;
}

const TICKET = v.object({ host: v.string(), pid: v.number(), started: v.string(), mode: v.string() });

type Ticket = v.InferOutput<typeof TICKET>;

const POLL_INTERVAL = 50;
const QUIET_TIME = 1_000;

const numbersIn = (folder: string): number[] => readdirSync(folder).map(Number).filter(Number.isInteger);

// A symbolic link is the one file that is created, with its content, only if it does not exist.
function takeTicket(folder: string, ticket: Ticket): number {
  for (;;) {
    const number = Math.max(0, ...numbersIn(folder)) + 1;
    try {
      symlinkSync(JSON.stringify(ticket), join(folder, String(number)));
    } catch (error) {
      if (hasErrorCode(error, 'EEXIST')) continue;
      throw error;
    }
    // The owner of a later number may have looked at the queue before this one was in it.
    if (numbersIn(folder).every((other) => other <= number)) return number;
    rmSync(join(folder, String(number)));
  }
}

function readTicket(file: string): Ticket | undefined {
  let ticket: unknown;
  try {
    ticket = JSON.parse(readlinkSync(file));
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT')) return undefined;
    if (!(error instanceof SyntaxError || hasErrorCode(error, 'EINVAL'))) throw error;
  }
  if (v.is(TICKET, ticket)) return ticket;
  throw new DamagedFileError(`the lock ticket ${file} is damaged`, 'remove it while no tests are running');
}

function findBlocker(folder: string, number: number, mode: LockMode): string | undefined {
  for (const earlier of numbersIn(folder).filter((other) => other < number)) {
    const file = join(folder, String(earlier));
    const ticket = readTicket(file);
    if (!ticket) continue;
    if (!isAlive(ticket)) rmSync(file, { force: true });
    else if (mode === 'exclusive' || ticket.mode === 'exclusive') {
      const elsewhere = ` on ${ticket.host}, which cannot be seen from here; if it has ended, remove ${file}`;
      return `process ${ticket.pid}${ticket.host === thisProcess().host ? '' : elsewhere}`;
    }
  }
  return undefined;
}

/**
 * A first-come, first-served lock between processes, kept in the folder `path`. A dead holder's claim is void at once.
 * It is not re-entrant: a second shared claim queues behind an exclusive one that waits for the first.
 */
export async function holdLock(path: string, mode: LockMode, options: LockOptions = {}): Promise<Resource> {
  const { signal = currentScope().signal, waitingFor = `the lock ${path}` } = options;
  mkdirSync(path, { recursive: true });
  const number = takeTicket(path, { ...thisProcess(), mode });
  const lock = resourceOf(() => rmSync(join(path, String(number)), { force: true }));
  try {
    for (let waited = 0, blocker; (blocker = findBlocker(path, number, mode)); waited += POLL_INTERVAL) {
      signal.throwIfAborted();
      if (waited === QUIET_TIME) progress(`waiting for ${waitingFor} (held by ${blocker})`);
      await sleep(POLL_INTERVAL);
    }
    return lock;
  } catch (error) {
    await lock.close();
    throw error;
  }
}

/** Holds the lock alone for as long as `work` takes. */
export async function withLock<T>(path: string, options: LockOptions, work: () => Promise<T>): Promise<T> {
  const lock = await holdLock(path, 'exclusive', options);
  try {
    return await work();
  } finally {
    await lock.close();
  }
}
