import { createHash } from 'node:crypto';
import {
  type BigIntStats,
  closeSync,
  existsSync,
  lstatSync,
  openSync,
  readlinkSync,
  readSync,
  realpathSync,
  statSync,
} from 'node:fs';
import { join } from 'node:path';
import { hasErrorCode, readFolderUnnoted } from './files.js';
import { isInside } from './paths.js';

/** By each path from the root, a text that changes with that file. */
export type Listing = Map<string, string>;

export interface FingerprintOptions {
  /** Whether a file counts by its size and times, so that it need not be read. */
  byTime?: boolean;
  /** Whether it counts by its name and mode alone. */
  byName?: boolean;
  /** Gets a path from the root. A folder that is `'itself'` is left out, but may hold something that is not. */
  leavesOut?: (path: string, isFolder: boolean) => boolean | 'itself';
  /** Whether a link inside a folder counts by what it leads to, and not by its own text. */
  followsLinks?: boolean;
}

/** Some file systems keep whole seconds, so a younger file could change again and keep its times. */
const SETTLED_AGE = 2_000;

const digests = new Map<string, { stamp: string; digest: string }>();
let chunk: Buffer | undefined;

const stampOf = ({ ino, size, mtimeNs, ctimeNs }: BigIntStats): string => [ino, size, mtimeNs, ctimeNs].join();

function digestOf(file: string, stats: BigIntStats): string {
  const stamp = stampOf(stats);
  const known = digests.get(file);
  if (known?.stamp === stamp) return known.digest;
  const isSettled = Date.now() - Number(stats.ctimeMs) > SETTLED_AGE;
  const [hash, descriptor] = [createHash('sha256'), openSync(file, 'r')];
  chunk ??= Buffer.allocUnsafe(2 ** 20);
  try {
    for (let length; (length = readSync(descriptor, chunk)) > 0;) hash.update(chunk.subarray(0, length));
  } finally {
    closeSync(descriptor);
  }
  const digest = hash.digest('hex');
  if (isSettled) digests.set(file, { stamp, digest });
  return digest;
}

export function listFiles(root: string, options: FingerprintOptions = {}): Listing {
  const { leavesOut, followsLinks, byTime, byName } = options;
  const listing: Listing = new Map();
  const stateOf = (path: string, stats: BigIntStats): string => {
    if (byName) return '';
    if (stats.isFile()) return byTime ? stampOf(stats) : digestOf(path, stats);
    return stats.isSymbolicLink() ? readlinkSync(path) : '';
  };
  /** `above` are the real paths of the folders that led here. */
  function visit(name: string, above: string[]): void {
    const path = join(root, name);
    try {
      let stats = (name === '' ? statSync : lstatSync)(path, { bigint: true });
      if (followsLinks && stats.isSymbolicLink() && existsSync(path)) {
        const target = realpathSync.native(path);
        // A link to a folder that holds it would lead on for ever.
        if (!above.some((folder) => isInside(folder, target))) stats = statSync(target, { bigint: true });
      }
      const isLeftOut = name !== '' && leavesOut?.(name, stats.isDirectory());
      if (isLeftOut === true) return;
      if (!isLeftOut) listing.set(name, `${stats.mode} ${stateOf(path, stats)}`);
      if (!stats.isDirectory()) return;
      const folders = [...above, realpathSync.native(path)];
      for (const entry of readFolderUnnoted(path).sort()) visit(join(name, entry), folders);
    } catch (error) {
      // Whoever uses the files says what is wrong with them. Here it is one more state that they can be in.
      if (hasErrorCode(error, 'EACCES', 'ELOOP')) listing.set(name, 'unreadable');
      else if (!hasErrorCode(error, 'ENOENT', 'ENOTDIR', 'ENAMETOOLONG')) throw error;
    }
  }
  visit('', []);
  return listing;
}

/** The paths that were added, changed or removed. */
export function differences(before: Listing, now: Listing): string[] {
  return [...new Set([...now.keys(), ...before.keys()])].filter((name) => before.get(name) !== now.get(name));
}

/** Changes with the names, modes and contents of a file or of all in a folder, and not with their times. */
export function fingerprintOf(root: string, options?: FingerprintOptions): string {
  return createHash('sha256')
    .update(JSON.stringify([...listFiles(root, options)]))
    .digest('hex');
}
