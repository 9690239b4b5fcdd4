import { firstOf, indent, messageOf } from '../text/index.js';

/** Throw this from an attempt to stop retrying: trying again cannot help. */
export class PermanentError extends Error {
  override readonly name = 'PermanentError';
}

export class RetryError extends Error {
  override readonly name = 'RetryError';
}

const MOST_KEPT = 100;
const MOST_SHOWN = 8;

/** Counts the distinct errors of a retry. The last one alone often hides the cause. */
export class ErrorTally {
  last: unknown;
  private readonly counts = new Map<string, number>();

  add(error: unknown): void {
    this.last = error;
    const message = messageOf(error);
    const count = this.counts.get(message) ?? 0;
    this.counts.delete(message);
    this.counts.set(message, count + 1);
    if (this.counts.size > MOST_KEPT) this.counts.delete([...this.counts.keys()][1] as string);
  }

  /** The most recent first. */
  lines(): string[] {
    const entries = [...this.counts].reverse();
    return firstOf(
      entries.map(([message, count]) => `${count}× ${indent(message, 3).trimStart()}`),
      MOST_SHOWN,
    );
  }
}
