import type { V1Pod } from '@kubernetes/client-node';
import { nameOf, POD } from '../../objects/index.js';
import { currentScope } from '../../scope/index.js';
import { type Gaps, limits } from './limits.js';
import { LogTail } from './pod-logs.js';
import type { WatchedCluster } from './recorder.js';
import { listObjects } from './snapshot.js';

export interface SystemLog {
  node: string;
  component: string;
  text: string;
  /** Why it could not be read. */
  problem?: string;
}

// The cause may come a little before the test, and a node's clock may differ from ours.
const marginSeconds = 10;
const mostNodes = 10;

const secondsSince = (time: number) => Math.ceil((Date.now() - time) / 1000) + marginSeconds;

const SYSTEM_PODS = [
  { namespace: 'kube-system', labelSelector: 'tier=control-plane' },
  ...['kube-proxy', 'kindnet', 'kube-dns'].map((app) => ({
    namespace: 'kube-system',
    labelSelector: `k8s-app=${app}`,
  })),
];
const PROVISIONER_PODS = { namespace: 'local-path-storage', labelSelector: 'app=local-path-provisioner' };

// The last two stand in for kindnet and the provisioner on a node image built from packages.
const OTHER_UNITS = ['containerd', 'pod-network', 'local-path'];

async function componentLogs({ client, provider }: WatchedCluster, since: number, gaps: Gaps): Promise<SystemLog[]> {
  const lists = [...SYSTEM_PODS, ...(provider ? [PROVISIONER_PODS] : [])].map(async (where) => {
    const pods = await listObjects<V1Pod>(client, gaps, { ...POD, ...where });
    return pods.filter(({ status }) => status?.containerStatuses?.[0]?.containerID).slice(0, mostNodes);
  });
  const read = async (pod: V1Pod, previous: boolean): Promise<SystemLog> => {
    const tail = new LogTail();
    const container = pod.spec?.containers[0]?.name ?? '';
    const what = `the ${previous ? 'previous ' : ''}log of ${nameOf(pod)}`;
    await gaps.attempt(what, async () => {
      const path = `/api/v1/namespaces/${pod.metadata?.namespace}/pods/${nameOf(pod)}/log`;
      const query = {
        container,
        previous,
        sinceSeconds: secondsSince(since),
        tailLines: limits.logLines,
        timestamps: true,
      };
      await tail.read(await client.stream({ path, query, signal: requestSignal() }));
    });
    const component = previous ? `${container}.previous` : container;
    return { node: pod.spec?.nodeName ?? '', component, text: tail.text, problem: gaps.reasonFor(what) };
  };
  const hasRestarted = ({ status }: V1Pod): boolean => {
    const ended = status?.containerStatuses?.[0]?.lastState?.terminated?.finishedAt;
    return new Date(ended ?? 0).getTime() > since - marginSeconds * 1000;
  };
  const pods = (await Promise.all(lists)).flat();
  return Promise.all(pods.flatMap((pod) => [...(hasRestarted(pod) ? [read(pod, true)] : []), read(pod, false)]));
}

async function journals({ provider }: WatchedCluster, since: number, gaps: Gaps): Promise<SystemLog[]> {
  if (!provider) {
    gaps.add("the kubelets' logs: they can be read only on a kind cluster that kubeproof started");
    return [];
  }
  const read = async (node: string, unit: string): Promise<SystemLog> => {
    const what = `${unit === 'kubelet' ? 'the kubelet' : unit}'s log on ${node}`;
    const window = [`--since=-${secondsSince(since)}s`, `--lines=${limits.logLines}`];
    // A node gets a new machine ID at each boot, and without --merge only that one's journal is read.
    const argv = ['journalctl', `--unit=${unit}`, '--merge', '--no-pager', '--quiet', '--output=cat', ...window];
    const text = await gaps.attempt(what, async () => {
      const { stdout, stderr, exitCode } = await provider.exec(node, argv, { signal: requestSignal() });
      if (exitCode !== 0) throw new Error(stderr);
      return stdout;
    });
    return { node, component: unit, text: text ?? '', problem: gaps.reasonFor(what) };
  };
  const readNode = async ({ name }: { name: string }): Promise<SystemLog[]> => {
    const kubelet = await read(name, 'kubelet');
    const others = kubelet.problem ? [] : await Promise.all(OTHER_UNITS.map((unit) => read(name, unit)));
    return [kubelet, ...others.filter(({ text, problem }) => text || problem)];
  };
  const nodes = (await gaps.attempt('the list of nodes', () => provider.nodes())) ?? [];
  return (await Promise.all(nodes.slice(0, mostNodes).map(readNode))).flat();
}

function requestSignal(): AbortSignal {
  return AbortSignal.any([currentScope().signal, AbortSignal.timeout(limits.requestMs)]);
}

/** What the control plane, the add-ons and each node's services wrote while the test ran. */
export async function systemLogs(cluster: WatchedCluster, since: number, gaps: Gaps): Promise<SystemLog[]> {
  return (await Promise.all([journals(cluster, since, gaps), componentLogs(cluster, since, gaps)])).flat();
}

/** Warnings, errors, and lines that name one of these namespaces. */
export function relevantLines(text: string, namespaces: string[]): string {
  // As klog, logrus and CoreDNS mark them.
  const trouble = /(^| )([WEF]\d{4} |level=(warning|error|fatal) |\[(WARNING|ERROR|FATAL)\] )/;
  const isRelevant = (line: string) => trouble.test(line) || namespaces.some((name) => line.includes(name));
  return text
    .split('\n')
    .filter(isRelevant)
    .slice(-limits.logLines / 4)
    .join('\n');
}
