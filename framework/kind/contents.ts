// People install things by hand on a kept cluster, so whatever replaces one first says what goes with it.
import { ProgramError } from '../os/index.js';
import { progress } from '../text/index.js';
import { type ClusterAddress, kubectlOn, listNodes } from './nodes.js';

const STOCK = new Set([
  ...['default', 'kube-node-lease', 'kube-public', 'kube-system', 'local-path-storage'].map(
    (name) => `Namespace ${name}`,
  ),
  'DaemonSet kube-system/kindnet',
  'DaemonSet kube-system/kube-proxy',
  'Deployment kube-system/coredns',
  'Deployment local-path-storage/local-path-provisioner',
]);
const KINDS = 'namespaces,deployments,daemonsets,statefulsets,persistentvolumeclaims,customresourcedefinitions';
const MOST_NAMED = 10;

async function list(cluster: ClusterAddress, what: string[], row: string): Promise<string[]> {
  const output = `--output=jsonpath={range .items[*]}${row}{"\\n"}{end}`;
  const { stdout } = await kubectlOn(cluster, ['get', ...what, '--all-namespaces', output, '--request-timeout=10s']);
  return stdout.split('\n').flatMap((line) => line.replace(' /', ' ') || []);
}

async function contentsOf(cluster: ClusterAddress): Promise<string> {
  const rows = await Promise.all([
    list(cluster, ['secrets', '--selector=owner=helm'], 'Helm release {.metadata.namespace}/{.metadata.labels.name}'),
    list(cluster, [KINDS], '{.kind} {.metadata.namespace}/{.metadata.name}'),
  ]);
  const byKind = new Map<string, string[]>();
  for (const row of new Set(rows.flat())) {
    const [, kind = '', name = ''] = /^(.+) (\S+)$/.exec(row) ?? [];
    if (!STOCK.has(row)) byKind.set(kind, [...(byKind.get(kind) ?? []), name]);
  }
  const lines = [...byKind].map(([kind, names]) => {
    const rest = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
    return `\n  ${kind}: ${names.slice(0, MOST_NAMED).join(', ')}${rest}`;
  });
  return lines.length > 0
    ? `these go with the old ${cluster.name}:${lines.join('')}`
    : `the old ${cluster.name} has no added namespaces, workloads, claims, CRDs or Helm releases`;
}

/** Names what was added to a cluster that is about to be replaced. It says nothing if there is no such cluster. */
export async function announceContents(cluster: ClusterAddress): Promise<void> {
  if ((await listNodes(cluster)).length === 0) return;
  try {
    progress(await contentsOf(cluster));
  } catch (error) {
    if (!(error instanceof ProgramError)) throw error;
    progress(`the old ${cluster.name} cannot be asked what is on it; install again whatever you installed by hand`);
  }
}
