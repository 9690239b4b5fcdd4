// How images reach a cluster that kind's loader cannot: pushed to a registry, handed to the user's hook, or there already.
// As with kind, an image travels under a tag made from its content, so pods roll exactly when it has changed. No engine
// is looked for until an image has to be built or sent, so a run with --fixture-image needs none.
import * as v from 'valibot';
import { contentIdOf, docker, type Engine, ensureFixtureImage, findEngine, inspectImage } from '../host/index.js';
import { buildImage, type ImageFacts, isAnswering, noteImage, requireEngine, withTag } from '../host/index.js';
import { contentReference, shared } from '../kind/index.js';
import type { ImageLoader } from '../nodes/index.js';
import { readText } from '../os/index.js';
import { endOf, indent, mapOf, messageOf, progress, SetupError } from '../text/index.js';
import type { ImageHook } from './config.js';

export interface ImageRoute {
  registry?: string;
  hook?: ImageHook;
  fixtureImage?: string;
}

/** What most hosted clusters have, for one that has no nodes yet or does not show them. */
const USUAL_ARCHITECTURE = 'amd64';

/** `shop/web:TAG` becomes `PREFIX/shop-web:TAG`, since some registries allow no deeper paths. */
export function referenceIn(registry: string, image: string): string {
  const path = image.replace(/^([^/]*[.:][^/]*|localhost)\//, '');
  return `${registry.replace(/\/$/, '')}/${path.replaceAll('/', '-')}`;
}

async function send(engine: Engine, args: string[]): Promise<void> {
  const { exitCode, stderr } = await docker(engine, args, { check: false });
  if (exitCode === 0) return;
  throw new SetupError(
    `docker ${args.join(' ')} failed:\n${indent(endOf(stderr.trim(), 2_000))}`,
    'check --registry, run `docker login`, and create the repository if the registry does not do so itself',
  );
}

async function callHook(hook: ImageHook, image: string): Promise<string> {
  let answer: unknown;
  try {
    answer = await hook.push(image);
  } catch (cause) {
    throw new SetupError(`images.push failed for ${image}: ${messageOf(cause)}`, 'correct that hook', { cause });
  }
  if (typeof answer !== 'string' || answer.trim() === '') return image;
  if (/^[\w][\w.:/@-]*$/.test(answer.trim())) return answer.trim();
  throw new SetupError(
    `images.push returned ${JSON.stringify(answer.slice(0, 80))} for ${image}, which is not an image's reference`,
    'return the reference that pods should use, or nothing if it is the same',
  );
}

async function deliver(
  engine: Engine,
  { registry, hook }: ImageRoute,
  image: string,
  architectures: string[],
  known?: ImageFacts,
): Promise<string> {
  const facts = known ?? (await inspectImage(engine, image));
  if (!facts) throw new SetupError(`Docker has no image "${image}"`, 'build or pull it first');
  if (!known) noteImage(engine, image, facts);
  const { Architecture: own, Id: id } = facts;
  const others = own ? architectures.filter((architecture) => architecture !== own) : [];
  if (others.length > 0 && others.length === architectures.length) {
    const problem = `${image} is built for ${own}, and the nodes are ${others.join(' and ')}`;
    throw new SetupError(problem, `build or pull it with --platform linux/${others[0]}`);
  }
  if (others.length > 0) progress(`${image} runs only on ${own} nodes; select those by the label kubernetes.io/arch`);

  const local = contentReference(image, id, contentIdOf(facts));
  const reference = registry ? referenceIn(registry, local) : local;
  return withTag(engine, id, reference, async () => {
    progress(`sending ${image} to ${registry ?? 'images.push'}`);
    if (!registry) return callHook(hook as ImageHook, reference);
    await send(engine, ['push', reference]);
    return reference;
  });
}

/** Builds the fixture for these architectures, or else the engine's, and sends it if there is a route. */
export async function publishFixture(route: ImageRoute, architectures: string[]): Promise<string> {
  const { registry, hook } = route;
  if (architectures.length > 1 && !registry) {
    const problem = `one fixture image for ${architectures.join(' and ')} can only be kept in a registry`;
    throw new SetupError(problem, 'give --registry');
  }
  const engine = await requireEngine();
  await engine.start();
  const references: string[] = [];
  for (const architecture of architectures.length > 0 ? architectures : [undefined]) {
    const image = await ensureFixtureImage(engine, architecture);
    references.push(registry || hook ? await deliver(engine, route, image, []) : image);
  }
  const [first = ''] = references;
  if (references.length === 1) return first;
  const list = `${first}-${architectures.join('-')}`;
  // Unlike `docker push`, these do not fall back to HTTP on loopback.
  const insecure = /^(localhost|127\.[\d.]+)[:/]/.test(list) ? ['--insecure'] : [];
  await send(engine, ['manifest', 'create', '--amend', ...insecure, list, ...references]);
  await send(engine, ['manifest', 'push', '--purge', ...insecure, list]);
  return list;
}

/** `own` is kind's loader, where the cluster has one. Only a registry and a fixture that the user named go before it. */
export function imageLoaderFor(route: ImageRoute, architectures: string[], own?: ImageLoader): ImageLoader | undefined {
  const { registry, hook, fixtureImage } = route;
  const pushing: ImageLoader = {
    async loadImage(image) {
      const engine = await findEngine();
      if (engine && (await isAnswering(engine))) return deliver(engine, route, image, architectures);
      // The hook may get it from another builder, such as Podman.
      if (hook && !registry) return callHook(hook, image);
      throw new SetupError(`no Docker engine answers, so ${image} cannot be pushed`, 'start one, or push it yourself');
    },
    async buildImage(build) {
      const engine = await requireEngine();
      await engine.start();
      const facts = await buildImage(engine, build, architectures.length === 1 ? architectures[0] : undefined);
      return deliver(engine, route, build.name, architectures, facts);
    },
    fixtureImage: shared(() => publishFixture(route, architectures.length > 0 ? architectures : [USUAL_ARCHITECTURE])),
  };
  const loader = registry ? pushing : (own ?? (hook && pushing));
  if (!fixtureImage) return loader;
  const refuse = (image: string): never => {
    const problem = `--fixture-image brings only the fixture, so ${image} cannot reach the cluster`;
    throw new SetupError(problem, "give --registry, or images.push in kubeproof's config file");
  };
  return {
    loadImage: (image) => loader?.loadImage(image) ?? refuse(image),
    buildImage: (build) => loader?.buildImage?.(build) ?? refuse(build.name),
    fixtureImage: () => Promise.resolve(fixtureImage),
  };
}

const logins = v.object({ auths: mapOf(v.record(v.string(), v.unknown())) });

/** The logins of a Docker config file, as a pull Secret holds them. */
export async function readPullSecret(path: string): Promise<string> {
  const fix = 'give a file like { "auths": { "REGISTRY": { "username": "…", "password": "…" } } }';
  let config: unknown;
  try {
    config = JSON.parse(await readText(path));
  } catch (error) {
    // The parser's own message quotes the file.
    const why = error instanceof SyntaxError ? 'it is not JSON' : messageOf(error);
    throw new SetupError(`the pull secret ${path} cannot be read: ${why}`, fix);
  }
  const all = v.is(logins, config) ? (config.auths as Record<string, Record<string, unknown>>) : {};
  const usable = Object.entries(all).filter(([, { auth, password }]) => auth || password);
  if (usable.length > 0) return JSON.stringify({ auths: Object.fromEntries(usable) });
  throw new SetupError(`the pull secret ${path} holds no login, and nodes cannot use a credential helper`, fix);
}
