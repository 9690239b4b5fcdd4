import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import * as v from 'valibot';
import { type Kubeconfig, readKubeconfig } from '../api/index.js';
import { type Cluster, openCluster } from '../cluster/index.js';
import { type Engine, findEngine, isAnswering, toolsOf } from '../host/index.js';
import { type ClusterAddress, kindProvider, listNodes, readRecord, runOnNode } from '../kind/index.js';
import type { NodeProvider } from '../nodes/index.js';
import { cachePath } from '../os/index.js';
import { checkArguments, checkSettings, optionsOf, SetupError } from '../text/index.js';
import { connectOptionFields, type ConnectOptions, type ImageHook, imageHookSchema, loadConfig } from './config.js';
import { namesExistingCluster, withoutUndefined } from './config.js';
import { imageLoaderFor, readPullSecret } from './images.js';
import { inheritedCluster } from './inherited.js';

export interface ExistingCluster {
  kubeconfig: Kubeconfig;
  engine?: Engine;
  /** Set if the cluster's nodes are kind's containers on that engine. */
  kind?: ClusterAddress;
}

/** A context's name proves nothing, since anyone can choose it. The cluster's certificate authority does. */
async function findKindCluster(kubeconfig: Kubeconfig, engine: Engine): Promise<ClusterAddress | undefined> {
  const [entry, caData] = [kubeconfig.clusterName, kubeconfig.cluster['certificate-authority-data']];
  if (!entry.startsWith('kind-') || !caData || !(await isAnswering(engine))) return undefined;
  const cluster = { engine, name: entry.slice('kind-'.length) };
  const [node] = await listNodes(cluster);
  if (!node) return undefined;
  const { stdout } = await runOnNode(engine, node.name, ['cat', '/etc/kubernetes/pki/ca.crt'], { check: false });
  return stdout.trim() === Buffer.from(caData, 'base64').toString().trim() ? cluster : undefined;
}

/** Refuses, without sending it a request, a cluster that is not kind's and was not asked for by name. */
export async function identifyCluster(options: ConnectOptions): Promise<ExistingCluster> {
  const kubeconfig = readKubeconfig({ kubeconfig: options.kubeconfig, context: options.context });
  const engine = await findEngine().catch((error: unknown) => {
    // A cluster that is named needs no Docker, so a broken Docker context does not stand in its way.
    if (options.context && error instanceof SetupError) return undefined;
    throw error;
  });
  const kind = engine && (await findKindCluster(kubeconfig, engine));
  if (kind || options.context) return { kubeconfig, engine, kind };
  const context = kubeconfig.context;
  throw new SetupError(
    `the current context, "${context}" at ${kubeconfig.cluster.server}, is not a kind cluster running on this machine's Docker`,
    `if tests may create and delete things there, name it: --context ${context}, or connectCluster({ context })`,
  );
}

async function providerFor(cluster: ClusterAddress, kubeconfig: Kubeconfig): Promise<NodeProvider> {
  const record = await readRecord(cluster.name);
  if (record) return kindProvider(record);
  // By its certificate authority, or a later cluster of the same name would inherit this one's fault journals.
  const identity = createHash('sha256').update(kubeconfig.cluster['certificate-authority-data'] ?? '');
  const stateDir = cachePath('connected', identity.digest('hex').slice(0, 16));
  await mkdir(stateDir, { recursive: true, mode: 0o700 });
  return kindProvider(cluster, stateDir);
}

/** A cluster that exists already. It is never deleted. One that is not kind's must be named by its context. */
export async function connectCluster(options: ConnectOptions & { images?: ImageHook } = {}): Promise<Cluster> {
  checkArguments('connectCluster', arguments, { options: v.unknown() });
  checkSettings('connectCluster()', options, optionsOf({ ...connectOptionFields, images: imageHookSchema }), 'options');
  const outer = inheritedCluster();
  const inherited = !namesExistingCluster(options) && outer && 'context' in outer ? outer : undefined;
  const source = { ...inherited, ...withoutUndefined(options) };
  const { registry, fixtureImage, allowDisruption, hookFolder } = source;
  const pullSecret = source.pullSecret && (await readPullSecret(source.pullSecret));
  const { kubeconfig, engine, kind } = await identifyCluster(source);
  kind?.engine.assertReachable?.();
  const provider = kind && (await providerFor(kind, kubeconfig));
  const hook = options.images ?? (hookFolder ? (await loadConfig(hookFolder)).images : undefined);
  return openCluster({
    name: kind?.name ?? kubeconfig.context,
    kubeconfigPath: kubeconfig.path,
    context: kubeconfig.context,
    provider,
    images: (architectures) => imageLoaderFor({ registry, hook, fixtureImage }, architectures, provider),
    pullSecret,
    allowDisruption,
    tool: (name) => toolsOf(engine).ensure(name),
  });
}
