import { cp, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packagePath } from '../os/index.js';
import { messageOf, SetupError } from '../text/index.js';
import { type Engine, pointTestcontainersAt } from './engine.js';
import { contentTag, ensureImage, pullImage } from './images.js';
import { buildBaseImage, packagedBaseImage } from './package-images.js';

const OFFICIAL_BASE = 'node:22-bookworm-slim';

/** An image with Node.js that this engine can get. */
export function baseImageName(engine: Engine, fromPackages: boolean): string {
  return engine.isPrivate || fromPackages ? packagedBaseImage() : OFFICIAL_BASE;
}

/** Builds the fixture image unless the engine has one of the same programs. */
export async function ensureFixtureImage(engine: Engine, fromPackages: boolean): Promise<string> {
  const programs = packagePath('dist/fixture');
  const dockerfile = packagePath('images/fixture/Dockerfile');
  const base = baseImageName(engine, fromPackages);
  const image = `kubeproof/fixture:${contentTag([programs], base + (await readFile(dockerfile, 'utf8')))}`;
  await ensureImage(engine, image, 'building the fixture image', async () => {
    if (base === OFFICIAL_BASE) await pullImage(engine, base, 'with no registry, use --from-packages');
    else await buildBaseImage(engine);
    const context = await mkdtemp(join(tmpdir(), 'kubeproof-fixture-'));
    try {
      await cp(programs, context, { recursive: true });
      await cp(dockerfile, join(context, 'Dockerfile'));
      pointTestcontainersAt(engine, fromPackages);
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
