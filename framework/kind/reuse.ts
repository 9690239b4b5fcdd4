import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { abandonedFaults } from '../cleanup/index.js';
import { DamagedFileError, packagePath, ProgramError, runProgram } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import { progress, SetupError } from '../text/index.js';
import { PROVISIONER, PROVISIONER_NAMESPACE } from './add-ons.js';
import { kubectlOn, listNodes, type NodeContainer } from './nodes.js';
import { type ClusterRecord, kubeconfigOf, stateDirOf } from './record.js';
import { checkStartup } from './startup-check.js';

// About as long as making a new cluster takes.
const HEALING_TIME = 30_000;

export const bootsOf = (nodes: NodeContainer[]): string => nodes.map(({ startedAt }) => startedAt).join(' ');

/** Undoes the faults of killed runs. Says why, if it cannot. */
export async function undoAbandonedFaults({ engine, name }: ClusterRecord): Promise<string | undefined> {
  // A process of its own, since this one may be outside the private engine's network.
  const { file, args, env } = engine.withinReach([
    process.execPath,
    packagePath('dist/framework/kind/recover.js'),
    name,
  ]);
  try {
    if (abandonedFaults(stateDirOf(name)).length > 0)
      process.stderr.write((await runProgram(file, args, { env })).stderr);
    return undefined;
  } catch (error) {
    // Any other error ends the start: a record of a newer format must not be deleted along with the cluster.
    if (!(error instanceof ProgramError || error instanceof DamagedFileError)) throw error;
    return `a killed run's faults could not be undone: ${error instanceof ProgramError ? error.result.stderr.trim() : error.problem}`;
  }
}

type SystemObject = V1Node | V1Pod;

const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const ADD_ONS = ['kube-dns', 'kube-proxy', 'kindnet', PROVISIONER];
const NAMESPACES = ['kube-system', PROVISIONER_NAMESPACE];

const isReady = (object: SystemObject | undefined): boolean =>
  object?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;

/** What is wrong with a cluster's nodes and system pods. Nodes and pods that tests have added are not judged. */
export function findProblems(nodes: string[], objects: SystemObject[], startedWith: string[] = []): string[] {
  const nodeObjects = objects.filter(({ kind }) => kind === 'Node') as V1Node[];
  const pods = (objects.filter(({ kind }) => kind === 'Pod') as V1Pod[]).filter(
    ({ metadata, spec }) =>
      NAMESPACES.includes(metadata?.namespace ?? '') &&
      !metadata?.deletionTimestamp &&
      nodes.includes(spec?.nodeName ?? ''),
  );
  const jobOf = ({ metadata }: V1Pod): string =>
    metadata?.labels?.component ?? metadata?.labels?.['k8s-app'] ?? metadata?.labels?.app ?? '';
  const required = [...COMPONENTS, ...ADD_ONS.filter((job) => job === 'kube-dns' || startedWith.includes(job))];
  const nodeProblems = nodes.flatMap((name) => {
    const node = nodeObjects.find(({ metadata }) => metadata?.name === name);
    return !isReady(node) ? `${name} is not ready` : node?.spec?.unschedulable ? `${name} is cordoned` : [];
  });
  return [
    ...nodeProblems,
    ...required.flatMap((job) => (pods.some((pod) => jobOf(pod) === job) ? [] : `${job} is gone`)),
    ...pods
      .filter((pod) => [...COMPONENTS, ...ADD_ONS].includes(jobOf(pod)))
      // A static pod's first readiness can come long after it works, so running is enough.
      .filter((pod) => (COMPONENTS.includes(jobOf(pod)) ? !isRunning(pod) : !isReady(pod)))
      .map(({ metadata }) => `${metadata?.name} is not ready`),
  ];
}

const isRunning = ({ status }: V1Pod): boolean => status?.containerStatuses?.[0]?.state?.running !== undefined;

async function checkHealth(cluster: ClusterRecord, nodes: NodeContainer[]): Promise<string[]> {
  const args = ['get', 'nodes,pods', '--all-namespaces', '--output=json', '--request-timeout=10s'];
  const { stdout, stderr, exitCode } = await kubectlOn(cluster, args, { check: false });
  if (exitCode !== 0) return [`its API server does not answer (${stderr.trim().split('\n').at(-1)})`];
  if (!cluster.hasPodNetwork) return [];
  const names = nodes.map(({ name }) => name);
  return findProblems(names, (JSON.parse(stdout) as { items: SystemObject[] }).items, cluster.addOns);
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
  const obstacle = await undoAbandonedFaults(record);
  if (obstacle) return obstacle;

  const nodes = await listNodes(record);
  if (nodes.length !== record.verifiedBoots.split(' ').length) return 'nodes are missing';
  const stopped = nodes.find(({ state }) => state !== 'running');
  if (stopped) return `${stopped.name} is ${stopped.state}`;
  const problems = await awaitHealth(record, nodes);
  if (problems) return problems;

  // For a while after a node's restart its statuses are those from before.
  if (record.hasPodNetwork && bootsOf(nodes) !== record.verifiedBoots) {
    try {
      await checkStartup(record, nodes);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      return error.problem;
    }
  }
  return nodes;
}
