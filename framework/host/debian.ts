import { existsSync, readFileSync } from 'node:fs';
import { ProgramError } from '../os/index.js';
import { messageOf, SetupError } from '../text/index.js';
import { runInstaller } from './network.js';
import { once } from './once.js';
import { findOnPath } from './path-lookup.js';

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
