import { createHash } from 'node:crypto';
import type { V1Namespace, V1Node, V1NodeList, V1Service, VersionInfo } from '@kubernetes/client-node';
import { ApiClient, readLogin, unlessStatus } from '../api/index.js';
import {
  awaitNamespaces,
  type ClusterState,
  type IpFamily,
  listOwnObjects as listObjectsIn,
  prepareForChanges,
  recover,
  RUN_LABEL,
  UndoGroup,
} from '../cleanup/index.js';
import type { ImageLoader, NodeProvider, Tool } from '../nodes/index.js';
import { cachePath } from '../os/index.js';
import { resourceOf, type WaitOptions } from '../scope/index.js';
import { throwAll } from '../text/index.js';
import { Cluster, stateOf } from './cluster.js';

export interface OpenClusterOptions extends Pick<ClusterState, 'pullSecret' | 'allowDisruption'> {
  name: string;
  kubeconfigPath: string;
  context?: string;
  provider?: NodeProvider;
  /** How images reach nodes of these architectures. By default the provider loads them. */
  images?: (architectures: string[]) => ImageLoader | undefined;
  /** Finds kubectl and helm. By default the provider does, or else PATH. */
  tool?: (name: Tool) => Promise<string>;
  /** Runs last, once everything has been undone. */
  onClose?: () => unknown;
}

// Leaves out the Node objects that tests make, which have no machine behind them.
const REAL_NODES = `!${RUN_LABEL},!kubeproof.test/scripted`;

/** Reads the cluster's facts and collects what dead runs left in it. */
export async function openCluster(options: OpenClusterOptions): Promise<Cluster> {
  const { name, kubeconfigPath, context, provider, onClose } = options;
  const admin = new ApiClient(readLogin({ kubeconfig: kubeconfigPath, context }));
  const [{ gitVersion }, nodes, service, stateDir] = await Promise.all([
    admin.request<VersionInfo>({ path: '/version' }),
    readIfAllowed<V1NodeList>(admin, `/api/v1/nodes?labelSelector=${encodeURIComponent(REAL_NODES)}`).then(
      (list) => list?.items ?? [],
    ),
    readIfAllowed<V1Service>(admin, '/api/v1/namespaces/default/services/kubernetes'),
    provider?.stateDir ?? stateDirOf(admin),
  ]);
  const state: ClusterState = {
    name,
    version: /\d+\.\d+\.\d+/.exec(gitVersion)?.[0] ?? gitVersion,
    ipFamilies: familiesOf(service, nodes),
    nodeNames: nodes.map(({ metadata }) => metadata?.name ?? ''),
    kubeconfigPath,
    stateDir,
    admin,
    provider,
    images: options.images ? options.images(architecturesOf(nodes)) : provider,
    pullSecret: options.pullSecret,
    allowDisruption: options.allowDisruption,
    tool: options.tool ?? ((tool) => provider?.tool(tool) ?? Promise.resolve(tool)),
    made: new Map(),
    deleting: new Set(),
  };
  await recover(state, { kept: false });

  const undos = new UndoGroup(`the cluster ${name}`);
  const lifetime = resourceOf(async () => {
    const failures: unknown[] = [];
    await undos.close().catch((error) => failures.push(error));
    await awaitNamespaces(state).catch((error) => failures.push(error));
    admin.close();
    await onClose?.();
    throwAll(failures);
  });
  return new Cluster({ state, client: admin, undos }, () => lifetime.close());
}

/** Waits for the namespaces that ended scopes left to be deleted in the background. A timeout names what holds each. */
export async function awaitNamespaceDeletions(cluster: Cluster, options?: WaitOptions): Promise<void> {
  await awaitNamespaces(stateOf(cluster), options);
}

/** Removes what ended runs kept on purpose. The first change that a process makes to the cluster does so too. */
export async function collectKept(cluster: Cluster): Promise<void> {
  await prepareForChanges(stateOf(cluster));
}

/** Lists the objects that this process has made or changed. The result names one that has gone since. */
export const listOwnObjects = (cluster: Cluster): ReturnType<typeof listObjectsIn> => listObjectsIn(stateOf(cluster));

/** For a cluster that has died: clean-up leaves its changes to the next run. Faults are still undone. */
export function abandonCluster(cluster: Cluster): void {
  stateOf(cluster).abandoned = true;
}

const readIfAllowed = <T>(api: ApiClient, path: string) => api.request<T>({ path }).catch(unlessStatus(403, 404));

// kube-system's UID tells clusters apart even when one replaces another at the same address.
async function stateDirOf(api: ApiClient): Promise<string> {
  const uid = (await readIfAllowed<V1Namespace>(api, '/api/v1/namespaces/kube-system'))?.metadata?.uid;
  const identity = uid ?? api.login.server;
  return cachePath('connected', createHash('sha256').update(identity).digest('hex').slice(0, 16));
}

function architecturesOf(nodes: V1Node[]): string[] {
  const linux = nodes.flatMap(({ status }) => (status?.nodeInfo?.operatingSystem === 'linux' ? status.nodeInfo : []));
  return [...new Set(linux.map(({ architecture }) => architecture))].sort();
}

function familiesOf(service: V1Service | undefined, nodes: V1Node[]): IpFamily[] {
  const ranges = [service?.spec?.clusterIP ?? [], ...nodes.map(({ spec }) => spec?.podCIDRs ?? [])].flat();
  return [...new Set(ranges.map((range): IpFamily => (range.includes(':') ? 'IPv6' : 'IPv4')))];
}
