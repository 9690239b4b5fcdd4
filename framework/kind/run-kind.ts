import { setTimeout as sleep } from 'node:timers/promises';
import { docker, ensureTool } from '../host/index.js';
import { signalGroup } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import type { KindConfig } from './config.js';
import { type ClusterAddress, containersLabelled, KIND_CLUSTER_LABEL } from './nodes.js';
import { kubeconfigOf } from './record.js';

// A process that nobody reaps stays in its group for ever.
const DRAIN_LIMIT = 20_000;

/** A `docker run` outlives a kind that was stopped, and would make its node after the clean-up. */
async function drain(group: number, { engine, name }: ClusterAddress): Promise<void> {
  const giveUpAt = performance.now() + DRAIN_LIMIT;
  while (signalGroup(group, 0) && performance.now() < giveUpAt) {
    // This ends the commands that run inside nodes. It may fail on a node that is still being made.
    const nodes = await containersLabelled(engine, `${KIND_CLUSTER_LABEL}=${name}`);
    if (nodes.length > 0) await docker(engine, ['rm', '--force', '--volumes', ...nodes], { check: false });
    await sleep(100);
  }
}

/** Runs `kind create cluster`, and gives its output if it failed. Nothing that it started is running afterwards. */
export async function runKind(cluster: ClusterAddress, config: KindConfig): Promise<string | undefined> {
  const { engine, name } = cluster;
  const [{ execa }, program] = await Promise.all([import('execa'), ensureTool('kind', engine)]);
  const scope = currentScope();
  scope.signal.throwIfAborted();
  const kind = execa(
    program,
    ['create', 'cluster', '--name', name, '--kubeconfig', kubeconfigOf(name), '--config', '-'],
    {
      input: JSON.stringify(config),
      env: { ...engine.env, KIND_EXPERIMENTAL_PROVIDER: undefined },
      // Its own process group tells when its children have ended.
      detached: true,
      cancelSignal: scope.signal,
      reject: false,
    },
  );
  const ended = scope.defer('wait for kind', async () => {
    if ((await kind).failed && kind.pid) await drain(kind.pid, cluster);
  });
  await ended.close();
  scope.signal.throwIfAborted();
  const { failed, stderr, shortMessage } = await kind;
  return failed ? stderr || shortMessage : undefined;
}
