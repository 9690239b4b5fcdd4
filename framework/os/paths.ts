import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { variable } from './environment.js';

/** A file shipped in this package, from any working directory. */
export function packagePath(...parts: string[]): string {
  return join(fileURLToPath(new URL('../../..', import.meta.url)), ...parts);
}

/** A place in the user's cache, where tools, cluster records and locks are kept. */
export function cachePath(...parts: string[]): string {
  return resolve(
    variable('CACHE') ?? join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'kubeproof'),
    ...parts,
  );
}

/** This folder, and then each one above it. */
export function foldersFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersFrom(dirname(folder))];
}

/** The nearest folder with a package.json below the root, or else this one. */
export function packageFolder(): string {
  return (
    foldersFrom(process.cwd())
      .slice(0, -1)
      .find((folder) => existsSync(join(folder, 'package.json'))) ?? process.cwd()
  );
}

export const isInside = (path: string, folder: string): boolean => (path + sep).startsWith(join(folder, sep));
