// Builds the user's image, unless nothing that the last build read has changed. Even a build that Docker has cached sends
// the whole context and takes a step for each line, so each build leaves a note in the cache: a fingerprint of its
// files, the IDs of its base images, and the image that came of them. The note counts only while all three still hold.
import { createHash, randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import type { ImageBuild } from '../../nodes/index.js';
import { cachePath, DamagedFileError, NewerFormatError, readStoredFile, readText } from '../../os/index.js';
import { isRecordingInputs, noteInput, withLock, writeFileAtomically } from '../../os/index.js';
import { endOf, indent, progress, SetupError, terminalText } from '../../text/index.js';
import { docker, type Engine } from '../engine/docker.js';
import { basesOf, fingerprintOfContext } from './dockerfile.js';
import { contentIdOf, type ImageFacts, inspectImage, inspectImages, repositoryOf } from './store.js';

const NOTE = v.object({
  version: v.number(),
  files: v.string(),
  id: v.string(),
  bases: v.record(v.string(), v.string()),
});

type Note = v.InferOutput<typeof NOTE>;

interface BuiltImage {
  facts: ImageFacts;
  /** The fingerprint of the files, and the IDs of the local images, that it was built from. */
  files: string;
  bases: Record<string, string>;
}

function readNote(path: string): Note | undefined {
  try {
    return readStoredFile<Note>(path, { name: 'note of a build', version: 1, schema: NOTE, fix: 'remove it' });
  } catch (error) {
    // It only saves time.
    if (error instanceof DamagedFileError || error instanceof NewerFormatError) return undefined;
    throw error;
  }
}

async function stillBuilt(engine: Engine, note: Note | undefined, files: string): Promise<BuiltImage | undefined> {
  if (note?.files !== files) return undefined;
  const [facts, ...bases] = (await inspectImages(engine, [note.id, ...Object.keys(note.bases)])) ?? [];
  const ids = bases.map(({ Id }) => Id);
  return facts && isDeepStrictEqual(ids, Object.values(note.bases)) ? { facts, files, bases: note.bases } : undefined;
}

async function idsOf(engine: Engine, images: string[]): Promise<Record<string, string>> {
  const found = await Promise.all(images.map((image) => inspectImages(engine, [image])));
  return Object.fromEntries(images.flatMap((image, index) => found[index]?.map(({ Id }) => [image, Id]) ?? []));
}

async function runBuilder(engine: Engine, build: ImageBuild, flags: string[], lacking: string[]): Promise<ImageFacts> {
  const { folder, dockerfile, name, args } = build;
  // Another build may take the name at any moment, and a builder that keeps its result would leave an old image there.
  const own = `${repositoryOf(name)}:kubeproof-build-${randomUUID()}`;
  const values = Object.entries(args).flatMap(([key, value]) => ['--build-arg', `${key}=${value}`]);
  const argv = ['build', '--force-rm', ...flags, ...values, '--file', dockerfile, '--tag', name, '--tag', own, folder];
  progress(`building ${name}`);
  const { exitCode, stdout, stderr } = await docker(engine, argv, {
    check: false,
    env: { BUILDKIT_PROGRESS: 'plain' },
  });
  if (exitCode !== 0) {
    // The classic builder prints what a step said on stdout and its verdict on stderr. BuildKit prints both on stderr.
    const output = endOf(terminalText(`${stdout}${stderr}`).trim(), 4_000);
    const fix =
      lacking.length > 0 && !engine.images.hasRegistry
        ? `this engine cannot pull ${lacking.join(' or ')}; write ARG BASE and FROM \${BASE}, and give args: { BASE: process.env.KUBEPROOF_BASE_IMAGE }`
        : `correct ${dockerfile}, or what it builds`;
    throw new SetupError(`${name} could not be built:\n${indent(output)}`, fix);
  }
  const facts = await inspectImage(engine, own);
  if (!facts) throw new SetupError(`the builder did not hand ${name} to Docker`, 'run `docker buildx use default`');
  // Without its last tag the image itself would go.
  if (facts.RepoTags?.some((tag) => tag !== own)) await docker(engine, ['rmi', '--no-prune', own], { check: false });
  return facts;
}

async function buildUnlessBuilt(engine: Engine, build: ImageBuild, architecture?: string): Promise<BuiltImage> {
  const { folder, dockerfile, name, args } = build;
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new SetupError(`there is no folder ${folder} to build ${name} from`, 'give the folder of its Dockerfile');
  }
  if (!statSync(dockerfile, { throwIfNoEntry: false })?.isFile()) {
    throw new SetupError(`there is no file ${dockerfile}`, `give dockerfile, as a path from ${folder}`);
  }
  const recipe = [engine.endpoint, folder, dockerfile, name, args, architecture, process.env.DOCKER_DEFAULT_PLATFORM];
  const key = createHash('sha256').update(JSON.stringify(recipe)).digest('hex').slice(0, 32);
  const path = cachePath('builds', `${key}.json`);

  return withLock(cachePath('locks', `build-${key}`), { waitingFor: `another build of ${name}` }, async () => {
    const files = await fingerprintOfContext(folder, dockerfile);
    const built = await stillBuilt(engine, readNote(path), files);
    if (built) {
      const hasName = built.facts.RepoTags?.some((tag) => tag === name || tag === `${name}:latest`);
      if (!hasName) await docker(engine, ['tag', built.facts.Id, name]);
      return built;
    }

    const { images, isComplete } = basesOf(await readText(dockerfile), args);
    if (images.includes(engine.images.base())) await engine.images.ensureBase(engine);
    const before = await idsOf(engine, images);
    const own = architecture && (await docker(engine, ['version', '--format', '{{.Server.Arch}}'])).stdout.trim();
    const flags = architecture === own ? [] : ['--platform', `linux/${architecture}`];
    const lacking = images.filter((image) => !before[image]);
    const facts = await runBuilder(engine, build, flags, lacking);

    const bases = { ...(await idsOf(engine, lacking)), ...before };
    // BuildKit keeps what it pulls to itself, and asks the registry about such a tag at every build.
    const isKnown = isComplete && images.every((image) => bases[image] || image.includes('@'));
    if (isKnown && files === (await fingerprintOfContext(folder, dockerfile))) {
      await writeFileAtomically(path, JSON.stringify({ version: 1, files, id: facts.Id, bases } satisfies Note));
    }
    return { facts, files, bases };
  });
}

/** Resolves with the image as the engine has it. `architecture` is for nodes that may differ from the engine. */
export async function buildImage(engine: Engine, build: ImageBuild, architecture?: string): Promise<ImageFacts> {
  const { folder, dockerfile, name } = build;
  const run = (): Promise<BuiltImage> => buildUnlessBuilt(engine, build, architecture);
  if (!isRecordingInputs()) return (await run()).facts;

  // A kept setup is stale once the image is. Many a file of the context is never copied, so only a build can tell.
  let last: Partial<BuiltImage> = { files: await fingerprintOfContext(folder, dockerfile) };
  noteInput(JSON.stringify(build), () => ({
    async findChange() {
      const { files, bases = {} } = last;
      const now = await Promise.all([fingerprintOfContext(folder, dockerfile), idsOf(engine, Object.keys(bases))]);
      return isDeepStrictEqual(now, [files, bases]) ? undefined : `the source of the image ${name}`;
    },
    async isSameAnyway() {
      const [{ facts }, built] = [last, await run()];
      if (!facts || contentIdOf(built.facts) !== contentIdOf(facts)) return false;
      last = built;
      return true;
    },
  }));
  return (last = await run()).facts;
}
