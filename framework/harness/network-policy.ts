// Whether a cluster enforces NetworkPolicies. Every API server stores them, so the only way to know is to try: one probe
// connects to another, with a policy that denies it and without. The answer is kept for one run, in a file that its
// workers share, and no longer, since the next run's `setup` may install another pod network.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { holdCluster } from '../cleanup/index.js';
import type { Cluster } from '../cluster/index.js';
import { holdLock, processOf, readStoredFile, writeFileAtomically } from '../os/index.js';
import { retry } from '../retry/index.js';
import { currentScope, runScope } from '../scope/index.js';
import { thisRun } from './workers.js';

/** How long a policy may take to come into force, in milliseconds. */
export const POLICY_LAG = 10_000;

// Every probe listens there.
const PORT = 8079;

const format = {
  name: 'result of trying a NetworkPolicy',
  version: 1,
  schema: v.object({ run: v.string(), isEnforced: v.boolean() }),
  fix: 'remove it',
};

const denyAll = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name: 'deny-all' },
  spec: { podSelector: {}, policyTypes: ['Ingress'] },
};

export async function tryPolicy(cluster: Cluster, lag = POLICY_LAG): Promise<boolean> {
  // In one namespace, the policy would also cut off our orders to the client.
  const start = async (side: string) => (await cluster.createNamespace({ prefix: `policy-${side}` })).probe();
  const [client, { pod }] = await Promise.all([start('client'), start('server')]);
  const isOpen = async () => (await client.connect(pod.status?.podIP ?? '', PORT)) === 'open';
  await retry.until(isOpen, { title: 'a connection between two pods, with no NetworkPolicy' });

  // Not by apply, which would warn of what is being found out.
  const path = `/apis/${denyAll.apiVersion}/namespaces/${pod.metadata?.namespace}/networkpolicies`;
  await cluster.client.request({ method: 'POST', path, body: denyAll });
  const { signal } = currentScope();
  // One lost packet is not a policy at work.
  for (const end = Date.now() + lag; (await isOpen()) || (await isOpen()); await sleep(250, undefined, { signal })) {
    if (Date.now() > end) return false;
  }
  // Nor is a server that has died.
  await cluster.client.request({ method: 'DELETE', path: `${path}/${denyAll.metadata.name}` });
  await retry.until(isOpen, { title: 'a connection between two pods, after their NetworkPolicy was deleted' });
  return true;
}

async function findOut(cluster: Cluster): Promise<boolean> {
  const path = join(cluster.stateDir, 'network-policy.json');
  const run = JSON.stringify(processOf(thisRun.runner ?? process.pid));
  await holdCluster(cluster, 'shared');
  const lock = await holdLock(`${path}.lock`, 'exclusive', { waitingFor: 'another worker to try a NetworkPolicy' });
  try {
    const stored = readStoredFile<{ run: string; isEnforced: boolean }>(path, format);
    if (stored?.run === run) return stored.isEnforced;
    const isEnforced = await tryPolicy(cluster);
    await writeFileAtomically(path, JSON.stringify({ version: format.version, run, isEnforced }));
    return isEnforced;
  } finally {
    await lock.close();
  }
}

const answers = new WeakMap<Cluster, Promise<boolean>>();

/** The trial has a scope of its own, so the end of the test that asked first does not cut it off for the others. */
export function enforcesPolicies(cluster: Cluster): Promise<boolean> {
  if (!answers.has(cluster)) {
    const scope = runScope().child('the trial of a NetworkPolicy');
    answers.set(
      cluster,
      scope.run(() => findOut(cluster)).finally(() => scope.close()),
    );
  }
  return answers.get(cluster) as Promise<boolean>;
}
