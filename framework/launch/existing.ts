import type { KubeConfig } from '@kubernetes/client-node';
import { loadKubeConfig } from '../api/index.js';
import { type Engine, findEngine, isAnswering } from '../host/index.js';
import { type ClusterAddress, listNodes, runOnNode } from '../kind/index.js';
import { SetupError } from '../text/index.js';

export interface ConnectOptions {
  /** By default `KUBECONFIG`, then `~/.kube/config`. */
  kubeconfig?: string;
  /** Required for a cluster that is not kind's. */
  context?: string;
}

export interface ExistingCluster {
  kubeConfig: KubeConfig;
  engine?: Engine;
  /** Set if the cluster's nodes are kind's containers on that engine. */
  kind?: ClusterAddress;
}

/** A context's name proves nothing, since anyone can choose it. The cluster's certificate authority does. */
async function findKindCluster(kubeConfig: KubeConfig, engine: Engine): Promise<ClusterAddress | undefined> {
  const { name: entry = '', caData } = kubeConfig.getCurrentCluster() ?? {};
  if (!entry.startsWith('kind-') || !caData || !(await isAnswering(engine))) return undefined;
  const cluster = { engine, name: entry.slice('kind-'.length) };
  const [node] = await listNodes(cluster);
  if (!node) return undefined;
  const { stdout } = await runOnNode(engine, node.name, ['cat', '/etc/kubernetes/pki/ca.crt'], { check: false });
  return stdout.trim() === Buffer.from(caData, 'base64').toString().trim() ? cluster : undefined;
}

/** Refuses, without sending it a request, a cluster that is not kind's and was not asked for by name. */
export async function identifyCluster(options: ConnectOptions): Promise<ExistingCluster> {
  const kubeConfig = loadKubeConfig(options);
  const engine = await findEngine().catch((error: unknown) => {
    // A cluster that is named needs no Docker, so a broken Docker context does not stand in its way.
    if (options.context && error instanceof SetupError) return undefined;
    throw error;
  });
  const kind = engine && (await findKindCluster(kubeConfig, engine));
  if (kind || options.context) return { kubeConfig, engine, kind };
  const context = kubeConfig.currentContext;
  throw new SetupError(
    `the current context, "${context}" at ${kubeConfig.getCurrentCluster()?.server}, is not a kind cluster running on this machine's Docker`,
    `if tests may create and delete things there, name it: --context ${context}, or connectCluster({ context })`,
  );
}
