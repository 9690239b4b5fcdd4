import { cachePath, holdLock } from '../os/index.js';
import { formatDuration, progress } from '../text/index.js';

interface Task {
  /** Names the lock. */
  key: string;
  /** Such as "building the node image". */
  title: string;
  isDone: () => boolean | Promise<boolean>;
  /** Must cope with what an interrupted attempt left. */
  run: () => Promise<unknown>;
}

/** Does a set-up task unless it is done. Of several processes that want it, one does it and the others wait. */
export async function once({ key, title, isDone, run }: Task): Promise<void> {
  if (await isDone()) return;
  const lock = await holdLock(cachePath('locks', encodeURIComponent(key)), 'exclusive', { waitingFor: title });
  try {
    if (await isDone()) return;
    const start = performance.now();
    progress(title);
    await run();
    progress(`${title}: done in ${formatDuration(performance.now() - start)}`);
  } finally {
    await lock.close();
  }
}
