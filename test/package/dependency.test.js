import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { installed, root, run, tarball } from './outside.js';
import { snippets } from './snippets.js';

const ONE_CASE = 'lists a Pending pod that has an IP';

function fingerprint(folder) {
  const modules = join(folder, 'node_modules');
  return readdirSync(modules, { recursive: true }).map((file) => `${file} ${statSync(join(modules, file)).mtimeMs}`);
}

const passedTitles = (folder) =>
  JSON.parse(readFileSync(join(folder, 'artifacts/results.json'), 'utf8'))
    .tests.filter(({ status }) => status === 'passed')
    .map(({ fullTitle }) => fullTitle);

function itRunsTheBundledSuites(project) {
  it('runs a bundled suite from any working directory, and writes nothing into node_modules', async () => {
    const before = fingerprint(project());
    const cwd = join(project(), 'others');
    await run(cwd, 'npx', ['kubeproof', 'run', '--grep', ONE_CASE]);
    expect(passedTitles(cwd)).to.have.length(1);
    expect(fingerprint(project())).to.eql(before);
  });
}

describe('the tarball', function () {
  this.timeout(600_000);
  let folder;
  before(async () => (folder = await installed('from-tarball')));
  const exec = (...command) => run(folder, 'npx', ['kubeproof', 'exec', '--', ...command]);

  it('passes publint and are-the-types-wrong', async () => {
    const bin = (name) => join(root, 'node_modules/.bin', name);
    await run(root, bin('publint'), ['run', await tarball(), '--strict']);
    // CommonJS gets the ES modules through require(), which every supported Node has and this profile predates.
    await run(root, bin('attw'), [await tarball(), '--profile', 'node16', '--ignore-rules', 'cjs-resolves-to-esm']);
  });

  it('has the API that docs/api/ reports', async () => {
    await tarball();
    await run(root, 'node', ['scripts/api-report.js']);
  });

  for (const [module, moduleResolution] of [
    ['nodenext', 'nodenext'],
    ['preserve', 'bundler'],
  ]) {
    it(`compiles the snippets of the docs with ${moduleResolution} resolution`, async () => {
      const project = join(folder, moduleResolution);
      mkdirSync(project);
      expect(snippets()).to.have.length.above(10);
      for (const { name, code } of snippets()) writeFileSync(join(project, `${name}.mts`), code);
      writeFileSync(
        join(project, 'commonjs.cts'),
        "import kubeproof = require('kubeproof');\nexport const version: Promise<string> = kubeproof.startCluster().then((cluster) => cluster.version);",
      );
      const compilerOptions = {
        module,
        moduleResolution,
        target: 'es2022',
        strict: true,
        noEmit: true,
        skipLibCheck: true,
        types: ['node', 'mocha'],
      };
      writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
      await run(project, 'npx', ['tsc']);
    });
  }

  it('starts nothing when it is imported', async () => {
    const script = `
      const handlers = () => process.eventNames().map(String).sort().join();
      const before = handlers();
      for (const entry of ['', '/chai', '/faults', '/mocha', '/mocha/reporter', '/suites']) require('kubeproof' + entry);
      console.log(handlers() === before, process.getActiveResourcesInfo().filter((name) => name !== 'PipeWrap'));`;
    const cache = join(folder, 'unused-cache');
    expect((await run(folder, 'node', ['-e', script], { env: { KUBEPROOF_CACHE: cache } })).stdout).to.equal('true []');
    expect(readdirSync(folder)).not.to.include('unused-cache');
  });

  itRunsTheBundledSuites(() => folder);

  it("runs a repo's own tests and an imported suite on mocha 10 and chai 4, in parallel", async () => {
    await exec(
      'npx',
      'mocha',
      'mocha',
      '--parallel',
      '--jobs',
      '2',
      '--reporter',
      'kubeproof/mocha/reporter',
      '--grep',
      `consumer|${ONE_CASE}`,
    );
    expect(passedTitles(folder)).to.have.length(2);
  });

  it('works under vitest', async () => {
    expect((await exec('npx', 'vitest', 'run', '--no-color', 'core.vitest')).all).to.match(/Tests\s+1 passed/);
  });

  it('works under node:test', async () => {
    expect((await exec('node', '--test', 'others/core.node.mjs')).all).to.match(/pass 1\b/);
  });
});

describe('a git URL', function () {
  this.timeout(600_000);
  let folder;
  before(async () => (folder = await installed('from-git')));

  itRunsTheBundledSuites(() => folder);

  it("runs a repo's own tests", async () => {
    const { all } = await run(folder, 'npx', [
      'kubeproof',
      'exec',
      '--',
      'npx',
      'mocha',
      'mocha',
      '--grep',
      'consumer',
    ]);
    expect(all).to.include('1 passing');
  });
});
