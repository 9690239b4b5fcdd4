import { chmodSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { loadConfig } from '#framework/launch/index';
import { packagePath } from '#framework/os/index';
import { initProject } from '#framework/project/index';
import { ownSource, packageManagerOf } from '#framework/project/package-manager';
import { firstTest } from '#framework/project/templates';
import { filesUnder } from '../../support/artifact-folder.js';
import { printedIn } from '../../support/in-folder.js';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

const json = JSON.stringify;
const installedAs = (name, version = '99.0.0') => ({ [`node_modules/${name}/package.json`]: json({ version }) });

describe('kubeproof init', () => {
  const makeFolder = useFolders();
  const init = (folder, flags, env) => printedIn(folder, () => initProject({ install: false, ...flags }), env);
  const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

  async function after(files, flags, subfolder = '.') {
    const folder = makeFolder(files);
    const printed = await init(join(folder, subfolder), flags);
    const all = filesUnder(folder);
    return { folder, printed, all, created: Object.keys(all).filter((name) => !(name in files)) };
  }

  it('makes a package of an empty folder, and says what it did and what comes next', async () => {
    const { folder, printed, created } = await after({});
    const files = [
      'package.json',
      'kubeproof.config.js',
      'cluster-tests/vitest.config.mjs',
      'cluster-tests/web.e2e.js',
    ];
    expect(created).to.have.members([...files, '.gitignore']);
    for (const name of files) expect(printed).to.include(`created ${name}`);
    expect(printed).to.match(/Next, run:\n {2}npm install\n {2}npx kubeproof test$/);
    expect(manifestOf(folder)).to.deep.include({ type: 'module', scripts: { test: 'kubeproof test' } });
    expect(manifestOf(folder).devDependencies).to.have.keys('kubeproof', 'vitest');
    expect(await loadConfig(folder)).to.deep.include({ cluster: {} });
  });

  it("replaces npm's placeholder, and leaves a CommonJS package one", async () => {
    const manifest = { type: 'commonjs', scripts: { test: 'echo "Error: no test specified" && exit 1' } };
    const { folder, created } = await after({ 'package.json': json(manifest) }, { runner: 'mocha', typescript: true });
    expect(manifestOf(folder)).to.deep.include({ type: 'commonjs', scripts: { test: 'kubeproof test' } });
    expect(created).to.include.members(['kubeproof.config.mts', 'cluster-tests/web.e2e.mts']);
  });

  it("follows a repo's runner and language, and keeps its files, scripts and versions", async () => {
    const manifest = { scripts: { test: 'mocha' }, devDependencies: { chai: '4', mocha: '10' } };
    const own = { '.mocharc.yml': 'spec: test', 'tsconfig.json': '{ "include": ["src"] }', 'kubeproof.config.cjs': '' };
    const { folder, all, created, printed } = await after({ ...own, 'package.json': json(manifest) });
    expect(all).to.include(own);
    const ours = ['.mocharc.json', 'tsconfig.json', 'web.e2e.mts'].map((name) => `cluster-tests/${name}`);
    expect(created).to.have.members([...ours, '.gitignore']);
    expect(manifestOf(folder).scripts).to.eql({ test: 'mocha', 'test:cluster': 'kubeproof test' });
    expect(manifestOf(folder).devDependencies).to.include(manifest.devDependencies).and.include.keys('tsx');
    expect(printed).not.to.include('exclude');
  });

  it('warns of a tsconfig.json that would compile the new files', async () => {
    const { printed } = await after({ 'package.json': '{}', 'tsconfig.json': '{\n  // "include": []\n}' });
    expect(printed).to.include('exclude "cluster-tests"');
  });

  for (const flags of [{}, { runner: 'mocha', typescript: true }]) {
    it(`changes nothing the second time, also when the first test has been renamed: ${json(flags)}`, async () => {
      const { folder, created } = await after({}, flags);
      const first = join(
        folder,
        created.find((name) => name.includes('web.e2e')),
      );
      renameSync(first, first.replace('web.e2e', 'mine.test'));
      const before = filesUnder(folder);
      expect(await init(folder)).to.include('every file is there already');
      expect(filesUnder(folder)).to.eql(before);
    });
  }

  for (const [title, indent, lineEnd, ending, start = ''] of [
    ['tabs', '\t', '\n', '\n'],
    ['four spaces and no last line end', '    ', '\n', ''],
    ['CRLF after a BOM', '  ', '\r\n', '\r\n', '\uFEFF'],
  ]) {
    it(`keeps a package.json's ${title}`, async () => {
      const format = (value) => json(value, undefined, indent).replaceAll('\n', lineEnd) + ending;
      const folder = makeFolder({ 'package.json': start + format({ name: 'café' }) });
      chmodSync(join(folder, 'package.json'), 0o600);
      await init(folder);
      expect(manifestOf(folder)).to.include({ name: 'café' }).and.include.keys('scripts');
      expect(filesUnder(folder)['package.json']).to.equal(format(manifestOf(folder)));
      expect(statSync(join(folder, 'package.json')).mode & 0o777).to.equal(0o600);
    });
  }

  for (const [before, added] of [
    ['dist', '\n/node_modules/\n/artifacts/\n'],
    ['node_modules\r\n# artifacts\r\n', '/artifacts/\r\n'],
    ['\uFEFF/artifacts\n**/node_modules/\n', ''],
  ]) {
    it(`adds to the .gitignore ${json(before)} what it lacks`, async () => {
      expect((await after({ '.gitignore': before })).all['.gitignore']).to.equal(before + added);
    });
  }

  it('reads the UTF-16 that a Windows shell saves, and leaves files that npm and git can read', async () => {
    const utf16 = (text) => Buffer.from(`\uFEFF${text}`, 'utf16le');
    const { folder, all, printed } = await after({
      'package.json': utf16('{\r\n\t"name": "café"\r\n}\r\n'),
      '.gitignore': utf16('node_modules\r\ncafé\r\n'),
      'tsconfig.json': utf16('{ "include": ["src"] }'),
    });
    expect(manifestOf(folder)).to.include({ name: 'café' });
    expect(all['package.json']).to.equal(`${json(manifestOf(folder), undefined, '\t')}\n`.replaceAll('\n', '\r\n'));
    expect(all['.gitignore']).to.equal('node_modules\r\ncafé\r\n/artifacts/\r\n');
    expect(printed).not.to.include('exclude');
  });

  it('loses no letter of a file in Latin-1', async () => {
    const [manifest, ignore] = ['{\n"author": "José"\n}', 'café\n'].map((text) => Buffer.from(text, 'latin1'));
    const refused = makeFolder({ 'package.json': manifest });
    expect((await rejectionOf(init(refused))).message).to.include('package.json:2: this line is not UTF-8');
    expect(readFileSync(join(refused, 'package.json'))).to.eql(manifest);
    const { folder } = await after({ '.gitignore': ignore });
    expect(readFileSync(join(folder, '.gitignore'), 'latin1')).to.equal('café\n/node_modules/\n/artifacts/\n');
  });

  it("does not have git ignore a project's own folder named artifacts", async () => {
    const { all, printed } = await after({ 'artifacts/examples/crd.yaml': '' });
    expect(all['.gitignore']).to.equal('/node_modules/\n');
    expect(printed).to.match(/artifacts\/ has files of yours.*--artifacts/);
    expect((await after({ 'artifacts/results.json': '' })).all['.gitignore']).to.include('/artifacts/');
  });

  it('does not turn the scripts of a repository with no package.json into ES modules', async () => {
    for (const script of ['hack/release.js', '.eslintrc.js']) {
      const { folder, created } = await after({ '.git/HEAD': '', [script]: 'module.exports = {}' });
      expect(manifestOf(folder)).not.to.have.property('type');
      expect(created).to.include.members(['kubeproof.config.mjs', 'cluster-tests/web.e2e.mjs']);
    }
    expect((await after({ '.git/HEAD': '', 'README.md': '' })).created).to.include('kubeproof.config.js');
  });

  it("sets up one package of a monorepo, from a folder of it, with the root's runner and manager", async () => {
    const root = {
      'package.json': json({ devDependencies: { kubeproof: '*', mocha: '*', chai: '*' } }),
      'pnpm-workspace.yaml': '',
      '.gitignore': 'node_modules\n',
      ...Object.assign({}, ...['kubeproof', 'mocha', 'chai'].map((name) => installedAs(name))),
    };
    const { all, created, printed } = await after(
      { ...root, 'api/package.json': '{}', 'api/src/a.js': '' },
      {},
      'api/src',
    );
    expect(all).to.include({ ...root, 'api/.gitignore': '/artifacts/\n' });
    expect(created).to.include('api/cluster-tests/.mocharc.json');
    expect(JSON.parse(all['api/package.json'])).to.eql({ scripts: { test: 'kubeproof test' } });
    expect(printed).to.match(/Next, in \S+api, run:\n {2}pnpm kubeproof test$/);
  });

  it('does not take a package.json outside the repository for its own', async () => {
    const { all } = await after({ 'package.json': '{}', 'go/.git/HEAD': '', 'go/main.go': '' }, {}, 'go');
    expect(all).to.include({ 'package.json': '{}' }).and.include.keys('go/package.json');
  });

  for (const [files, message, flags] of [
    [{ 'package.json': '{ "name": ' }, /package\.json cannot be read/],
    [{ 'package.json': '[]' }, /package\.json.*an object/],
    [{ 'package.json': '{ "scripts": "x" }' }, /scripts.*an object/],
    [{ 'cluster-tests': '' }, /is not a folder/],
    [{ 'cluster-tests/vitest.config.ts': '' }, /vitest\.config\.ts is there already/, { runner: 'mocha' }],
    [{ 'package.json': json({ dependencies: { vitest: '2' } }), ...installedAs('vitest', '2.1.9') }, /needs 3\.2\.0/],
  ]) {
    it(`changes nothing when it refuses with ${message}`, async () => {
      const folder = makeFolder(files);
      expect((await rejectionOf(init(folder, flags))).message)
        .to.match(message)
        .and.include('fix: ');
      expect(filesUnder(folder)).to.eql(files);
    });
  }

  it('keeps its files when the install fails, and installs when it is run again', async () => {
    const bin = makeFolder({ yarn: '#!/bin/sh\necho "$@" >> calls; exit $STATUS' });
    chmodSync(join(bin, 'yarn'), 0o755);
    const folder = makeFolder({ 'package.json': '{}', 'yarn.lock': '' });
    const { message } = await rejectionOf(init(folder, { install: true }, { PATH: bin, STATUS: '7' }));
    expect(message).to.match(/`yarn install` exited 7\n.*only `yarn install` is left/);
    const written = filesUnder(folder);
    expect(written).to.include.keys('cluster-tests/web.e2e.mjs');

    expect(await init(folder, { install: true }, { PATH: bin, STATUS: '0' })).to.match(
      /run:\n {2}yarn kubeproof test$/,
    );
    expect(filesUnder(folder)).to.eql({ ...written, calls: 'install\ninstall\n' });
  });

  it("takes the package manager that package.json names over a lock file's", () => {
    const folder = makeFolder({ 'package.json': json({ packageManager: 'yarn@4.1.0' }), 'package-lock.json': '' });
    expect(packageManagerOf(folder).name).to.equal('yarn');
  });

  it('depends on kubeproof by where npx got it, and never by its name alone', () => {
    const sourceOf = (kubeproof) => {
      const folder = makeFolder({ 'npx/package.json': json({ dependencies: { kubeproof } }), 'project/a': '' });
      return ownSource(join(folder, 'project'), join(folder, 'npx/node_modules/kubeproof'));
    };
    expect(sourceOf('file:../k.tgz')).to.equal('file:../k.tgz');
    expect(sourceOf('file:k.tgz')).to.equal('file:../npx/k.tgz');
    expect(sourceOf('git+https://example.com/k.git')).to.equal('git+https://example.com/k.git');
    expect(sourceOf(undefined)).to.equal('file:../npx/node_modules/kubeproof');
  });

  it('writes the tests that the guide shows', () => {
    const guide = readFileSync(packagePath('docs/getting-started.md'), 'utf8');
    for (const runner of ['mocha', 'vitest']) expect(guide).to.include(firstTest({ runner })[1]);
  });
});
