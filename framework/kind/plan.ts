import { createHash } from 'node:crypto';
import { type Engine, type NodeImage, type NodeImageOptions, parseKubernetesVersion } from '../host/index.js';
import { cachePath } from '../os/index.js';
import { SetupError } from '../text/index.js';
import { type KindConfig, locateConfig, readConfig, tuningText } from './config.js';
import { projectFolder } from './record.js';

export interface StartOptions {
  /** A kind config file, or the name of a bundled one: default, single-node, ipv4, ipv6 or three-node. */
  config?: string;
  /** Such as `1.34.3`. */
  kubernetes?: string;
  nodeImage?: string;
  /** Builds the node image from packages instead of pulling it. */
  fromPackages?: boolean;
  /** Never reuses a cluster. */
  fresh?: boolean;
}

/** What was asked for, checked before anything is installed or made. */
export interface ClusterRequest {
  configPath: string;
  config: KindConfig;
  image: NodeImageOptions;
}

export interface ClusterPlan extends ClusterRequest {
  name: string;
  engine: Engine;
  nodeImage: NodeImage;
}

const OPTION_TYPES: Record<string, string> = {
  config: 'string',
  kubernetes: 'string',
  nodeImage: 'string',
  fromPackages: 'boolean',
  fresh: 'boolean',
};

function checkOptions(options: StartOptions): void {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    const type = OPTION_TYPES[name];
    if (!type) throw new SetupError(`"${name}" is not a cluster option`, `use ${Object.keys(OPTION_TYPES).join(', ')}`);
    if (typeof value !== type || value === '') {
      throw new SetupError(`the cluster option ${name} is ${JSON.stringify(value)}`, `give a ${type}, or leave it out`);
    }
  }
  if (options.nodeImage && (options.kubernetes || options.fromPackages)) {
    throw new SetupError(
      'a node image brings its own Kubernetes',
      'give either the image, or a version and its source',
    );
  }
}

export async function readRequest(options: StartOptions): Promise<ClusterRequest> {
  checkOptions(options);
  const { nodeImage, fromPackages } = options;
  const kubernetes = options.kubernetes && parseKubernetesVersion(options.kubernetes);
  const configPath = locateConfig(options.config);
  const config = await readConfig(configPath);
  if (nodeImage || kubernetes || fromPackages) for (const node of config.nodes) delete node.image;
  return { configPath, config, image: { kubernetes, nodeImage: nodeImage ?? config.nodes[0]?.image } };
}

/** The same inputs in the same project give the same name, which is how a cluster is found again. */
export async function planCluster(request: ClusterRequest, engine: Engine, nodeImage: NodeImage): Promise<ClusterPlan> {
  const inputs = [projectFolder(), cachePath(), engine.endpoint, nodeImage.id, request.config, await tuningText()];
  const name = `kubeproof-${createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 8)}`;
  return { ...request, name, engine, nodeImage };
}
