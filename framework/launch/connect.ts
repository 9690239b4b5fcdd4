import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { delimiter } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { kubeConfigFiles } from '../api/index.js';
import { type Cluster, openCluster } from '../cluster/index.js';
import { ensureTool } from '../host/index.js';
import { assertReachable, type ClusterAddress, kindProvider, readRecord } from '../kind/index.js';
import type { NodeProvider } from '../nodes/index.js';
import { cachePath } from '../os/index.js';
import { type ConnectOptions, identifyCluster } from './existing.js';
import { inheritedCluster } from './inherited.js';

async function providerFor(cluster: ClusterAddress, kubeConfig: KubeConfig): Promise<NodeProvider> {
  const record = await readRecord(cluster.name);
  if (record) return kindProvider(record);
  // By its certificate authority, or a later cluster of the same name would inherit this one's fault journals.
  const identity = createHash('sha256').update(kubeConfig.getCurrentCluster()?.caData ?? '');
  const stateDir = cachePath('connected', identity.digest('hex').slice(0, 16));
  await mkdir(stateDir, { recursive: true, mode: 0o700 });
  return kindProvider({ ...cluster, fromPackages: false }, stateDir);
}

/** A cluster that exists already. It is never deleted. One that is not kind's must be named by its context. */
export async function connectCluster(options: ConnectOptions = {}): Promise<Cluster> {
  const inherited = inheritedCluster();
  const isBare = options.kubeconfig === undefined && options.context === undefined;
  const source = isBare && inherited && 'context' in inherited ? inherited : options;
  const { kubeConfig, engine, kind } = await identifyCluster(source);
  assertReachable(kind?.engine);
  return openCluster({
    name: kind?.name ?? kubeConfig.currentContext,
    kubeconfigPath: kubeConfigFiles(source).join(delimiter),
    context: kubeConfig.currentContext,
    provider: kind && (await providerFor(kind, kubeConfig)),
    tool: (name) => ensureTool(name, engine),
  });
}
