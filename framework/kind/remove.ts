import { rm } from 'node:fs/promises';
import { docker, type Engine, findEngine, isAnswering, listContainers, removeContainers } from '../host/index.js';
import { isAlive } from '../os/index.js';
import { progress, SetupError } from '../text/index.js';
import { type ClusterAddress, KIND_CLUSTER_LABEL } from './nodes.js';
import { type ClusterRecord, listRecords, projectFolder, readRecord, stateDirOf, withClusterLock } from './record.js';

/** On containers that `cluster.attach` started. */
export const ATTACHED_LABEL = 'kubeproof.test/cluster';

/** Removes the nodes, their volumes, attached containers and the cluster's state. Needs the cluster's lock. */
export async function removeCluster({ engine, name }: ClusterAddress): Promise<void> {
  const labels = [KIND_CLUSTER_LABEL, ATTACHED_LABEL].map((label) => `${label}=${name}`);
  await removeContainers(engine, (await Promise.all(labels.map((label) => listContainers(engine, label)))).flat());
  await rm(stateDirOf(name), { recursive: true, force: true });
}

/** Stops an engine that kubeproof started, unless a cluster is left on it. `force` spares only those with a record. */
export async function retireEngine(engine: Engine, { force = false } = {}): Promise<string | undefined> {
  return engine.retire?.(async () => {
    if ((await listRecords()).some((record) => record.engine.endpoint === engine.endpoint)) return true;
    // Made with kind itself, under `kubeproof exec`.
    return !force && (await isAnswering(engine)) && (await listContainers(engine, KIND_CLUSTER_LABEL)).length > 0;
  });
}

/** Clusters of ours whose record has been lost, as when the cache was emptied. */
async function findUnrecorded(engine: Engine, records: ClusterRecord[]): Promise<string[]> {
  const { stdout } = await docker(engine, ['ps', '--all', '--format', `{{.Label "${KIND_CLUSTER_LABEL}"}}`]);
  const ours = new Set(stdout.split('\n').filter((name) => /^kubeproof-[\da-f]{8}(-[\da-f]{4})?$/.test(name)));
  return [...ours].filter((name) => !records.some((record) => record.name === name));
}

/** Says why not, if the cluster has to stay. */
function removeUnlessUsed(engine: Engine, name: string): Promise<string | undefined> {
  return withClusterLock(name, async () => {
    const user = (await readRecord(name))?.users.find(isAlive);
    if (user) return `${name} is in use by process ${user.pid}`;
    await removeCluster({ engine, name });
    progress(`removed ${name}`);
    return undefined;
  });
}

/** Removes this project's clusters, or all, and names those that have to stay. */
export async function removeClusters({ all = false }: { all?: boolean }): Promise<void> {
  const records = await listRecords();
  const chosen = records.filter(({ project }) => all || project === projectFolder());
  const engine = await findEngine();
  const here = chosen.filter((record) => record.engine.endpoint === engine?.endpoint).map(({ name }) => name);
  // A killed engine of our own is started again, since only it can remove its containers and volumes.
  if (here.length > 0) await engine?.start();
  if (all && engine && (await isAnswering(engine))) here.push(...(await findUnrecorded(engine, records)));

  const refusals = await Promise.all([
    ...(engine ? here.map((name) => removeUnlessUsed(engine, name)) : []),
    ...chosen
      .filter(({ name }) => !here.includes(name))
      .map(({ name, engine }) => Promise.resolve(`${name} is on another Docker engine, ${engine.endpoint}`)),
  ]);
  if (refusals.length === 0) progress(all ? 'there is no cluster' : `${projectFolder()} has no cluster`);
  const outcome = engine && (await retireEngine(engine, { force: all }));
  if (outcome) progress(outcome);
  const problems = refusals.filter((refusal) => refusal !== undefined);
  if (problems.length > 0) {
    throw new SetupError(problems.join('\n'), 'end that process, or set DOCKER_HOST to that engine, and try again');
  }
}
