import { SetupError } from '../text/index.js';

const MAX_BYTES = 16 * 1024 * 1024;
export const MAX_DEPTH = 200;
/** What aliases may add to one input, in values and in characters of text. */
export const MAX_ALIASED_VALUES = 200_000;
export const MAX_ALIASED_CHARACTERS = MAX_BYTES;

export function refuseOversized(source: string, bytes: number): void {
  if (bytes <= MAX_BYTES) return;
  throw new SetupError(
    `${source} is too large: ${bytes} bytes, and the limit is ${MAX_BYTES / 1024 / 1024} MiB`,
    'split it into several files',
  );
}
