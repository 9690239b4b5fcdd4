import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { expect } from 'chai';
import { Helm, readManifests } from '#framework/manifests/index';
import { noteFiles, noteProgram, recordInputs } from '#framework/os/index';
import { Saves } from '#framework/project/saves';
import { currentScope } from '#framework/scope/index';
import { printedIn } from '../../support/in-folder.js';
import { useFolders } from '../../support/temporary-folder.js';

const makeFolder = useFolders();
const CONFIG_MAP = '{ apiVersion: v1, kind: ConfigMap, metadata: { name: app } }';

function write(folder, name, text = 'changed') {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), text);
}

describe('what a setup was made from', () => {
  /** Resolves with those of the files whose change, each on its own, makes stale what `use` has used. */
  async function mattering(files, use, added = []) {
    const found = [];
    for (const name of [...Object.keys(files), ...added]) {
      const folder = makeFolder(files);
      const { inputs, stop } = recordInputs();
      await Promise.resolve(use(folder)).finally(stop);
      const changes = () => [...inputs.values()].flatMap((input) => input.findChange() ?? []);
      expect(changes()).to.eql([]);
      write(folder, name);
      if (changes().some((change) => basename(change) === basename(name))) found.push(name);
    }
    return found;
  }

  it('is the manifests of a folder, and one that is added', async () => {
    const files = { 'a.yaml': CONFIG_MAP, 'README.md': '', 'deeper/b.yaml': CONFIG_MAP };
    const read = (recursive) =>
      mattering(files, (folder) => readManifests(folder, { recursive }), ['new.yml', '.#a.yaml']);
    expect(await read(false)).to.eql(['a.yaml', 'new.yml']);
    expect(await read(true)).to.eql(['a.yaml', 'deeper/b.yaml', 'new.yml']);
  });

  it('is all that a kustomization names, wherever that is', async () => {
    const files = {
      'dev/kustomization.yaml':
        'resources: [../base]\nconfigMapGenerator:\n- name: x\n  files:\n  - key=../my settings.ini\n',
      'base/kustomization.yaml': 'resources:\n- "app.yaml"',
      'base/app.yaml': CONFIG_MAP,
      'my settings.ini': '',
      'base/unused.yaml': '',
    };
    const use = (folder) => readManifests(join(folder, 'dev'), { kubectl: () => 'false' }).catch(() => {});
    expect(await mattering(files, use)).to.eql(Object.keys(files).slice(0, -1));
  });

  it("is what a kustomization's transformers and generators name, from the kustomization's folder", async () => {
    const files = {
      'kustomization.yaml': 'resources: [app.yaml]\ntransformers: [plugins/patch.yaml]',
      'app.yaml': `${CONFIG_MAP} # unused.yaml`,
      'plugins/patch.yaml': 'apiVersion: builtin\nkind: PatchTransformer\npath: patches/replicas.yaml\n',
      'patches/replicas.yaml': '',
      'unused.yaml': '',
    };
    const use = (folder) => readManifests(folder, { kubectl: () => 'false' }).catch(() => {});
    expect(await mattering(files, use)).to.eql(Object.keys(files).slice(0, -1));
  });

  it('is a chart and its values files', async () => {
    const files = { 'chart/templates/app.yaml': '', 'values.yaml': '', 'other.yaml': '' };
    const helm = new Helm({ state: { admin: { login: {} }, tool: () => 'true' } }, 'shop', 'web');
    const use = (folder) =>
      helm.runWithChart([], { chart: join(folder, 'chart'), valuesFiles: [join(folder, 'values.yaml')] });
    expect(await mattering(files, use, ['chart/.values.yaml.swp'])).to.eql(['chart/templates/app.yaml', 'values.yaml']);
  });

  it('is a log too, in a folder that was named', async () => {
    expect(await mattering({ 'sample.log': '', 'sample.log~': '' }, noteFiles)).to.eql(['sample.log']);
  });

  it('is what the links in a folder lead to, even in a circle', async () => {
    const files = { 'app/main.js': '', 'shared/rules.js': '', 'packages/x/index.js': '', 'other.js': '' };
    const links = { 'app/shared': '../shared', 'shared/back': '../app', 'app/up': '..', 'app/loop': 'loop' };
    const linked = (note, more) => (folder) => {
      for (const [name, target] of Object.entries({ ...links, ...more })) symlinkSync(target, join(folder, name));
      note(join(folder, 'app'));
    };
    const program = linked((app) => noteProgram(['make'], app), { 'app/node_modules': '../packages' });
    for (const use of [linked(noteFiles), program])
      expect(await mattering(files, use)).to.eql(['app/main.js', 'shared/rules.js']);
  });

  it('is the source of a project that is the home folder, as on some CI machines', async () => {
    const use = (folder) => printedIn(folder, () => noteProgram(['node', 'main.js']), { HOME: folder });
    expect(await mattering({ 'main.js': '', 'rules.js': '' }, use)).to.eql(['main.js', 'rules.js']);
  });

  it('is the source around a program and what its arguments name, but no test and no output', async () => {
    const used = {
      'src/deep/rules.go': '',
      'src/spec/types.go': '',
      'build/main.js': '',
      'build/chunk.js': '',
      'ignored.ini': '',
    };
    const others = {
      'test/support.js': '',
      'spec/support.js': '',
      'src/a.test.ts': '',
      'node_modules/x/index.js': '',
      'out/x': '',
      'run.log': '',
    };
    const use = (folder) => {
      write(folder, '.gitignore', 'build\nout\n*.ini');
      execFileSync('git', ['init', '--quiet', folder]);
      noteProgram(['node', 'build/main.js', '--settings=ignored.ini', 'x'.repeat(5_000)], folder);
    };
    expect(await mattering({ ...used, ...others }, use)).to.eql(Object.keys(used));
  });

  it("changes with a file's content, mode or removal, and not with its time", () => {
    const file = join(makeFolder({ a: 'one' }), 'a');
    const { inputs, stop } = recordInputs();
    noteFiles(file);
    stop();
    const isStale = (act) => (act(), [...inputs.values()][0].findChange() !== undefined);
    expect(isStale(() => utimesSync(file, 1, 1))).to.equal(false);
    expect(isStale(() => (writeFileSync(file, 'two'), utimesSync(file, 1, 1)))).to.equal(true);
    expect(isStale(() => writeFileSync(file, 'one'))).to.equal(false);
    expect(isStale(() => chmodSync(file, 0o700))).to.equal(true);
    expect(isStale(() => rmSync(file))).to.equal(true);
  });
});

