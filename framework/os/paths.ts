import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A file shipped in this package, from any working directory. */
export function packagePath(...parts: string[]): string {
  return join(fileURLToPath(new URL('../../..', import.meta.url)), ...parts);
}

/** A place in the user's cache, where tools, cluster records and locks are kept. */
export function cachePath(...parts: string[]): string {
  const { KUBEPROOF_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(KUBEPROOF_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'kubeproof'), ...parts);
}
