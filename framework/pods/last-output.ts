import { redact } from '../text/index.js';

const SHOWN_CHARACTERS = 1_000;
// Far more than is shown, so that a secret which straddles the cut is still masked as a whole.
const MASKED_BYTES = 64 * 1024;

/** The end of what a process printed, for an error message. */
export function lastOutput(bytes: Buffer): string {
  return redact(bytes.subarray(-MASKED_BYTES).toString()).slice(-SHOWN_CHARACTERS);
}