describe('saves', () => {
  let folder, scope, saves;
  beforeEach(() => {
    folder = makeFolder({ 'test/a.js': '', 'node_modules/x/index.js': '', '.gitignore': 'build/' });
    scope = currentScope().child('watching');
    saves = scope.run(() => new Saves(folder, join(folder, 'reports')));
  });
  afterEach(() => scope.close());

  const next = async () => (await saves.next(30_000)).map(({ path, isEdit }) => [relative(folder, path), isEdit]);

  it('are one edit, however the editor goes about it', async () => {
    const file = join(folder, 'test/a.js');
    for (const save of [
      () => [1, 2, 3].forEach((part) => write(folder, 'test/a.js', `part ${part}`)),
      () => (write(folder, 'test/a.js.new'), renameSync(`${file}.new`, file)),
      () => (renameSync(file, `${file}~`), write(folder, 'test/.a.js.swp'), write(folder, 'test/a.js')),
    ]) {
      save();
      expect(await next()).to.eql([['test/a.js', true]]);
    }
  });

  it('are seen in a folder that is new, or was made again', async () => {
    for (const isEdit of [false, true]) {
      rmSync(join(folder, 'src'), { recursive: true, force: true });
      write(folder, 'src/deep/b.js', `${isEdit}`);
      expect(await next()).to.eql([['src/deep/b.js', isEdit]]);
      write(folder, 'src/deep/b.js', 'again');
      expect(await next()).to.eql([['src/deep/b.js', true]]);
    }
  });

  it('are not our reports, packages or what tools write', async () => {
    for (const name of [
      'reports/index.html',
      'node_modules/x/index.js',
      '.git/index',
      'coverage/x.json',
      'build/x.js',
      'test/a.js',
    ])
      write(folder, name);
    expect(await next()).to.eql([['test/a.js', true]]);
  });
});
