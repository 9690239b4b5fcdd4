// Installs the package as another repo would, in a folder outside the checkout.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa, execaSync } from 'execa';
import { computing } from './side-by-side.js';

export const root = join(import.meta.dirname, '../..');
// The space finds paths that are not quoted, or are left in URL spelling.
const outside = mkdtempSync(join(tmpdir(), 'kubeproof outside-'));
// rm is several times as fast as rmSync.
process.on('exit', () => execaSync('rm', ['-rf', outside]));

// The projects borrow this checkout's cluster, to spare each a start of its own, and see none of its packages.
const env = {
  KUBEPROOF_PROJECT: process.env.KUBEPROOF_PROJECT ?? root,
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.startsWith(join(root, 'node_modules')))
    .join(':'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
};

export const run = (cwd, file, args, options = {}) =>
  execa(file, args, { cwd, all: true, stdin: 'ignore', ...options, env: { ...env, ...options.env } });

/** The same at a low priority, for what only computes. */
export const compute = (cwd, file, args, options) => run(cwd, 'nice', ['-n', '19', file, ...args], options);

const made = new Map();

function once(key, make) {
  if (!made.has(key)) made.set(key, make());
  return made.get(key);
}

export const tarball = () =>
  once('tarball', async () => {
    const { stdout } = await run(root, 'npm', ['pack', '--json', '--pack-destination', outside]);
    return join(outside, JSON.parse(stdout)[0].filename);
  });

/** An empty folder after `npm install --save-dev` of the tarball. Nothing else may change it. */
const bare = () =>
  once('bare', async () => {
    const folder = join(outside, 'bare');
    mkdirSync(folder);
    // Without --prefix, a package.json above the folder would get it.
    await run(folder, 'npm', ['install', '--prefix', '.', '--save-dev', await tarball()]);
    return folder;
  });

/** A copy of a project, with hard links for its packages. npm replaces what it changes in there. */
async function copyOf(project, name) {
  const folder = join(outside, name);
  cpSync(project, folder, { recursive: true, filter: (path) => path !== join(project, 'node_modules') });
  await run(outside, 'cp', ['-al', join(project, 'node_modules'), folder]);
  // But not this file, which it writes in place.
  rmSync(join(folder, 'node_modules/.package-lock.json'), { force: true });
  return folder;
}

const PROJECTS = {
  'from-tarball': { from: 'test/package/consumer' },
  'from-git': { from: 'test/package/consumer', source: `git+${pathToFileURL(root).href}`, only: ['mocha', 'chai'] },
  app: { from: 'examples/app' },
  operator: { from: 'examples/operator' },
  runners: { from: 'examples/runners' },
  'two-clusters': { from: 'examples/two-clusters' },
};

/** Copies a project out of the checkout, points its dependency on kubeproof at its source, and installs it. */
async function install(name) {
  const { from, source, only, flags = [] } = PROJECTS[name];
  // What kubeproof needs is there then, and npm has only the difference to fetch.
  const folder = await copyOf(await bare(), name);
  if (source) await run(folder, 'rm', ['-r', 'package-lock.json', 'node_modules/kubeproof']);
  cpSync(join(root, from), folder, {
    recursive: true,
    filter: (path) => !/\/(node_modules|package-lock\.json)$/.test(path),
  });
  const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const others = Object.entries(manifest.devDependencies).filter(([other]) => only?.includes(other) ?? true);
  manifest.devDependencies = { ...Object.fromEntries(others), kubeproof: source ?? `file:${await tarball()}` };
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  const npmInstall = () => compute(folder, 'npm', ['install', ...flags]);
  // From git it builds kubeproof, which takes longest of all and so must not queue.
  await (source ? npmInstall() : computing(npmInstall));
  return folder;
}

/** What `kubeproof init` makes. Each runner and each language is tried in a CommonJS package and in one of modules. */
export const NEW_PROJECTS = {
  'mocha-JavaScript': { flags: ['--runner', 'mocha'], type: 'module' },
  'mocha-TypeScript': { flags: ['--runner', 'mocha', '--typescript'] },
  'vitest-JavaScript': { flags: [] },
  // As under a package manager that installs no peers.
  'vitest-TypeScript': { flags: ['--typescript'], type: 'module', env: { npm_config_legacy_peer_deps: 'true' } },
};

async function init(name) {
  const { flags, type, env } = NEW_PROJECTS[name];
  const folder = await copyOf(await bare(), name);
  const path = join(folder, 'package.json');
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), type }));
  await computing(() => compute(folder, 'npx', ['kubeproof', 'init', ...flags], { env }));
  return folder;
}

/** The folder of a project, once it is installed. */
export const installed = (name) => once(name, () => (name in NEW_PROJECTS ? init(name) : install(name)));

/** For a test that runs side by side with others of that project. */
export const ownCopy = (name, purpose) => async () => copyOf(await installed(name), `${name}-${purpose}`);
