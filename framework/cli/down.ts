import type { Command } from 'commander';
import { docker, type Engine, ensureEngine, findEngine, isAnswering } from '../host/index.js';
import {
  type ClusterRecord,
  KIND_CLUSTER_LABEL,
  listRecords,
  projectFolder,
  readRecord,
  removeCluster,
  retirePrivateEngine,
  withClusterLock,
} from '../kind/index.js';
import { isAlive } from '../os/index.js';
import { progress, SetupError } from '../text/index.js';

/** Clusters of ours whose record has been lost, as when the cache was emptied. */
async function findUnrecorded(engine: Engine, records: ClusterRecord[]): Promise<string[]> {
  const { stdout } = await docker(engine, ['ps', '--all', '--format', `{{.Label "${KIND_CLUSTER_LABEL}"}}`]);
  const ours = new Set(stdout.split('\n').filter((name) => /^kubeproof-[\da-f]{8}(-[\da-f]{4})?$/.test(name)));
  return [...ours].filter((name) => !records.some((record) => record.name === name));
}

/** Says why not, if the cluster has to stay. */
function remove(engine: Engine, name: string): Promise<string | undefined> {
  return withClusterLock(name, async () => {
    const user = (await readRecord(name))?.users.find(isAlive);
    if (user) return `${name} is in use by process ${user.pid}`;
    await removeCluster({ engine, name });
    progress(`removed ${name}`);
    return undefined;
  });
}

async function down({ all = false }): Promise<void> {
  const records = await listRecords();
  const chosen = records.filter(({ project }) => all || project === projectFolder());
  const engine = await findEngine();
  const here = chosen.filter((record) => record.engine.endpoint === engine?.endpoint).map(({ name }) => name);
  // A killed private engine is started again, since only it can remove its containers and volumes.
  if (here.length > 0) await ensureEngine();
  if (all && engine && (await isAnswering(engine))) here.push(...(await findUnrecorded(engine, records)));

  const refusals = await Promise.all([
    ...(engine ? here.map((name) => remove(engine, name)) : []),
    ...chosen
      .filter(({ name }) => !here.includes(name))
      .map(({ name, engine }) => Promise.resolve(`${name} is on another Docker engine, ${engine.endpoint}`)),
  ]);
  if (refusals.length === 0) progress(all ? 'there is no cluster' : `${projectFolder()} has no cluster`);
  if (engine?.isPrivate) {
    const isStopped = await retirePrivateEngine(engine, { force: all });
    progress(isStopped ? 'the private engine is stopped' : 'the private engine stays, since it has other clusters');
  }
  const problems = refusals.filter((refusal) => refusal !== undefined);
  if (problems.length > 0) {
    throw new SetupError(problems.join('\n'), 'end that process, or set DOCKER_HOST to that engine, and try again');
  }
}

export function registerDown(program: Command): void {
  program
    .command('down')
    .description("remove this project's clusters, and stop the private engine once it has none")
    .option('--all', "remove every project's clusters")
    .action(down);
}
