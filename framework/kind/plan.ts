import { createHash } from 'node:crypto';
import { type Engine, type NodeImage, type NodeImageOptions, parseKubernetesVersion } from '../host/index.js';
import { cachePath } from '../os/index.js';
import { is, type Schema, SetupError } from '../text/index.js';
import { type KindConfig, locateConfig, readConfig, tuningText } from './config.js';
import { projectFolder } from './record.js';

/** Describes the kind cluster to start. */
export interface StartOptions {
  /** A kind config file, or the name of a bundled one: default, single-node, ipv4, ipv6 or three-node. */
  config?: string;
  /** The Kubernetes version, such as `1.34.3`, or `1.34` for its pinned patch release. */
  kubernetes?: string;
  /** A kind node image, instead of `kubernetes`. */
  nodeImage?: string;
  /** Builds the node image from packages instead of pulling it. */
  fromPackages?: boolean;
  /** Never reuses a cluster. */
  fresh?: boolean;
  /** Does not wait for a pod to run, for a config whose pods cannot until `setup` has installed something. */
  skipStartupCheck?: boolean;
}

/** What was asked for, checked before anything is installed or made. */
export interface ClusterRequest {
  configPath: string;
  config: KindConfig;
  image: NodeImageOptions;
  skipStartupCheck?: boolean;
}

export interface ClusterPlan extends ClusterRequest {
  name: string;
  engine: Engine;
  nodeImage: NodeImage;
}

export const startOptionFields = {
  config: is.name,
  kubernetes: is.name,
  nodeImage: is.name,
  fromPackages: is.flag,
  fresh: is.flag,
  skipStartupCheck: is.flag,
} satisfies Record<keyof StartOptions, Schema>;

export async function readRequest(options: StartOptions): Promise<ClusterRequest> {
  const { nodeImage, fromPackages, skipStartupCheck } = options;
  if (nodeImage && (options.kubernetes || fromPackages)) {
    throw new SetupError(
      'a node image brings its own Kubernetes',
      'give either the image, or a version and its source',
    );
  }
  const kubernetes = options.kubernetes && parseKubernetesVersion(options.kubernetes);
  const configPath = locateConfig(options.config);
  const config = await readConfig(configPath);
  if (nodeImage || kubernetes || fromPackages) for (const node of config.nodes) delete node.image;
  return {
    configPath,
    config,
    skipStartupCheck,
    image: { kubernetes, nodeImage: nodeImage ?? config.nodes[0]?.image },
  };
}

/** The same inputs in the same project give the same name, which is how a cluster is found again. */
export async function planCluster(request: ClusterRequest, engine: Engine, nodeImage: NodeImage): Promise<ClusterPlan> {
  const inputs = [projectFolder(), cachePath(), engine.endpoint, nodeImage.id, request.config, await tuningText()];
  // A cluster that was never checked must not be handed to a run that wants the check.
  if (request.skipStartupCheck) inputs.push('unchecked');
  const name = `kubeproof-${createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 8)}`;
  return { ...request, name, engine, nodeImage };
}
