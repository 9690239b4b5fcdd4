// Which host processes matter to a test: those of its own scope, of the scopes around it, such as `setup`'s, and of
// those inside it. A test follows them to fail when one exits, and to put their output into its evidence.
import type { Scope } from '../scope/index.js';

/** What the evidence says of one process. It is plain JSON, with times in milliseconds since the epoch. */
export interface ProcessReport {
  command: string;
  pid?: number;
  startedAt: number;
  readyAt?: number;
  endedAt?: number;
  /** How it ended, such as "exited 1". */
  outcome?: string;
  /** Whether it ended when nobody had asked it to. */
  endedEarly: boolean;
  /** Both streams, with each line after its time. */
  log: string;
  /** Whether the start of the output has been dropped. */
  isCut: boolean;
}

/** One process, or all that another program holds for us. */
export interface ProcessSource {
  reports(): ProcessReport[] | Promise<ProcessReport[]>;
}

/** A process on the host ended before its test did, or before it was ready. */
export class ProcessExitError extends Error {
  override readonly name = 'ProcessExitError';
}

interface Entry {
  scope: Scope;
  source: ProcessSource;
  failure?: string;
}

interface Follower {
  scope: Scope;
  sources: ProcessSource[];
  onFailure?: (message: string) => void;
}

/** A search for races restarts its command hundreds of times. */
const MOST_FOLLOWED = 20;

const entries = new Set<Entry>();
const followers = new Set<Follower>();

const isWithin = (inner: Scope | undefined, outer: Scope): boolean =>
  inner !== undefined && (inner === outer || isWithin(inner.parent, outer));
const areRelated = (a: Scope, b: Scope): boolean => isWithin(a, b) || isWithin(b, a);
const followersOf = (scope: Scope): Follower[] => [...followers].filter((one) => areRelated(one.scope, scope));
const entriesOf = (scope: Scope): Entry[] => [...entries].filter((one) => areRelated(one.scope, scope));

/** Shows `source` to the tests that run in `scope`, until it is withdrawn. */
export function announceProcess(
  scope: Scope,
  source: ProcessSource,
): { fail(message: string): void; withdraw(): void } {
  const entry: Entry = { scope, source };
  entries.add(entry);
  for (const { sources } of followersOf(scope)) if (sources.push(source) > MOST_FOLLOWED) sources.shift();
  return {
    fail(message) {
      entry.failure ??= message;
      for (const { onFailure } of followersOf(scope)) onFailure?.(message);
    },
    withdraw: () => void entries.delete(entry),
  };
}

/** The message of a process that a test in `scope` would rely on, and that has exited already. */
export function earlierProcessFailure(scope: Scope): string | undefined {
  return entriesOf(scope).find(({ failure }) => failure)?.failure;
}

/** Follows the processes that run now and those that start later, until `stop`. */
export function followProcesses(
  scope: Scope,
  onFailure?: (message: string) => void,
): { reports(): Promise<ProcessReport[]>; stop(): void } {
  const follower = { scope, onFailure, sources: entriesOf(scope).map(({ source }) => source) };
  followers.add(follower);
  return {
    reports: async () => (await Promise.all(follower.sources.map(async (source) => source.reports()))).flat(),
    stop: () => void followers.delete(follower),
  };
}
