import { createHash } from 'node:crypto';
import {
  type BigIntStats,
  closeSync,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  statSync,
} from 'node:fs';
import { join } from 'node:path';
import { hasErrorCode } from './files.js';

export interface FingerprintOptions {
  /** Gets a path from the root. A folder that is `'itself'` is left out, but may hold something that is not. */
  leavesOut?: (path: string, isFolder: boolean) => boolean | 'itself';
  /** Whether a link inside a folder counts by the file that it leads to, and not by its own text. */
  followsLinks?: boolean;
}

/** Some file systems keep whole seconds, so a younger file could change again and keep its times. */
const SETTLED_AGE = 2_000;

const digests = new Map<string, { stamp: string; digest: string }>();
let chunk: Buffer | undefined;

function digestOf(file: string, { ino, size, mtimeNs, ctimeNs, ctimeMs }: BigIntStats): string {
  const stamp = [ino, size, mtimeNs, ctimeNs].join();
  const known = digests.get(file);
  if (known?.stamp === stamp) return known.digest;
  const isSettled = Date.now() - Number(ctimeMs) > SETTLED_AGE;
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

/** Changes with the names, modes and contents of a file or of all in a folder, and not with their times. */
export function fingerprintOf(root: string, { leavesOut, followsLinks }: FingerprintOptions = {}): string {
  const hash = createHash('sha256');
  function visit(name: string): void {
    const path = join(root, name);
    try {
      let stats = (name === '' ? statSync : lstatSync)(path, { bigint: true });
      const isLeftOut = name !== '' && leavesOut?.(name, stats.isDirectory());
      if (isLeftOut === true) return;
      if (stats.isSymbolicLink() && followsLinks && statSync(path).isFile()) stats = statSync(path, { bigint: true });
      if (!isLeftOut) {
        const content = stats.isFile() ? digestOf(path, stats) : stats.isSymbolicLink() ? readlinkSync(path) : '';
        hash.update(JSON.stringify([name, String(stats.mode), content]));
      }
      if (stats.isDirectory()) for (const entry of readdirSync(path).sort()) visit(join(name, entry));
    } catch (error) {
      // Whoever uses the files says what is wrong with them. Here it is one more state that they can be in.
      if (!hasErrorCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP')) throw error;
      hash.update(JSON.stringify([name, 'unreadable']));
    }
  }
  visit('');
  return hash.digest('hex');
}
