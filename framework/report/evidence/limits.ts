import { abortable, currentScope } from '../../scope/index.js';
import { firstOf, messageOf } from '../../text/index.js';

const KiB = 1024;
const MiB = 1024 * KiB;

/** All per test. docs/evidence.md lists them. */
export const limits = {
  readingMs: 12_000,
  collectingMs: 20_000,
  requestMs: 5_000,
  folderBytes: 64 * MiB,
  objects: 5_000,
  statesPerObject: 200,
  states: 30_000,
  steps: 2_000,
  logLines: 2_000,
  logBytes: 256 * KiB,
  allLogBytes: 16 * MiB,
  /** Once while the test runs, and once more after it has failed. */
  logReads: 200,
  /** Each one holds an inotify instance on its node, and those are scarce. */
  followedLogs: 8,
};

/** What is missing from the evidence, and why. Nothing that goes wrong here may hide the test's own error. */
export class Gaps {
  private readonly notes = new Set<string>();
  private readonly reasons = new Map<string, string>();

  add(note: string): void {
    this.notes.add(note);
  }

  /** Why the attempt at `what` failed, if it did. */
  reasonFor(what: string): string | undefined {
    return this.reasons.get(what);
  }

  /** Gives up when the current scope does, even if the work does not. */
  async attempt<T>(what: string, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await abortable(work(), currentScope().signal);
    } catch (error) {
      const [reason = ''] = messageOf(error).split('\n');
      this.reasons.set(what, reason);
      this.add(`${what}: ${reason}`);
      return undefined;
    }
  }

  list(): string[] {
    return firstOf([...this.notes], 30);
  }
}
