// Installs programs on a machine that can reach package mirrors and nothing else: Docker and root file systems come
// from Debian, and Kubernetes and the tools from conda-forge. A conda environment counts as installed only once its
// `.complete` file exists, so an interrupted installation is made again.
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  cachePath,
  holdLock,
  ProgramError,
  type ProgramOptions,
  type ProgramResult,
  runProgram,
  variable,
} from '../../os/index.js';
import { indent, messageOf, SetupError } from '../../text/index.js';
import type { ToolSource } from '../engine/docker.js';
import { once } from '../once.js';
import { findOnPath } from '../tools/path-lookup.js';
import { type ToolName, toolNames, toolVersions } from '../versions.js';

/** Runs a package manager. Under `kubeproof exec` it runs in the network that the command was started from. */
export function runInstaller(file: string, args: string[], options?: ProgramOptions): Promise<ProgramResult> {
  const outer = variable('OUTER_NETWORK');
  return outer && existsSync(outer)
    ? runProgram('nsenter', [`--net=${outer}`, '--', file, ...args], options)
    : runProgram(file, args, options);
}

export const adminPath = (): string => `${process.env.PATH}:/usr/sbin:/sbin`;

export function isDebian(): boolean {
  return existsSync('/etc/os-release') && /^ID="?debian"?$/m.test(readFileSync('/etc/os-release', 'utf8'));
}

export function isRootOnDebian(): boolean {
  return process.getuid?.() === 0 && isDebian();
}

async function install(packages: string[]): Promise<void> {
  // SYSTEMD_OFFLINE keeps Docker's package from starting a system-wide engine.
  const options = { env: { DEBIAN_FRONTEND: 'noninteractive', SYSTEMD_OFFLINE: '1', PATH: adminPath() } };
  const patience = ['-o', 'DPkg::Lock::Timeout=300', '-o', 'Acquire::Retries=3'];
  try {
    // Finishes an interrupted installation. If that fails, apt says why below.
    await runInstaller('dpkg', ['--configure', '--pending'], { ...options, check: false });
    // One source that is out of reach need not be one that is needed.
    await runInstaller('apt-get', ['update', '-qq'], { ...options, check: false });
    await runInstaller('apt-get', [...patience, 'install', '-yqq', '--no-install-recommends', ...packages], options);
  } catch (error) {
    if (!(error instanceof ProgramError)) throw error;
    throw new SetupError(messageOf(error), "check apt's sources, then run the command again", { cause: error });
  }
}

/** Installs the packages of those programs that are missing. `programs` maps a program to its package. */
export async function ensureDebianPrograms(programs: Record<string, string>): Promise<void> {
  const findMissing = (): string[] =>
    Object.entries(programs).flatMap(([program, name]) => (findOnPath(program, adminPath()) ? [] : name));
  const missing = [...new Set(findMissing())];
  if (missing.length === 0) return;
  if (!isRootOnDebian()) {
    throw new SetupError(`${missing.join(', ')} must be installed`, `as root: apt-get install ${missing.join(' ')}`);
  }
  await once({
    key: 'apt',
    title: `installing Debian's ${missing.join(', ')}`,
    isDone: () => findMissing().length === 0,
    run: () => install(missing),
  });
}

const CHANNEL = ['--override-channels', '--channel', 'conda-forge'];

export function findConda(): string {
  const client = ['micromamba', 'mamba', 'conda'].map((name) => findOnPath(name)).find(Boolean);
  if (client) return client;
  throw new SetupError(
    'with no Docker engine, or with --from-packages, Kubernetes comes from conda-forge, and none of micromamba, mamba and conda is on PATH',
    'put micromamba on PATH (it is one file), then run the command again',
  );
}

const environmentPath = (name: string): string => cachePath('packages', name);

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

const TOOLS = `tools-${Object.values(toolVersions).join('-')}`;
const toolPath = (name: ToolName): string => join(environmentPath(TOOLS), 'tools', name);

// A folder with only these three can go on PATH without hiding any other program.
async function linkTools(environment: string): Promise<void> {
  await mkdir(join(environment, 'tools'));
  for (const name of toolNames) await symlink(join('..', 'bin', name), toolPath(name));
}

export const packagedTools: ToolSource = {
  find: (name) => (hasEnvironment(TOOLS) ? toolPath(name) : undefined),
  async ensure(name) {
    const { kind, kubectl, helm } = toolVersions;
    const packages = [`kubernetes-kind=${kind}`, `kubernetes-client=${kubectl}`, `kubernetes-helm=${helm}`];
    await ensureEnvironment(TOOLS, packages, linkTools);
    return toolPath(name);
  },
  checkCanInstall: () => void findConda(),
};
