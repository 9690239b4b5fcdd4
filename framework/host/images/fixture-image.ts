import { cp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { makeTempFolder, packagePath } from '../../os/index.js';
import { endOf, indent, messageOf, progress, SetupError } from '../../text/index.js';
import { docker, type Engine, pointTestcontainersAt } from '../engine/docker.js';
import { contentTag, ensureImage } from './store.js';

/** The Dockerfile runs nothing, so this needs no emulator, only a base image of that architecture. */
async function buildForeign(engine: Engine, image: string, architecture: string): Promise<string> {
  const refuse = (why: string): never => {
    const fix = `on a machine that can, run \`kubeproof fixture --arch ${architecture} --registry PREFIX\`, and give --fixture-image`;
    throw new SetupError(`the fixture image could not be built for ${architecture}:\n${indent(why)}`, fix);
  };
  const { Architecture: built } = await ensureImage(
    engine,
    image,
    `building the fixture image for ${architecture}`,
    async () => {
      const args = ['build', '--platform', `linux/${architecture}`, '--build-arg', `BASE=${engine.images.base()}`];
      const source = ['--file', packagePath('images/fixture/Dockerfile'), packagePath('dist/fixture')];
      // With an attestation the image is a list, which cannot go into the list for a cluster of mixed nodes.
      const options = { check: false, env: { BUILDX_NO_DEFAULT_ATTESTATIONS: '1' } };
      const { exitCode, stderr } = await docker(engine, [...args, '--tag', image, ...source], options);
      if (exitCode !== 0) refuse(endOf(stderr.trim(), 2_000));
    },
  );
  return built === architecture ? image : refuse(`Docker built ${image} for ${built}`);
}

/** Builds the fixture image unless the engine has one of the same programs. It is for the engine's own architecture by default. */
export async function ensureFixtureImage(engine: Engine, architecture?: string): Promise<string> {
  const programs = packagePath('dist/fixture');
  const dockerfile = packagePath('images/fixture/Dockerfile');
  const base = engine.images.base();
  const image = `kubeproof/fixture:${contentTag([programs], base + (await readFile(dockerfile, 'utf8')))}`;
  const own = architecture && (await docker(engine, ['version', '--format', '{{.Server.Arch}}'])).stdout.trim();
  if (architecture && architecture !== own) return buildForeign(engine, `${image}-${architecture}`, architecture);
  await ensureImage(engine, image, 'building the fixture image', async () => {
    await engine.images.ensureBase(engine);
    const context = makeTempFolder();
    try {
      await cp(programs, context, { recursive: true });
      await cp(dockerfile, join(context, 'Dockerfile'));
      pointTestcontainersAt(engine);
      const { GenericContainer } = await import('testcontainers');
      // By default Ryuk would remove the image when this process ends.
      await GenericContainer.fromDockerfile(context)
        .withBuildArgs({ BASE: base })
        .build(image, { deleteOnExit: false });
    } catch (cause) {
      // testcontainers drops the builder's output, and fails without Ryuk although a build needs none.
      progress(`testcontainers could not build it (${messageOf(cause)}), so docker does`);
      const args = ['build', '--build-arg', `BASE=${base}`, '--tag', image, context];
      const { exitCode, stderr } = await docker(engine, args, { check: false });
      const problem = `the fixture image could not be built:\n${indent(endOf(stderr.trim(), 2_000))}`;
      if (exitCode !== 0) throw new SetupError(problem, 'run `kubeproof doctor`', { cause });
    } finally {
      await rm(context, { recursive: true, force: true });
    }
  });
  return image;
}
