import { cp, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packagePath } from '../../os/index.js';
import { messageOf, SetupError } from '../../text/index.js';
import { type Engine, pointTestcontainersAt } from '../engine/docker.js';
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
      const problem = `testcontainers could not build the fixture image: ${messageOf(cause)}`;
      throw new SetupError(problem, "run again with DEBUG='testcontainers*' to see Docker's output", { cause });
    } finally {
      await rm(context, { recursive: true, force: true });
    }
  });
  return image;
}
