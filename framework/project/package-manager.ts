import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { packagePath } from '../os/index.js';
import { foldersInRepo, readPackage } from './package.js';

export interface PackageManager {
  name: string;
  lockFiles: string[];
  /** Installs what package.json names and updates the lock file, also in CI. */
  install: string[];
  /** What comes before the name of a package's program. */
  exec: string;
}

const NPM = { name: 'npm', lockFiles: ['package-lock.json', 'npm-shrinkwrap.json'], install: ['install'], exec: 'npx' };
const MANAGERS: PackageManager[] = [
  {
    name: 'pnpm',
    lockFiles: ['pnpm-lock.yaml', 'pnpm-workspace.yaml'],
    install: ['install', '--no-frozen-lockfile'],
    exec: 'pnpm',
  },
  { name: 'yarn', lockFiles: ['yarn.lock', '.yarnrc.yml'], install: ['install'], exec: 'yarn' },
  { name: 'bun', lockFiles: ['bun.lock', 'bun.lockb'], install: ['install'], exec: 'bunx' },
  NPM,
];

export const INSTALL_ENV = { NODE_ENV: 'development', YARN_ENABLE_IMMUTABLE_INSTALLS: 'false' };

/** The one that the package or its monorepo names or has a lock file of; else the one that started this command. */
export function packageManagerOf(folder: string): PackageManager {
  const named = (text = '') => MANAGERS.find(({ name }) => name === text.split(/[@/]/)[0]);
  for (const above of foldersInRepo(folder)) {
    const found =
      named(readPackage(above).packageManager) ??
      MANAGERS.find(({ lockFiles }) => lockFiles.some((name) => existsSync(join(above, name))));
    if (found) return found;
  }
  return named(process.env.npm_config_user_agent) ?? NPM;
}

/** Where this copy of kubeproof came from, as a dependency of `folder`. No registry has it, so a name will not do. */
export function ownSource(folder: string, home = resolve(packagePath())): string {
  // As npx leaves it, in a package of its own.
  const holder = dirname(dirname(home));
  const { dependencies, devDependencies } = basename(dirname(home)) === 'node_modules' ? readPackage(holder) : {};
  const source = { ...dependencies, ...devDependencies }.kubeproof;
  if (source && !source.startsWith('file:')) return source;
  return `file:${relative(realpathSync(folder), source ? resolve(holder, source.slice('file:'.length)) : home)}`;
}
