import { rm } from 'node:fs/promises';
import { docker, type Engine, holdPrivateEngine, isAnswering, stopPrivateEngine } from '../host/index.js';
import { type ClusterAddress, containersLabelled, KIND_CLUSTER_LABEL } from './nodes.js';
import { listRecords, stateDirOf } from './record.js';

/** On containers that `cluster.attach` started. */
export const ATTACHED_LABEL = 'kubeproof.test/cluster';

export async function removeContainers(engine: Engine, ids: string[]): Promise<void> {
  if (ids.length > 0) await docker(engine, ['rm', '--force', '--volumes', ...ids]);
}

/** Removes the nodes, their volumes, attached containers and the cluster's state. Needs the cluster's lock. */
export async function removeCluster({ engine, name }: ClusterAddress): Promise<void> {
  const labels = [KIND_CLUSTER_LABEL, ATTACHED_LABEL].map((label) => `${label}=${name}`);
  await removeContainers(engine, (await Promise.all(labels.map((label) => containersLabelled(engine, label)))).flat());
  await rm(stateDirOf(name), { recursive: true, force: true });
}

/** Empties and stops the private engine, unless a cluster is left on it. Images stay. Says whether it stopped. */
export async function retirePrivateEngine(engine: Engine, { force = false } = {}): Promise<boolean> {
  const isNeeded = async (): Promise<boolean> => (await listRecords()).some((record) => record.engine.isPrivate);
  if (await isNeeded()) return false;
  const lock = await holdPrivateEngine('exclusive');
  try {
    if (await isNeeded()) return false;
    if (await isAnswering(engine)) {
      // Made with kind itself, under `kubeproof exec`.
      if (!force && (await containersLabelled(engine, KIND_CLUSTER_LABEL)).length > 0) return false;
      const { stdout } = await docker(engine, ['ps', '--all', '--quiet']);
      await removeContainers(engine, stdout.split('\n').filter(Boolean));
      await docker(engine, ['volume', 'prune', '--force']);
    }
    await stopPrivateEngine();
    return true;
  } finally {
    await lock.close();
  }
}
