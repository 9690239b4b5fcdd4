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

/** The test that docs/getting-started.md shows for a runner. */
const firstTest = (runner) =>
  snippets().find(({ name, code }) => name.includes('getting-started') && code.includes(`kubeproof/${runner}`)).code;

function itRunsTheBundledSuites(project, subfolder = 'others') {
  it('runs a bundled suite from any working directory, and writes nothing into node_modules', async () => {
    const before = fingerprint(project());
    const cwd = join(project(), subfolder);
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
      for (const entry of ['', '/chai', '/faults', '/mocha', '/mocha/reporter', '/races', '/suites']) require('kubeproof' + entry);
      console.log(handlers() === before, process.getActiveResourcesInfo().filter((name) => name !== 'PipeWrap'));`;
    const cache = join(folder, 'unused-cache');
    expect((await run(folder, 'node', ['-e', script], { env: { KUBEPROOF_CACHE: cache } })).stdout).to.equal('true []');
    expect(readdirSync(folder)).not.to.include('unused-cache');
  });

  itRunsTheBundledSuites(() => folder);

  it("runs a repo's own tests and an imported suite on mocha 10 and chai 4, in parallel", async () => {
    writeFileSync(join(folder, 'mocha/web.test.mjs'), firstTest('mocha'));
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
      `consumer|^web answers|${ONE_CASE}`,
    );
    expect(passedTitles(folder)).to.have.length(3);
    // A second copy would mean that the suites ran on other versions than the repo's.
    const copies = await run(folder, 'npm', ['query', '#kubeproof > :is(#mocha, #chai)']);
    expect(JSON.parse(copies.stdout).map(({ version }) => parseInt(version))).to.have.members([10, 4]);
  });

  it('works under vitest 3, with the adapter and without', async () => {
    writeFileSync(join(folder, 'others/web.vitest.test.mjs'), firstTest('vitest'));
    expect((await exec('npx', 'vitest', 'run', '--no-color', '.vitest.test')).all).to.match(/Tests\s+2 passed/);
  });

  it('works under node:test', async () => {
    expect((await exec('node', '--test', 'others/core.node.mjs')).all).to.match(/pass 1\b/);
  });
});

describe('a repo with vitest alone, and no peers installed', function () {
  this.timeout(600_000);
  let folder;
  before(async () => (folder = await installed('operator')));

  it("compiles without mocha's types", async () => {
    expect(readdirSync(join(folder, 'node_modules/@types'))).not.to.include('mocha');
    // skipLibCheck would turn a missing type in our declarations into `any`, and say nothing.
    const tsc = join(root, 'node_modules/.bin/tsc');
    const { stdout } = await run(folder, tsc, ['--skipLibCheck', 'false', '--listFiles'], { reject: false });
    expect(stdout).to.include('kubeproof/dist/framework/vitest/index.d.ts').and.include('greeting.test.ts');
    const ours = stdout.match(/^(?!node_modules\/(?!kubeproof\/)).*error TS.*/gm) ?? [];
    // No public type uses those of ws, which client-node's declarations lack too.
    expect(ours.filter((error) => !error.includes("for module 'ws'"))).to.eql([]);
  });

  itRunsTheBundledSuites(() => folder, 'test');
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
