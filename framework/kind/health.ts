import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { type ClusterAddress, kubectlOn, type NodeContainer } from './nodes.js';

type SystemObject = V1Node | V1Pod;

const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const ADD_ONS = ['kube-dns', 'kube-proxy', 'kindnet'];

const isReady = (object: SystemObject | undefined): boolean =>
  object?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;

/** What is wrong with a cluster's nodes and system pods. Nodes and pods that tests have added are not judged. */
export function findProblems(nodes: string[], objects: SystemObject[]): string[] {
  const nodeObjects = objects.filter(({ kind }) => kind === 'Node') as V1Node[];
  const pods = (objects.filter(({ kind }) => kind === 'Pod') as V1Pod[]).filter(
    ({ metadata, spec }) => !metadata?.deletionTimestamp && nodes.includes(spec?.nodeName ?? ''),
  );
  const jobOf = ({ metadata }: V1Pod): string => metadata?.labels?.component ?? metadata?.labels?.['k8s-app'] ?? '';
  const nodeProblems = nodes.flatMap((name) => {
    const node = nodeObjects.find(({ metadata }) => metadata?.name === name);
    return !isReady(node) ? `${name} is not ready` : node?.spec?.unschedulable ? `${name} is cordoned` : [];
  });
  return [
    ...nodeProblems,
    ...[...COMPONENTS, 'kube-dns'].flatMap((job) => (pods.some((pod) => jobOf(pod) === job) ? [] : `${job} is gone`)),
    ...pods
      .filter((pod) => [...COMPONENTS, ...ADD_ONS].includes(jobOf(pod)))
      // A static pod's first readiness can come long after it works, so running is enough.
      .filter((pod) => (COMPONENTS.includes(jobOf(pod)) ? !isRunning(pod) : !isReady(pod)))
      .map(({ metadata }) => `${metadata?.name} is not ready`),
  ];
}

const isRunning = ({ status }: V1Pod): boolean => status?.containerStatuses?.[0]?.state?.running !== undefined;

export async function checkHealth(
  cluster: ClusterAddress & { hasPodNetwork: boolean },
  nodes: NodeContainer[],
): Promise<string[]> {
  const args = ['get', 'nodes,pods', '--output=json', '--request-timeout=10s'];
  const { stdout, stderr, exitCode } = await kubectlOn(cluster, args, { check: false });
  if (exitCode !== 0) return [`its API server does not answer (${stderr.trim().split('\n').at(-1)})`];
  if (!cluster.hasPodNetwork) return [];
  const names = nodes.map(({ name }) => name);
  return findProblems(names, (JSON.parse(stdout) as { items: SystemObject[] }).items);
}
