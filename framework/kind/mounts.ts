// Notices that a file which a kind config mounts has changed since the cluster was made. Components read such files
// (an audit policy, a registry's hosts.toml) only when they start, so the kept cluster would ignore the edit.
//
// The record holds a fingerprint of each mounted file. A cluster may also write to a mount, and that must not count:
// so what changes in a writable mount during start-up, or in a writable folder while the cluster is in use, is taken for
// the cluster's own and no longer watched. In a folder that the cluster writes to, new files do not count either.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { progress } from '../text/index.js';
import type { KindConfig } from './config.js';

/** One of a config's `extraMounts`. */
export interface MountState {
  path: string;
  isReadOnly: boolean;
  /** Fingerprints, by the path inside the mount. That of a single mounted file is empty. */
  files: Record<string, string>;
  /** New files do not count, since the cluster writes here or there are too many to list. */
  ignoresNew?: boolean;
}

const MOST_ENTRIES = 1_000;
const LARGEST_READ = 64 * 1024;
const KERNEL_FOLDER = /^\/(proc|sys|dev)(\/|$)/;

/** Undefined for anything but a file that can be read. A large one is known by its size and time. */
function fingerprintOf(path: string): string | undefined {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) return undefined;
    if (stats.size === 0) return 'empty';
    if (stats.size > LARGEST_READ) return `${stats.size} bytes at ${stats.mtimeMs}`;
    return createHash('sha256').update(readFileSync(path)).digest('hex').slice(0, 16);
  } catch {
    return undefined;
  }
}

function entriesOf(folder: string): { name: string; isDirectory(): boolean }[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    // It is a file, or missing, or root's alone.
    return [];
  }
}

/** The mount itself and the entries nearest its top. Links to folders are not followed. */
function listEntries(root: string): string[] {
  const entries = [''];
  const folders = [''];
  for (const folder of folders) {
    for (const entry of entriesOf(join(root, folder))) {
      if (entries.push(join(folder, entry.name)) > MOST_ENTRIES) return entries;
      if (entry.isDirectory()) folders.push(join(folder, entry.name));
    }
  }
  return entries;
}

export function snapshotMounts(config: KindConfig): MountState[] {
  const mounts = config.nodes.flatMap((node) => node.extraMounts ?? []);
  const paths = new Set(mounts.flatMap(({ hostPath }) => (hostPath && !KERNEL_FOLDER.test(hostPath) ? hostPath : [])));
  return [...paths].map((path) => {
    const entries = listEntries(path);
    const ignoresNew = entries.length > MOST_ENTRIES;
    if (ignoresNew)
      progress(`only the first ${MOST_ENTRIES} entries of ${path} are watched; after changing another, use --fresh`);
    const fingerprints = entries.map((name) => [name, fingerprintOf(join(path, name))]).filter(([, print]) => print);
    const isReadOnly = mounts.every(({ hostPath, readOnly }) => hostPath !== path || readOnly);
    return { path, isReadOnly, files: Object.fromEntries(fingerprints) as Record<string, string>, ignoresNew };
  });
}

function changesIn({ path, files, ignoresNew }: MountState): string[] {
  const before = new Map(Object.entries(files));
  const names = new Set([...before.keys(), ...(ignoresNew ? [] : listEntries(path))]);
  return [...names].filter((name) => fingerprintOf(join(path, name)) !== before.get(name));
}

const mayBeWrittenInUse = ({ isReadOnly, files }: MountState): boolean => !isReadOnly && !('' in files);

/** Names a file that has been changed, added or removed. */
export function findChangedMount(mounts: MountState[], { isInUse = false } = {}): string | undefined {
  const judged = mounts.filter((mount) => !(isInUse && mayBeWrittenInUse(mount)));
  const [file] = judged.flatMap((mount) => changesIn(mount).map((name) => join(mount.path, name)));
  return file && `${file}, which its config mounts, has changed`;
}

/** Stops watching what the cluster has written. */
export function excuseWrites(mounts: MountState[], during: 'start-up' | 'use'): MountState[] {
  return mounts.map((mount) => {
    const isExcused = during === 'use' ? mayBeWrittenInUse(mount) : !mount.isReadOnly;
    const written = new Set(isExcused ? changesIn(mount) : []);
    if (written.size === 0) return mount;
    // It may have been the user who changed it.
    const [first = ''] = written;
    progress(
      `${join(mount.path, first)} changed during the cluster's ${during}, and is taken for the cluster's own; if it is yours, use --fresh`,
    );
    const files = Object.fromEntries(Object.entries(mount.files).filter(([name]) => !written.has(name)));
    return { ...mount, files, ignoresNew: true };
  });
}
