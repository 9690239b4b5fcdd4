import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import { firstTest } from '#framework/project/templates';
import { compute, ownCopy, root, run, tarball } from './outside.js';
import { computing, sideBySide, waiting } from './side-by-side.js';
import { snippets } from './snippets.js';

const ONE_CASE = 'lists a Pending pod that has an IP';

async function fingerprint(folder) {
  const modules = join(folder, 'node_modules');
  const files = await readdir(modules, { recursive: true });
  return files.map((file) => `${file} ${statSync(join(modules, file)).mtimeMs}`).sort();
}

const passedTitles = (folder) =>
  JSON.parse(readFileSync(join(folder, 'artifacts/results.json'), 'utf8'))
    .tests.filter(({ status }) => status === 'passed')
    .map(({ fullTitle }) => fullTitle);

function itRunsTheBundledSuites(name, subfolder = 'others') {
  const title = 'runs a bundled suite from any working directory, and writes nothing into node_modules';
  sideBySide(title, waiting, ownCopy(name, 'suites'), async (folder) => {
    const before = await fingerprint(folder);
    const cwd = join(folder, subfolder);
    await run(cwd, 'npx', ['kubeproof', 'run', '--grep', ONE_CASE]);
    expect(passedTitles(cwd)).to.have.length(1);
    expect(await fingerprint(folder)).to.eql(before);
  });
}

describe('the tarball', () => {
  const consumer = (purpose) => ownCopy('from-tarball', purpose);

  sideBySide('passes publint and are-the-types-wrong', computing, tarball, async (path) => {
    const bin = (name) => join(root, 'node_modules/.bin', name);
    await compute(root, bin('publint'), ['run', path, '--strict']);
    // CommonJS gets the ES modules through require(), which every supported Node has and this profile predates.
    await compute(root, bin('attw'), [path, '--profile', 'node16', '--ignore-rules', 'cjs-resolves-to-esm']);
  });

  sideBySide('has the API that docs/api/ reports', computing, tarball, async () => {
    await compute(root, 'node', ['scripts/api-report.js']);
  });

  for (const [module, moduleResolution] of [
    ['nodenext', 'nodenext'],
    ['preserve', 'bundler'],
  ]) {
    const title = `compiles the snippets of the docs with ${moduleResolution} resolution`;
    sideBySide(title, computing, consumer(module), async (folder) => {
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
      await compute(project, 'npx', ['tsc']);
    });
  }

  sideBySide('starts nothing when it is imported', computing, consumer('import'), async (folder) => {
    const script = `
      const handlers = () => process.eventNames().map(String).sort().join();
      const before = handlers();
      for (const entry of ['', '/chai', '/faults', '/mocha', '/mocha/reporter', '/races', '/suites']) require('kubeproof' + entry);
      console.log(handlers() === before, process.getActiveResourcesInfo().filter((name) => name !== 'PipeWrap'));`;
    const cache = join(folder, 'unused-cache');
    expect((await run(folder, 'node', ['-e', script], { env: { KUBEPROOF_CACHE: cache } })).stdout).to.equal('true []');
    expect(readdirSync(folder)).not.to.include('unused-cache');
  });

  itRunsTheBundledSuites('from-tarball');

  const onMocha10 = "runs a repo's own tests and an imported suite on mocha 10 and chai 4, in parallel";
  sideBySide(onMocha10, waiting, consumer('mocha'), async (folder) => {
    writeFileSync(join(folder, 'mocha/web.test.mjs'), firstTest({ runner: 'mocha' })[1]);
    const flags = ['--parallel', '--jobs', '2', '--grep', `consumer|^web answers|${ONE_CASE}`];
    await run(folder, 'npx', ['kubeproof', 'test', '--runner', 'mocha', 'mocha', ...flags]);
    expect(passedTitles(folder)).to.have.length(3);
    // A second copy would mean that the suites ran on other versions than the repo's.
    const copies = await run(folder, 'npm', ['query', '#kubeproof > :is(#mocha, #chai)']);
    expect(JSON.parse(copies.stdout).map(({ version }) => parseInt(version))).to.have.members([10, 4]);
  });

  sideBySide('works under vitest 3, with the adapter and without', waiting, consumer('vitest'), async (folder) => {
    writeFileSync(join(folder, 'others/web.vitest.test.mjs'), firstTest({ runner: 'vitest' })[1]);
    const args = ['kubeproof', 'test', '--runner', 'vitest', '.vitest.test', '--reporter=default', '--no-color'];
    expect((await run(folder, 'npx', args)).all).to.match(/Tests\s+2 passed/);
    expect(passedTitles(folder)).to.have.members(['runs a pod', 'web answers']);
  });

  sideBySide('works under node:test', waiting, consumer('node'), async (folder) => {
    const { all } = await run(folder, 'npx', ['kubeproof', 'exec', '--', 'node', '--test', 'others/core.node.mjs']);
    expect(all).to.match(/pass 1\b/);
  });
});

describe('a repo with vitest alone, and no peers installed', () => {
  sideBySide("compiles without mocha's types", computing, ownCopy('vitest-TypeScript', 'types'), async (folder) => {
    expect(readdirSync(join(folder, 'node_modules/@types'))).not.to.include('mocha');
    // skipLibCheck would turn a missing type in our declarations into `any`, and say nothing.
    const { stdout } = await compute(
      folder,
      'npx',
      ['tsc', '-p', 'cluster-tests', '--skipLibCheck', 'false', '--listFiles'],
      { reject: false },
    );
    expect(stdout).to.include('kubeproof/dist/framework/vitest/index.d.ts').and.include('web.e2e.ts');
    const ours = stdout.match(/^(?!node_modules\/(?!kubeproof\/)).*error TS.*/gm) ?? [];
    // No public type uses those of ws, which client-node's declarations lack too.
    expect(ours.filter((error) => !error.includes("for module 'ws'"))).to.eql([]);
  });

  itRunsTheBundledSuites('vitest-TypeScript', 'cluster-tests');
});

describe('a git URL', () => {
  itRunsTheBundledSuites('from-git');

  sideBySide("runs a repo's own tests", waiting, ownCopy('from-git', 'own'), async (folder) => {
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
