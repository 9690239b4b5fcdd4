import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { packagePath } from '#framework/os/index';
import { runScope } from '#framework/scope/index';

let installing;

async function install() {
  const folder = await mkdtemp(join(tmpdir(), 'kubeproof-bench-'));
  runScope().defer('remove the copy of the example', () => rm(folder, { recursive: true }));
  await cp(packagePath('examples/operator'), folder, {
    recursive: true,
    filter: (path) => !/\/(node_modules|package-lock\.json)$/.test(path),
  });
  const { stdout } = await execa('npm', ['pack', '--json', '--pack-destination', folder], { cwd: packagePath() });
  const inFolder = execa({ cwd: folder });
  await inFolder('npm', ['pkg', 'set', `devDependencies.kubeproof=file:${JSON.parse(stdout)[0].filename}`]);
  await inFolder('npm', ['install', '--prefer-offline', '--no-audit']);
  await inFolder('git', ['init', '--quiet']);
  return folder;
}

/** The folder of a copy of examples/operator, with kubeproof installed from its tarball. */
export const operatorExample = () => (installing ??= install());
