import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { cachePath, holdLock, noteInput, withLock } from '../../os/index.js';
import { indent, SetupError } from '../../text/index.js';
import { docker, type Engine } from '../engine/docker.js';
import { once } from '../once.js';

export interface ImageFacts {
  Id: string;
  RepoTags: string[] | null;
  Architecture?: string;
  RootFS?: { Layers?: string[] };
  Config: { Labels?: Record<string, string> | null };
}

export async function inspectImage(engine: Engine, image: string): Promise<ImageFacts | undefined> {
  const { stdout, stderr, exitCode } = await docker(engine, ['image', 'inspect', '--', image], { check: false });
  if (exitCode === 0) return (JSON.parse(stdout) as ImageFacts[])[0];
  if (/no such image|image not known/i.test(stderr)) return undefined;
  throw new SetupError(`Docker cannot look up the image "${image}":\n${indent(stderr.trim())}`, 'check its name');
}

/** In their order, with one command. Undefined unless the engine has them all. */
export async function inspectImages(engine: Engine, images: string[]): Promise<ImageFacts[] | undefined> {
  const { stdout, exitCode } = await docker(engine, ['image', 'inspect', '--', ...images], { check: false });
  return exitCode === 0 ? (JSON.parse(stdout) as ImageFacts[]) : undefined;
}

export const repositoryOf = (image: string): string => image.replace(/@.*/, '').replace(/:[^/]*$/, '');

/** Gives the image this tag for as long as `work` takes. Left in Docker, it would keep an old build from being pruned. */
export async function withTag<T>(engine: Engine, id: string, tag: string, work: () => Promise<T>): Promise<T> {
  // Tags belong to the engine, so whoever sends the same image to another cluster would take this one away.
  // Earlier releases hold the first lock alone for that. A tag ends in a hash, so all tags share 256 of the second.
  const options = { waitingFor: `${tag} to be sent elsewhere` };
  const anyTag = await holdLock(cachePath('locks', 'load'), 'shared', options);
  try {
    return await withLock(cachePath('locks', `tag-${tag.slice(-2)}`), options, async () => {
      const tags = (await inspectImage(engine, id))?.RepoTags ?? [];
      try {
        await docker(engine, ['tag', id, tag]);
        return await work();
      } finally {
        // Removing the last tag would remove the image.
        const isTemporary = tags.length > 0 && !tags.includes(tag);
        await Promise.allSettled([isTemporary && docker(engine, ['rmi', '--no-prune', tag], { check: false })]);
      }
    });
  } finally {
    await anyTag.close();
  }
}

/** With Docker's containerd store, an unchanged rebuild has a new ID, but the same layers and settings. */
export function contentIdOf({ Id, Architecture, RootFS, Config }: ImageFacts): string {
  const content = JSON.stringify([Architecture, RootFS?.Layers, { ...Config, Image: undefined }]);
  return RootFS ? createHash('sha256').update(content).digest('hex') : Id;
}

/** For a kept setup, which is stale once that name stands for other content. */
export function noteImage(engine: Engine, image: string, facts: ImageFacts): void {
  noteInput(`the image ${image}`, () => ({
    async findChange() {
      const [now] = (await inspectImages(engine, [image])) ?? [];
      return now && contentIdOf(now) === contentIdOf(facts) ? undefined : `the image ${image}`;
    },
  }));
}

/** Makes an image unless the engine has it. */
export async function ensureImage(
  engine: Engine,
  image: string,
  title: string,
  make: () => Promise<unknown>,
): Promise<ImageFacts> {
  let facts: ImageFacts | undefined;
  const isDone = async (): Promise<boolean> => (facts = await inspectImage(engine, image)) !== undefined;
  await once({ key: `image-${image}`.slice(0, 100), title, isDone, run: make });
  facts ??= await inspectImage(engine, image);
  if (facts) return facts;
  throw new SetupError(`${image} was removed while it was being set up`, 'run the command again');
}

export function pullImage(engine: Engine, image: string, fix: string): Promise<ImageFacts> {
  return ensureImage(engine, image, `fetching ${image}`, () => engine.pull(image, fix));
}

/** A tag that changes with the names and contents of the files in these folders, and with `salt`. */
export function contentTag(folders: string[], salt = ''): string {
  const hash = createHash('sha256').update(salt);
  for (const folder of folders) {
    for (const name of readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort()) {
      const path = join(folder, name);
      if (statSync(path).isFile()) hash.update(`${name}\0`).update(readFileSync(path));
    }
  }
  return hash.digest('hex').slice(0, 12);
}
