// Notices that source files were saved. An event of the file system only prompts a new listing, and the difference
// between two listings is what counts, so it does not matter how an editor writes, renames and removes on the way.
// Each folder has a watch of its own, since a recursive one would take in node_modules on Linux.
import { type FSWatcher, statSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { differences, hasErrorCode, isNoSourceFile, type Listing, listSources } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import { SetupError } from '../text/index.js';

export interface Save {
  path: string;
  /** False for a file that was added or removed. */
  isEdit: boolean;
}

/** A burst of writes is over after this long without one, or at the latest after the second. */
const [QUIET_TIME, LONGEST_BURST] = [60, 1_000];

/** It watches until the current scope ends. */
export class Saves {
  private readonly watchers = new Map<string, { inode: number; watcher: FSWatcher }>();
  private listing: Listing;
  private lastEventAt: number | undefined;
  private wake: (() => void) | undefined;

  constructor(
    private readonly root: string,
    private readonly artifacts: string,
  ) {
    const { signal } = currentScope();
    signal.addEventListener('abort', () => {
      for (const { watcher } of this.watchers.values()) watcher.close();
      this.wake?.();
    });
    this.listing = this.list();
  }

  /** What was saved since the last call. If nothing was, it waits up to `patience` for that. */
  async next(patience: number): Promise<Save[]> {
    if (this.lastEventAt === undefined) {
      let timer;
      await new Promise<void>((resolve) => (timer = setTimeout((this.wake = resolve), patience)));
      clearTimeout(timer);
    }
    const latest = performance.now() + LONGEST_BURST;
    for (let left; (left = Math.min((this.lastEventAt ?? -Infinity) + QUIET_TIME, latest) - performance.now()) > 0;) {
      await sleep(left);
    }
    currentScope().signal.throwIfAborted();
    if (this.lastEventAt === undefined) return [];
    this.lastEventAt = undefined;
    const [before, now] = [this.listing, (this.listing = this.list())];
    return differences(before, now).map((name) => ({
      path: join(this.root, name),
      isEdit: before.has(name) && now.has(name),
    }));
  }

  private list(): Listing {
    const unseen = new Set(this.watchers.keys());
    // Before the folder is read, so that nothing falls between the two.
    const enter = (name: string): false => (unseen.delete(name), this.follow(name), false);
    enter('');
    const leavesOut = (name: string, isFolder: boolean): boolean => isFolder && enter(name);
    const listing = listSources(this.root, { byTime: true, artifacts: this.artifacts, leavesOut });
    for (const name of unseen) {
      this.watchers.get(name)?.watcher.close();
      this.watchers.delete(name);
    }
    return listing;
  }

  private follow(name: string): void {
    const hear = (_event?: unknown, file?: string | null): void => {
      if (file && isNoSourceFile(file)) return;
      this.lastEventAt = performance.now();
      this.wake?.();
    };
    try {
      // A folder that was removed and made again may have its old inode, but not its old time of birth.
      const { ino, birthtimeMs } = statSync(join(this.root, name));
      const [known, inode] = [this.watchers.get(name), ino + birthtimeMs];
      if (known?.inode === inode) return;
      known?.watcher.close();
      this.watchers.set(name, { inode, watcher: watch(join(this.root, name), hear).on('error', hear).unref() });
    } catch (cause) {
      if (hasErrorCode(cause, 'ENOENT', 'EACCES')) return;
      if (!hasErrorCode(cause, 'ENOSPC', 'EMFILE')) throw cause;
      const fix = 'put large folders that hold no source into .gitignore, or raise fs.inotify.max_user_watches';
      throw new SetupError(`this machine cannot watch all the folders in ${this.root}`, fix, { cause });
    }
  }
}
