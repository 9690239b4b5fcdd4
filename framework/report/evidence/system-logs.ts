import type { V1Pod } from '@kubernetes/client-node';
import { nameOf } from '../../objects/index.js';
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

async function componentLogs({ client }: WatchedCluster, since: number, gaps: Gaps): Promise<SystemLog[]> {
  const lists = ['tier=control-plane', 'k8s-app=kube-proxy'].map(async (labelSelector) => {
    const query = { apiVersion: 'v1', kind: 'Pod', namespace: 'kube-system', labelSelector };
    const pods = await listObjects<V1Pod>(client, gaps, query);
    return pods.filter(({ status }) => status?.containerStatuses?.[0]?.containerID).slice(0, mostNodes);
  });
  const read = async (pod: V1Pod): Promise<SystemLog> => {
    const tail = new LogTail();
    const component = pod.spec?.containers[0]?.name ?? '';
    await gaps.attempt(`the log of ${nameOf(pod)}`, async () => {
      const path = `/api/v1/namespaces/kube-system/pods/${nameOf(pod)}/log`;
      const query = {
        container: component,
        sinceSeconds: secondsSince(since),
        tailLines: limits.logLines,
        timestamps: true,
      };
      await tail.read(await client.stream({ path, query, signal: requestSignal() }));
    });
    return {
      node: pod.spec?.nodeName ?? '',
      component,
      text: tail.text,
      problem: gaps.reasonFor(`the log of ${nameOf(pod)}`),
    };
  };
  return Promise.all((await Promise.all(lists)).flat().map(read));
}

async function kubeletLogs({ provider }: WatchedCluster, since: number, gaps: Gaps): Promise<SystemLog[]> {
  if (!provider) {
    gaps.add("the kubelets' logs: they can be read only on a kind cluster that kubeproof started");
    return [];
  }
  const window = [`--since=-${secondsSince(since)}s`, `--lines=${limits.logLines}`];
  const argv = ['journalctl', '--unit=kubelet', '--no-pager', '--quiet', '--output=cat', ...window];
  const read = async ({ name: node }: { name: string }): Promise<SystemLog> => {
    const text = await gaps.attempt(`the kubelet's log on ${node}`, async () => {
      const { stdout, stderr, exitCode } = await provider.exec(node, argv, { signal: requestSignal() });
      if (exitCode !== 0) throw new Error(stderr);
      return stdout;
    });
    return { node, component: 'kubelet', text: text ?? '', problem: gaps.reasonFor(`the kubelet's log on ${node}`) };
  };
  const nodes = (await gaps.attempt('the list of nodes', () => provider.nodes())) ?? [];
  return Promise.all(nodes.slice(0, mostNodes).map(read));
}

function requestSignal(): AbortSignal {
  return AbortSignal.any([currentScope().signal, AbortSignal.timeout(limits.requestMs)]);
}

/** What the control plane, kube-proxy and the kubelets wrote while the test ran. */
export async function systemLogs(cluster: WatchedCluster, since: number, gaps: Gaps): Promise<SystemLog[]> {
  return (await Promise.all([kubeletLogs(cluster, since, gaps), componentLogs(cluster, since, gaps)])).flat();
}

/** Warnings, errors, and lines that name one of these namespaces. */
export function relevantLines(text: string, namespaces: string[]): string {
  const isRelevant = (line: string) => /(^| )[WEF]\d{4} /.test(line) || namespaces.some((name) => line.includes(name));
  return text
    .split('\n')
    .filter(isRelevant)
    .slice(-limits.logLines / 4)
    .join('\n');
}
