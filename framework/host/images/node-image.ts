import { ProgramError } from '../../os/index.js';
import { SetupError } from '../../text/index.js';
import { docker, type Engine, type ImageSource, type NodeImage } from '../engine/docker.js';
import { defaultKubernetes, nodeImageDigests } from '../versions.js';
import { type ImageFacts, inspectImage, pullImage } from './store.js';

export interface NodeImageOptions {
  kubernetes?: string;
  nodeImage?: string;
}

/** On a node image that needs a kubeadm patch. */
export const PATCH_LABEL = 'kubeproof.test/kubeadm-patch';

const OFFICIAL_BASE = 'node:22-bookworm-slim';

export function nodeImageOf(reference: string, facts: ImageFacts): NodeImage {
  return { reference, id: facts.Id, kubeadmPatch: facts.Config.Labels?.[PATCH_LABEL] };
}

const taggedImage = (version: string): string => `kindest/node:v${version}`;
const pinnedImage = (version: string): string =>
  [taggedImage(version), nodeImageDigests[version] ?? []].flat().join('@');

async function findOfficial(engine: Engine, version: string): Promise<NodeImage | undefined> {
  // An image that came by `docker load` has its tag but has lost its digest.
  for (const reference of new Set([pinnedImage(version), taggedImage(version)])) {
    const facts = await inspectImage(engine, reference);
    if (facts) return nodeImageOf(reference, facts);
  }
  return undefined;
}

/** Only a doubt, since it is the client that asks, and the engine may have a mirror or a proxy of its own. */
export async function doubtPulling(engine: Engine, image: string): Promise<string | undefined> {
  try {
    await docker(engine, ['manifest', 'inspect', '--', image], { timeout: 20_000 });
    return undefined;
  } catch (error) {
    if (!(error instanceof ProgramError)) throw error;
    return `${image} is not here, and its registry did not confirm it: ${error.result.stderr.trim() || 'no answer'}`;
  }
}

async function ensureOfficial(engine: Engine, version: string): Promise<NodeImage> {
  const [found, pinned] = [await findOfficial(engine, version), pinnedImage(version)];
  if (found) return found;
  const fix = `choose a version that kind has released, such as ${defaultKubernetes}; with no registry, use --from-packages`;
  return nodeImageOf(pinned, await pullImage(engine, pinned, fix));
}

export const officialImages: ImageSource = {
  ensureNode: ensureOfficial,
  examineNode: async (engine, version) =>
    (await findOfficial(engine, version)) ? undefined : doubtPulling(engine, pinnedImage(version)),
  base: () => OFFICIAL_BASE,
  ensureBase: (engine) => pullImage(engine, OFFICIAL_BASE, 'with no registry, use --from-packages'),
  hasRegistry: true,
};

export async function ensureNodeImage(engine: Engine, options: NodeImageOptions): Promise<NodeImage> {
  const { nodeImage, kubernetes = defaultKubernetes } = options;
  if (nodeImage)
    return nodeImageOf(nodeImage, await pullImage(engine, nodeImage, 'check the name, or build or load it'));
  return { ...(await engine.images.ensureNode(engine, kubernetes)), version: kubernetes };
}

/** Reads the Kubernetes version from the image, as kind does. */
export async function kubernetesVersionOf(engine: Engine, reference: string): Promise<string> {
  const args = ['run', '--rm', '--network', 'none', '--entrypoint', 'cat', '--', reference, '/kind/version'];
  const version = /^v(\d+\.\d+\.\d+)/.exec((await docker(engine, args, { check: false })).stdout)?.[1];
  if (version) return version;
  throw new SetupError(`${reference} is not a kind node image: it has no /kind/version`, 'name a kindest/node image');
}
