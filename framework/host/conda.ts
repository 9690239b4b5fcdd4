import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cachePath, holdLock } from '../os/index.js';
import { indent, SetupError } from '../text/index.js';
import { runInstaller } from './network.js';
import { once } from './once.js';
import { findOnPath } from './path-lookup.js';

const CHANNEL = ['--override-channels', '--channel', 'conda-forge'];

export function findConda(): string {
  const client = ['micromamba', 'mamba', 'conda'].map((name) => findOnPath(name)).find(Boolean);
  if (client) return client;
  throw new SetupError(
    'with no Docker engine, or with --from-packages, Kubernetes comes from conda-forge, and none of micromamba, mamba and conda is on PATH',
    'put micromamba on PATH (it is one file), then run the command again',
  );
}

export const environmentPath = (name: string): string => cachePath('packages', name);

export const hasEnvironment = (name: string): boolean => existsSync(join(environmentPath(name), '.complete'));

/** The versions of a package on conda-forge; none if it cannot be asked. */
export async function offeredVersions(name: string): Promise<string[]> {
  const { stdout } = await runInstaller(findConda(), ['search', '--json', ...CHANNEL, name], { check: false });
  const versions = new Set(Array.from(stdout.matchAll(/"version":\s*"([\d.]+)"/g), (match) => match[1] ?? ''));
  return [...versions].sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
}

async function create(path: string, packages: string[]): Promise<void> {
  // The client's own package cache does not bear two writers.
  const lock = await holdLock(cachePath('locks', 'conda'), 'exclusive', { waitingFor: 'another conda-forge download' });
  try {
    await rm(path, { recursive: true, force: true });
    const args = ['create', '--yes', '--quiet', '--prefix', path, ...CHANNEL, ...packages];
    const { exitCode, stderr, stdout } = await runInstaller(findConda(), args, { check: false });
    if (exitCode !== 0) {
      throw new SetupError(
        `${packages.join(', ')} could not be installed:\n${indent((stderr || stdout).trim())}`,
        'check that conda-forge can be reached, then run the command again',
      );
    }
  } finally {
    await lock.close();
  }
}

/** Installs conda-forge packages into the cache. `finish` adds to them before they count as installed. */
export async function ensureEnvironment(
  name: string,
  packages: string[],
  finish?: (path: string) => Promise<void>,
): Promise<string> {
  const path = environmentPath(name);
  await once({
    key: `packages-${name}`,
    title: `installing conda-forge's ${packages.join(', ')}`,
    isDone: () => hasEnvironment(name),
    async run() {
      await create(path, packages);
      await finish?.(path);
      await writeFile(join(path, '.complete'), '');
    },
  });
  return path;
}
