// Temporary folders may hold a key, a copy of a kubeconfig or a whole image. Each is named after its process, so that
// a later one can remove what a killed process left.
import { createHash } from 'node:crypto';
import { lstatSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { namesIn } from './files.js';
import { processOf, thisProcess } from './process-id.js';

/** The programs that a killed command had started use its kubeconfig while they clean up. */
const GRACE = 3_600_000;

const swept = new Set<string>();

/** A pid means nothing in another container, which may share the folder. */
const prefix = (): string => `kubeproof-${createHash('sha256').update(thisProcess().host).digest('hex').slice(0, 6)}-`;

export const isInTempFolder = (path: string): boolean => path.includes(`/${prefix()}`);

function removeAbandoned(parent: string): void {
  const ours = new RegExp(`^${prefix()}(\\d+)-\\w{6}$`);
  for (const name of namesIn(parent)) {
    const pid = ours.exec(name)?.[1];
    const stats = pid && lstatSync(join(parent, name), { throwIfNoEntry: false });
    if (!stats || stats.uid !== process.getuid?.() || Date.now() - stats.mtimeMs < GRACE) continue;
    if (!processOf(Number(pid)).started) rmSync(join(parent, name), { recursive: true, force: true });
  }
}

/** A new private folder, which the caller removes. */
export function makeTempFolder(parent = tmpdir()): string {
  const folder = mkdtempSync(join(parent, `${prefix()}${process.pid}-`));
  try {
    if (!swept.has(parent)) removeAbandoned(parent);
  } catch {
    // What an earlier run left must not stop this one.
  }
  swept.add(parent);
  return folder;
}

/** A socket's path is cut at about 100 bytes, and TMPDIR may be longer. */
export const makeSocketFolder = (): string => makeTempFolder(Buffer.byteLength(tmpdir()) <= 55 ? tmpdir() : '/tmp');
