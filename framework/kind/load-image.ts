import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import {
  contentIdOf,
  docker,
  type Engine,
  type ImageFacts,
  inspectImage,
  noteImage,
  repositoryOf,
  withTag,
} from '../host/index.js';
import { cachePath, holdLock, makeTempFolder } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import { progress, SetupError } from '../text/index.js';
import { type ClusterAddress, containerdSetting, listNodes, runOnNode } from './nodes.js';

const IMAGES = ['ctr', '--namespace=k8s.io', 'images'];

/** The name as containerd stores it: with a registry, and with a tag. */
export function qualify(image: string): string {
  const [first = '', ...rest] = image.split('/');
  const hasRegistry = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const [registry, path] = hasRegistry ? [first, rest.join('/')] : ['docker.io', image];
  const repository = registry === 'docker.io' && !path.includes('/') ? `library/${path}` : path;
  return `${registry}/${repository}${/[:@]/.test(path) ? '' : ':latest'}`;
}

/** `shop/web:dev` becomes `shop/web:kubeproof-<hash of its content>`. */
export function contentReference(image: string, id: string, content = id): string {
  const hex = id.replace('sha256:', '');
  const isId = hex.startsWith(image.replace('sha256:', ''));
  const repository = isId ? 'kubeproof/unnamed' : repositoryOf(image);
  return `${repository}:kubeproof-${content.replace('sha256:', '').slice(0, 12)}`;
}

async function digestsOn(engine: Engine, node: string, names: string[]): Promise<Map<string, string | undefined>> {
  const { stdout } = await runOnNode(engine, node, [...IMAGES, 'list', ...names.map((name) => `name=="${name}"`)]);
  const rows = stdout.split('\n').map((row) => row.split(/\s+/));
  return new Map(rows.map(([name = '', , digest]) => [name, digest]));
}

async function importInto(engine: Engine, node: string, archive: string): Promise<void> {
  const snapshotter = await containerdSetting(engine, node, /snapshotter/);
  const argv = [...IMAGES, 'import', `--snapshotter=${snapshotter}`, '-'];
  const { execa } = await import('execa');
  // Not runProgram, which would hold the whole archive in memory.
  const options = { inputFile: archive, env: engine.env, cancelSignal: currentScope().signal };
  await execa('docker', ['exec', '--privileged', '--interactive', '--', node, ...argv], options);
}

async function transfer(engine: Engine, image: ImageFacts, reference: string, nodes: string[]): Promise<void> {
  const tags = image.RepoTags ?? [];
  const folder = makeTempFolder();
  try {
    const archive = join(folder, 'image.tar');
    await withTag(engine, image.Id, reference, () => docker(engine, ['save', '--output', archive, reference]));
    await Promise.all(nodes.map((node) => importInto(engine, node, archive)));
  } catch (cause) {
    const own = (await docker(engine, ['version', '--format', '{{.Server.Arch}}'], { check: false })).stdout.trim();
    if (!own || !image.Architecture || own === image.Architecture) throw cause;
    const problem = `${tags[0] ?? reference} is built for ${image.Architecture}, and cannot be loaded into ${own} nodes`;
    throw new SetupError(problem, `build or pull it with --platform linux/${own}`, { cause });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Puts a local image on every node that lacks it, under its own tag and under one made from its content. */
export async function loadImage(
  cluster: ClusterAddress,
  image: string,
  known: { facts?: ImageFacts; nodes?: { name: string }[] } = {},
): Promise<string> {
  const { engine } = cluster;
  const [facts, containers] = await Promise.all([
    known.facts ?? inspectImage(engine, image),
    known.nodes ?? listNodes(cluster),
  ]);
  if (!facts) throw new SetupError(`Docker has no image "${image}"`, 'build or pull it first');
  if (!known.facts) noteImage(engine, image, facts);
  const nodes = containers.map(({ name }) => name);
  if (nodes.length === 0) throw new SetupError(`${cluster.name} has no nodes`, 'start it again with `kubeproof up`');
  const reference = contentReference(image, facts.Id, contentIdOf(facts));
  const [stored, ownTag] = [qualify(reference), qualify(image)];

  const lock = await holdLock(cachePath('locks', `load-${cluster.name}`), 'exclusive', {
    waitingFor: `another image to be loaded into ${cluster.name}`,
  });
  try {
    const present = await Promise.all(nodes.map((node) => digestsOn(engine, node, [stored, ownTag])));
    const lacking = nodes.filter((_, index) => !present[index]?.has(stored));
    if (lacking.length > 0) {
      progress(`loading ${image} into ${cluster.name}`);
      await transfer(engine, facts, reference, lacking);
    }
    const isTag = known.facts !== undefined || facts.RepoTags?.some((tag) => qualify(tag) === ownTag);
    if (ownTag === stored || !isTag) return reference;
    const stale = nodes.filter(
      (node, index) => lacking.includes(node) || present[index]?.get(ownTag) !== present[index]?.get(stored),
    );
    await Promise.all(stale.map((node) => runOnNode(engine, node, [...IMAGES, 'tag', '--force', stored, ownTag])));
    return reference;
  } finally {
    await lock.close();
  }
}
