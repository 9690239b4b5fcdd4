import { createHash } from 'node:crypto';
import { SetupError } from '../text/index.js';

export interface Shard {
  /** Counts from 1. */
  index: number;
  count: number;
}

export function parseShard(text: string | undefined): Shard | undefined {
  if (!text) return undefined;
  const [index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text.trim())?.slice(1).map(Number) ?? [];
  if (index < 1 || index > count) {
    throw new SetupError(`the shard "${text}" is not valid`, 'give I/N with I from 1 to N, such as 2/3');
  }
  return { index, count };
}

/**
 * Deals one file's tests in turn. Where the deal starts depends on that file alone, since a worker of --parallel sees
 * no other, and on a title, since paths differ between machines.
 */
export function shareOf<T extends { fullTitle(): string }>(tests: readonly T[], { index, count }: Shard): T[] {
  const start = createHash('sha256')
    .update(tests[0]?.fullTitle() ?? '')
    .digest()
    .readUInt32BE();
  return tests.filter((_, position) => (start + position) % count === index - 1);
}
