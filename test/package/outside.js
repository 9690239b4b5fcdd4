// Installs the package as another repo would, in a folder outside the checkout.
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa, execaSync } from 'execa';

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
};

export const run = (cwd, file, args, options = {}) =>
  execa(file, args, { cwd, all: true, stdin: 'ignore', ...options, env: { ...env, ...options.env } });

let packed;

export function tarball() {
  packed ??= run(root, 'npm', ['pack', '--json', '--pack-destination', outside]).then(({ stdout }) =>
    join(outside, JSON.parse(stdout)[0].filename),
  );
  return packed;
}

const PROJECTS = {
  'from-tarball': { from: 'test/package/consumer' },
  'from-git': { from: 'test/package/consumer', source: `git+${pathToFileURL(root).href}` },
  app: { from: 'examples/app' },
  // As under a package manager that installs no peers.
  operator: { from: 'examples/operator', flags: ['--legacy-peer-deps'] },
  runners: { from: 'examples/runners' },
  'two-clusters': { from: 'examples/two-clusters' },
};

/** Copies a project out of the checkout, points its dependency on kubeproof at its source, and installs it. */
async function install(name) {
  const { from, source, flags = [] } = PROJECTS[name];
  const folder = join(outside, name);
  cpSync(join(root, from), folder, {
    recursive: true,
    filter: (path) => !/\/(node_modules|package-lock\.json)$/.test(path),
  });
  const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  manifest.devDependencies.kubeproof = source ?? `file:${await tarball()}`;
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  await run(folder, 'nice', ['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...flags]);
  return folder;
}

const installations = new Map();

/** The folder of a project, once it is installed. */
export function installed(name) {
  if (!installations.has(name)) installations.set(name, install(name));
  return installations.get(name);
}

// An install uses one core and the tests mostly wait, so the later projects are installed while the first is tested.
let installing;
before('start installing', () => {
  installing = (async () => {
    // A failure is reported by the test that asks for that project.
    for (const name of ['from-git', 'app', 'operator', 'two-clusters', 'runners'])
      await installed(name).catch(() => undefined);
  })();
});

after('finish installing', function () {
  this.timeout(600_000);
  return installing;
});
