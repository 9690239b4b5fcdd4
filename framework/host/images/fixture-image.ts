import { cp, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packagePath } from '../../os/index.js';
import { endOf, indent, messageOf, progress, SetupError } from '../../text/index.js';
import { docker, type Engine, pointTestcontainersAt } from '../engine/docker.js';
import { contentTag, ensureImage } from './store.js';

/** Builds the fixture image unless the engine has one of the same programs. */
export async function ensureFixtureImage(engine: Engine): Promise<string> {
  const programs = packagePath('dist/fixture');
  const dockerfile = packagePath('images/fixture/Dockerfile');
  const base = engine.images.base();
  const image = `kubeproof/fixture:${contentTag([programs], base + (await readFile(dockerfile, 'utf8')))}`;
  await ensureImage(engine, image, 'building the fixture image', async () => {
    await engine.images.ensureBase(engine);
    const context = await mkdtemp(join(tmpdir(), 'kubeproof-fixture-'));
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
