import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withinReach } from '../host/index.js';
import { packagePath, runProgram } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import { progress, SetupError } from '../text/index.js';
import { checkHealth } from './health.js';
import { listNodes, type NodeContainer } from './nodes.js';
import { probeCluster } from './probe.js';
import { type ClusterRecord, kubeconfigOf, stateDirOf } from './record.js';

// About as long as making a new cluster takes.
const HEALING_TIME = 30_000;

export const bootsOf = (nodes: NodeContainer[]): string => nodes.map(({ startedAt }) => startedAt).join(' ');

/** Undoes the faults of killed runs. Says why, if it cannot. */
export async function mendFaults({ engine, name }: ClusterRecord): Promise<string | undefined> {
  const journals = join(stateDirOf(name), 'faults');
  if (!existsSync(journals) || readdirSync(journals).length === 0) return undefined;
  // A process of its own, since this one may be outside the private engine's network.
  const { file, args, env } = withinReach(engine, [process.execPath, packagePath('dist/framework/kind/mend.js'), name]);
  const { exitCode, stderr } = await runProgram(file, args, { env, check: false });
  if (exitCode === 2) throw new SetupError(stderr.trim());
  if (exitCode !== 0) return `a killed run's faults could not be undone: ${stderr.trim()}`;
  process.stderr.write(stderr);
  return undefined;
}

async function awaitHealth(record: ClusterRecord, nodes: NodeContainer[]): Promise<string | undefined> {
  const giveUpAt = performance.now() + HEALING_TIME;
  for (let attempt = 0; ; attempt++) {
    const problems = (await checkHealth(record, nodes)).join(', ');
    if (!problems || performance.now() > giveUpAt) return problems || undefined;
    if (attempt === 0) progress(`waiting for ${record.name} to recover: ${problems}`);
    await sleep(500, undefined, { signal: currentScope().signal });
  }
}

/** Checks a cluster that nobody is using. Gives its nodes if it works, and otherwise the reason. */
export async function examine(record: ClusterRecord): Promise<NodeContainer[] | string> {
  if (record.verifiedBoots === undefined) return 'it was not finished';
  if (!existsSync(kubeconfigOf(record.name))) return 'its kubeconfig is gone';
  const unmended = await mendFaults(record);
  if (unmended) return unmended;

  const nodes = await listNodes(record);
  if (nodes.length !== record.verifiedBoots.split(' ').length) return 'nodes are missing';
  const stopped = nodes.find(({ state }) => state !== 'running');
  if (stopped) return `${stopped.name} is ${stopped.state}`;
  const problems = await awaitHealth(record, nodes);
  if (problems) return problems;

  // For a while after a node's restart its statuses are those from before.
  if (record.hasPodNetwork && bootsOf(nodes) !== record.verifiedBoots) {
    try {
      await probeCluster(record, nodes);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      return error.problem;
    }
  }
  return nodes;
}
