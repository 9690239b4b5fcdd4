import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join, relative } from 'node:path';
import { mock } from 'node:test';
import { expect } from 'chai';
import { packagePath, runProgram } from '#framework/os/index';
import { initProject } from '#framework/project/index';
import { runRounds } from '#framework/project/run-tests';
import { testCommand } from '#framework/project/runner';
import { printedIn } from '../../support/in-folder.js';
import { rejectionOf } from '../../support/rejection.js';
import { makeProject, RUNNERS, useFakeClusters } from '../../support/runners.js';
import { useFolders } from '../../support/temporary-folder.js';
import { useUsualHost } from '../../support/usual-host.js';

const naming = (...names) => ({
  'package.json': JSON.stringify({
    type: 'module',
    devDependencies: Object.fromEntries(names.map((name) => [name, '*'])),
  }),
});

async function filesFor(folder, args = [], flags = {}) {
  let files;
  await printedIn(folder, async () => ({ files } = await testCommand(args, flags)));
  return files.map((file) => relative(folder, file));
}

const refusal = async (...args) => (await rejectionOf(filesFor(...args))).message;

/** A repo with a unit test and a config for it, after `init`, and with two cluster tests. */
async function initialized(runner) {
  const { prelude } = RUNNERS[runner];
  const folder = makeProject({
    ...naming(runner),
    '.mocharc.json': '{ "spec": "test/*.js" }',
    'vitest.config.js': 'export default { test: { setupFiles: "absent.js" } }',
    'test/unit.test.js': "throw new Error('a unit test')",
    'cluster-tests/a.e2e.js': `${prelude} check('passes', { slow: true }, () => {}); check('fails', () => assert.fail());`,
    'cluster-tests/deep/b.e2e.js': `${prelude} check('passes too', () => {});`,
  });
  await printedIn(folder, () => initProject({ install: false }));
  return folder;
}

describe('kubeproof test', () => {
  const makeFolder = useFolders();
  const startFake = useFakeClusters();

  /** With stand-ins for the tools, which would otherwise be downloaded. */
  async function test(cwd, args) {
    const tools = makeFolder();
    for (const name of ['kubectl', 'helm']) symlinkSync(process.execPath, join(tools, name));
    const env = {
      ...(await startFake()).env,
      ...{
        PATH: tools + delimiter + process.env.PATH,
        KUBEPROOF_ARTIFACTS: '',
        GITHUB_ACTIONS: '',
        GITHUB_STEP_SUMMARY: '',
      },
    };
    const options = { cwd, env, check: false };
    const { exitCode } = await runProgram(
      process.execPath,
      [packagePath('dist/framework/cli/main.js'), 'test', ...args],
      options,
    );
    const { tests } = JSON.parse(readFileSync(join(cwd, 'artifacts/results.json'), 'utf8'));
    return [exitCode, ...tests.map(({ title, status }) => `${title.at(-1)}: ${status}`).sort()];
  }

  it('runs the cluster tests and not the unit tests under mocha, and exits 1 for any number of failures', async () => {
    const folder = await initialized('mocha');
    writeFileSync(join(folder, 'cluster-tests/c.js'), "it('fails too', () => { throw new Error() })");
    expect(await test(folder, [])).to.eql([
      1,
      'fails too: failed',
      'fails: failed',
      'passes too: passed',
      'passes: skipped',
    ]);
  });

  it("gives vitest its own arguments and kubeproof's, from any folder of the package", async () => {
    const cwd = join(await initialized('vitest'), 'cluster-tests');
    expect(await test(cwd, ['--bail=1', '--slow', '--grep', 'passes', '--', 'a.e2e'])).to.eql([0, 'passes: passed']);
  });

  it('exits 2 when no test is executed, although the runner is content', async () => {
    expect(await test(await initialized('mocha'), ['--grep', 'nothing'])).to.eql([2]);
  });

  it('says why it exits 2 when the results of a content runner are gone', async () => {
    const { mock: written } = mock.method(process.stderr, 'write', () => true);
    const ran = runRounds({ run: async () => 0 }, [], { repeat: 1, artifacts: makeFolder() });
    expect(await ran.finally(() => written.restore())).to.equal(2);
    expect(String(written.calls[0]?.arguments[0])).to.match(/has no results\.json.*its own --artifacts/);
  });

  it("runs only the file that is named, and not the value of one of mocha's flags", async () => {
    const folder = await initialized('mocha');
    expect(await filesFor(folder, ['cluster-tests/a.e2e.js'])).to.eql(['cluster-tests/a.e2e.js']);
    expect(await filesFor(folder, ['--ignore', 'cluster-tests/a.e2e.js'])).to.eql(['cluster-tests/deep/b.e2e.js']);
  });

  it("leaves the choice of files to the runner's own config where init has not run", async () => {
    const files = {
      '.mocharc.cjs': "console.log('[noise]'); setInterval(() => {}, 1000); module.exports = { spec: 'e2e' }",
      'e2e/a.js': '',
    };
    expect(await filesFor(makeProject({ ...naming('mocha', 'vitest'), ...files }), [], { runner: 'mocha' })).to.eql([
      'e2e/a.js',
    ]);
  });

  for (const [names, args, message, flags] of [
    [['mocha', 'vitest'], [], /both mocha and vitest\n.*--runner/],
    [['mocha'], [], /mocha finds no test file\n.*kubeproof init/],
    [['vitest'], ['typo'], /vitest finds no test file for typo/],
    [['mocha'], ['--contxt=prod'], /has the flag --contxt/],
    [['vitest'], [], /a kind config here\n.*`-- --config e2e\.ts`/, { config: 'e2e.ts' }],
    [['mocha'], ['-R', 'dot'], /mocha takes one reporter/],
  ]) {
    it(`refuses with ${message}`, async () => {
      expect(await refusal(makeProject(naming(...names)), args, flags)).to.match(message);
    });
  }

  it('says that the runner is not installed', async () => {
    expect(await refusal(makeFolder(naming('vitest')))).to.match(/vitest is not in the node_modules/);
  });
});

describe('with no cluster', () => {
  const host = useUsualHost();

  it('kubeproof test says that there is no runner', async () => {
    const { exitCode, stderr } = await host.kubeproof(['test']);
    expect(stderr).to.match(/neither mocha nor vitest\n.*kubeproof init/);
    expect([exitCode, host.calls()]).to.eql([2, []]);
  });

  it('kubeproof run --list prints what the other flags select', async () => {
    const list = (...flags) => host.kubeproof(['run', '--list', 'endpoints', ...flags]);
    const runs = await Promise.all([list(), list('--slow', '--shard', '1/2'), list('--slow', '--shard', '2/2')]);
    const [usual, first, second] = runs.map(({ stdout }) => stdout.trim().split('\n'));
    expect(usual.join('\n')).to.match(/^endpoints a Service lists a Pending pod that has an IP/m);
    const slow = Number(/--slow adds (\d+)/.exec(runs[0].stderr)[1]);
    expect([...first, ...second])
      .to.include.members(usual)
      .and.have.length(usual.length + slow);
    expect(await list('--grep', 'no such title')).to.include({ exitCode: 2, stdout: '' });
    expect(host.calls()).to.eql([]);
  });
});
