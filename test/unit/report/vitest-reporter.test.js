import { join } from 'node:path';
import { expect } from 'chai';
import { execa } from 'execa';
import { readResults } from '#framework/report/index';
import { filesUnder, useArtifactFolder } from '../../support/artifact-folder.js';

const root = join(import.meta.dirname, '../../..');

describe('the reporter, under vitest', function () {
  this.timeout(60_000);
  const t = useArtifactFolder();
  const vitest = (args, env) =>
    execa(
      process.execPath,
      [
        join(root, 'node_modules/vitest/vitest.mjs'),
        ...[
          'run',
          '--no-cache',
          '--no-file-parallelism',
          '--reporter',
          join(root, 'dist/framework/vitest/reporter.js'),
        ],
        ...args,
      ],
      {
        cwd: join(import.meta.dirname, 'samples/vitest'),
        env: { PATH: process.env.PATH, KUBEPROOF_ARTIFACTS: t.folder, ...env },
        extendEnv: false,
        reject: false,
      },
    );

  it('tells tests, hooks, files and stray errors apart, and writes the same reports as under mocha', async () => {
    const { stdout, exitCode } = await vitest([]);
    const results = Object.fromEntries(readResults(t.folder).tests.map((test) => [test.fullTitle, test]));

    expect(Object.values(results).map(({ fullTitle, status }) => `${fullTitle}: ${status}`)).to.have.members([
      'shop passes: passed',
      'shop fails: failed',
      'shop is skipped: skipped',
      'shop meets a known bug: known-bug',
      'warehouse never runs: skipped',
      'warehouse before all tests: setup-error',
      'van never starts: setup-error',
      'office has a stray error: passed',
      'office fails after its hook: failed',
      'office after all tests: failed',
      'before all tests of broken.test.mjs: setup-error',
      'an error that no test caught: failed',
    ]);
    const { evidence, error } = results['shop fails'];
    expect([evidence, error.location]).to.eql(['shop/fails', { file: 'mixed.test.mjs', line: 7 }]);
    expect(error.diff).to.match(/^- +"replicas": 1,\n\+ +"replicas": 2,$/m);
    expect(stdout).to.include('the till is open').and.include('needs IPv6').and.include('caused by Error: no engine');
    expect(stdout.split('\n').at(-1)).to.equal('2 passed, 7 failed, 2 skipped');
    expect(filesUnder(t.folder)).to.have.keys('results.json', 'junit.xml', 'index.html');
    expect(exitCode).to.equal(1);
  });

  it('lists only the selected tests, and is not green when a report cannot be written', async () => {
    const env = { GITHUB_STEP_SUMMARY: join(t.folder, 'not-mounted/summary.md') };
    const { exitCode } = await vitest(['mixed', '-t', 'shop passes'], env);
    expect(readResults(t.folder).tests.map(({ fullTitle }) => fullTitle)).to.eql([
      'shop passes',
      'writing the reports',
    ]);
    expect(exitCode).to.equal(2);
  });
});
