import { redact } from './masking.js';

/** Tells the user what is going on. Standard output is left to the tests and to `kubeproof exec`'s command. */
export function progress(message: string): void {
  process.stderr.write(`kubeproof: ${redact(message)}\n`);
}
