import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { cachePath } from '../os/index.js';

/** Each cache has its own private engine. Its socket is under /run because a socket's path must be short. */
export function privatePaths(): Record<'run' | 'endpoint' | 'pid' | 'data' | 'log', string> {
  const run = `/run/kubeproof-${createHash('sha256').update(cachePath()).digest('hex').slice(0, 8)}`;
  return {
    run,
    endpoint: `unix://${run}/docker.sock`,
    pid: join(run, 'pid'),
    data: cachePath('engine', 'data'),
    log: cachePath('engine', 'log'),
  };
}
