// What `setup` was made from, so that a setup which is kept between runs can tell when it is stale. Whatever reads a
// manifest, chart or image notes it here before it does. That costs nothing in a process that is not recording.
import { statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { variable } from './environment.js';
import { differences, type Listing, listFiles } from './fingerprint.js';
import { isInside } from './paths.js';
import { isOutput, isScratchFile, isTest, listSources } from './sources.js';

export interface Input {
  /** Names what is no longer as it was. It is asked every few seconds, so it changes nothing. */
  findChange(): string | undefined | Promise<string | undefined>;
  /** After a change, whether that made no difference after all. It may take as long as a build. */
  isSameAnyway?(): Promise<boolean>;
}

let recorded: Map<string, Input> | undefined;

/** Notes what this process uses until `stop`. */
export function recordInputs(): { inputs: Map<string, Input>; stop(): void } {
  recorded = new Map();
  return { inputs: recorded, stop: () => (recorded = undefined) };
}

export const isRecordingInputs = (): boolean => recorded !== undefined;

/** The first note of each key counts. */
export function noteInput(key: string, make: () => Input): void {
  if (recorded && !recorded.has(key)) recorded.set(key, make());
}

export const shownPath = (path: string): string => relative(process.cwd(), path) || '.';

function noteListing(key: string, root: string, list: () => Listing): void {
  noteInput(key, () => {
    const before = list();
    return {
      findChange() {
        const changed = differences(before, list()).at(-1);
        return changed === undefined ? undefined : shownPath(join(root, changed));
      },
    };
  });
}

/** A file or a whole folder, which need not exist. `only` chooses among what is in a folder. */
export function noteFiles(path: string, only?: (path: string, isFolder: boolean) => boolean): void {
  const root = resolve(path);
  const leavesOut = (name: string, isFolder: boolean): boolean =>
    isScratchFile(name) || name === '.git' || only?.(name, isFolder) === false;
  noteListing(only ? `some of ${root}` : root, root, () => listFiles(root, { leavesOut, followsLinks: true }));
}

/** Which files a folder has, but not what is in them. Returns the key of the note. */
export function noteNames(root: string, isRecursive: boolean): string {
  const [key, artifacts] = [`names ${isRecursive ? 'below' : 'in'} ${root}`, variable('ARTIFACTS')];
  const leavesOut = (name: string, isFolder: boolean): boolean =>
    (!isRecursive && name.includes('/')) || isOutput(join(root, name), isFolder);
  // Each run changes those, so `--watch` would never rest.
  const isOurs = root === tmpdir() || (artifacts && isInside(root, artifacts));
  if (!isOurs) noteListing(key, root, () => listFiles(root, { leavesOut, byName: true }));
  return key;
}

function noteSources(folder: string): void {
  // A program that is started from there is not made of all that is in it, unless that is the project itself.
  if (folder !== process.cwd() && [homedir(), tmpdir()].some((wide) => isInside(wide, folder))) return;
  noteListing(`sources of ${folder}`, folder, () => listSources(folder, { leavesOut: isTest }));
}

/** What a program goes on to read cannot be seen, so all the source around it counts, but for tests. */
export function noteProgram(argv: readonly string[], cwd = process.cwd()): void {
  if (!recorded) return;
  noteSources(resolve(cwd));
  for (const word of argv.map((arg) => arg.replace(/^--?[\w-]+=/, ''))) {
    const path = resolve(cwd, word);
    let stats;
    try {
      stats = statSync(path);
    } catch {
      continue;
    }
    if (path.includes('/node_modules/')) continue;
    if (stats.isFile()) noteFiles(path);
    if (stats.isDirectory()) noteSources(path);
    else if (/\.([cm]?[jt]s|py|rb|sh|go)$/.test(path)) noteSources(dirname(path));
  }
}
