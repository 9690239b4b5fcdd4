import { appendFileSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import {
  clearReports,
  exitStatusOf,
  publishRound,
  readResults,
  reportSetupError,
  toReportedError,
  watchTest,
} from '#framework/report/index';
import { Scope } from '#framework/scope/index';
import { rememberSecret } from '#framework/text/index';
import { SetupError } from 'kubeproof';
import { filesUnder, useArtifactFolder } from '../../support/artifact-folder.js';
import { runReported } from '../../support/reported-run.js';

const sample = (name) => join(import.meta.dirname, 'samples', `${name}.cjs`);

describe('the reporter', () => {
  const t = useArtifactFolder();
  const statuses = () => readResults(t.folder).tests.map(({ status }) => status);
  const onGitHub = () => ({ GITHUB_ACTIONS: 'true', GITHUB_STEP_SUMMARY: join(t.folder, 'summary.md') });

  for (const flags of [[], ['--parallel', '--jobs', '2']]) {
    it(`tells passes, failures, skips, known bugs and set-up errors apart ${flags.join(' ')}`, async () => {
      const { stdout } = await runReported(t.folder, [...flags, sample('mixed')]);

      expect(statuses()).to.eql(['passed', 'failed', 'skipped', 'known-bug', 'passed', 'passed', 'setup-error']);
      expect(stdout.split('\n').at(-1)).to.equal('3 passed, 2 failed, 1 skipped');
      const files = filesUnder(t.folder);
      expect(files['junit.xml']).to.include('tests="7" failures="1" errors="1" skipped="2"');
      for (const text of [stdout, files['junit.xml'], files['index.html'].replace(/<\/?a\b.*?>/g, '')]) {
        expect(text).to.include('needs IPv6').and.include('known bug kubernetes/kubernetes#1');
        expect(text).to.include('kubernetes/kubernetes#2 is listed as a known bug here, but did not occur');
      }
      expect(exitStatusOf(t.folder)).to.equal(1);
    });
  }

  for (const [grep, status] of [
    ['passes', 0],
    ['meets a known', 0],
    ['never runs', 2],
    ['is skipped', 2],
    ['nothing', 2],
  ]) {
    it(`gives exit status ${status} for --grep "${grep}"`, async () => {
      await runReported(t.folder, [sample('mixed'), '--grep', grep]);
      expect(readResults(t.folder)).to.be.an('object');
      expect(exitStatusOf(t.folder)).to.equal(status);
    });
  }

  it('prints only the first of many tests in a row that are skipped for one reason', async () => {
    const { stdout } = await runReported(t.folder, [sample('many-skips')], { KUBEPROOF_SLOW: '' });

    expect(stdout.match(/(early|late) \d|and \d more|passes/g).join()).to.equal(
      'early 1,early 2,and 7 more,passes,late 1,late 2,and 2 more',
    );
    expect(statuses()).to.have.length(14);
  });

  it('is red if the trial that was to be replayed belongs to no search of the run', async () => {
    const env = { KUBEPROOF_RACE: 'abc123-1/crashAfter:create:pods:1:web' };
    const { stdout } = await runReported(t.folder, [sample('mixed'), '--grep', 'passes'], env);

    expect(stdout).to.include('KUBEPROOF_RACE names no search that ran');
    expect(exitStatusOf(t.folder)).to.equal(2);
  });

  it('adds rounds up to pass rates, and is not green until the last', async () => {
    const round = (number) =>
      runReported(t.folder, [sample('mixed'), '--grep', 'flaky|passes'], { KUBEPROOF_REPEAT: `${number}/3` });
    await round(1);
    expect(exitStatusOf(t.folder)).to.equal(2);
    await round(2);
    const { stdout } = await round(3);

    expect(stdout)
      .to.match(/2\/3 \(66%\) +shop › is flaky/)
      .and.match(/5 passed, 1 failed, 0 skipped$/);
    expect(readResults(t.folder).passRates.map(({ passed }) => passed)).to.eql([3, 2]);
    expect(exitStatusOf(t.folder)).to.equal(1);
  });

  it('counts a test that fails after passing as failed, and a failed clean-up too', async () => {
    await runReported(t.folder, [sample('odd-endings'), '--grep', 'twice|clean-up']);
    expect(statuses()).to.eql(['failed', 'passed', 'failed']);
  });

  it('is not green when the process exits in mid-run', async () => {
    const { exitCode } = await runReported(t.folder, [
      sample('mixed'),
      sample('odd-endings'),
      '--grep',
      'passes|exits',
    ]);
    expect([exitCode, statuses()]).to.eql([2, ['passed', 'setup-error']]);
  });

  for (const [grep, status] of [
    ['passes', 2],
    ['fails', 1],
  ]) {
    it(`exits ${status} when a test ${grep} and the job summary cannot be written`, async () => {
      const env = { GITHUB_STEP_SUMMARY: join(t.folder, 'not-mounted/summary.md') };
      const { exitCode, stdout } = await runReported(t.folder, [sample('mixed'), '--grep', grep], env);
      expect(stdout).to.include('cannot write the job summary');
      expect([exitCode, exitStatusOf(t.folder)]).to.eql([status, status]);
    });
  }

  it('refuses an option that it does not know', async () => {
    const { exitCode, all } = await runReported(t.folder, [sample('mixed'), '--reporter-option', 'artefacts=x']);
    expect(all).to.include('did you mean "artifacts"?').and.not.include('passes');
    expect(exitCode).to.equal(1);
  });

  it('writes annotations and a job summary on GitHub', async () => {
    const { stdout } = await runReported(t.folder, [sample('mixed')], onGitHub());
    const commands = stdout.split('\n').filter((line) => line.startsWith('::'));

    expect(commands.map((line) => line.split(' ')[0])).to.eql(['::error', '::notice', '::warning', '::error']);
    expect(commands[0]).to.include('file=test/unit/report/samples/mixed.cjs,line=10,title=failed%3A shop fails::');
    expect(filesUnder(t.folder)['summary.md']).to.include('1 failed, 1 set-up error, 1 known bug, 3 passed');
  });

  it('keeps titles and messages as text everywhere', async () => {
    const { stdout } = await runReported(t.folder, [sample('hostile')], onGitHub());
    const files = filesUnder(t.folder);

    for (const name of ['junit.xml', 'index.html', 'summary.md']) {
      expect(files[name]).to.include('forged').and.not.include('\0').and.not.include('\u001b');
      expect(files[name]).not.to.match(/(?<!\\)<img|]]>/);
    }
    expect(files['summary.md']).to.include('\\| \\[link\\]');
    const commands = stdout.split('\n').filter((line) => /^\s*::|##\[/.test(line));
    expect(commands).to.have.length(1);
    expect(commands[0]).to.match(/^::error file=/);
  });

  it('takes its folder from a reporter option', async () => {
    await runReported('', [sample('mixed'), '--reporter-option', `artifacts=${t.folder}`]);
    expect(filesUnder(t.folder)).to.have.keys('results.json', 'junit.xml', 'index.html');
  });
});

describe('a reported error', () => {
  it('masks a secret that is a key in its diff', () => {
    rememberSecret('session-4711');
    const { diff } = toReportedError(Object.assign(new Error('no'), { actual: { 'session-4711': 1 }, expected: {} }));
    expect(diff).to.include('[redacted]').and.not.include('session-4711');
  });
});

describe('the artifacts folder', () => {
  const t = useArtifactFolder();
  const { env } = process;
  // Otherwise the set-up error below would be annotated on this project's own workflow run.
  before(() => (process.env = { ...env, GITHUB_ACTIONS: '', GITHUB_STEP_SUMMARY: '' }));
  after(() => (process.env = env));

  it('gets reports from a run that had no cluster', () => {
    reportSetupError(t.folder, new SetupError('no engine', 'start Docker'));
    expect(filesUnder(t.folder)['junit.xml']).to.include('<error type="SetupError" message="no engine">');
    expect(exitStatusOf(t.folder)).to.equal(2);
  });

  const put = (name, text = 'mine') => {
    mkdirSync(dirname(join(t.folder, name)), { recursive: true });
    writeFileSync(join(t.folder, name), text);
  };

  it("loses the last run's reports and evidence, and nothing else", async () => {
    const artifacts = join(t.folder, 'artifacts');
    process.env.KUBEPROOF_ARTIFACTS = artifacts;
    for (const title of ['alone', 'shared']) await watchTest(new Scope(title), { title: [title] }).collect('no');
    const others = ['artifacts/shared/namespaces/a/pod.yaml', 'artifacts/other/trace.html', 'outside/trace.html'];
    for (const name of others) put(name);
    put('outside/.kubeproof-files', 'trace.html\n');
    symlinkSync('../outside', join(artifacts, 'link'));
    appendFileSync(join(artifacts, 'shared/.kubeproof-files'), '../other/trace.html\n');
    const failure = { title: ['a'], status: 'failed', round: 1, durationMs: 1 };
    const tests = ['alone', 'shared', 'other', '../outside', 'link', '.'].map((evidence) => ({ ...failure, evidence }));
    publishRound(artifacts, { number: 1, of: 1, startedAt: 0, tests });

    clearReports(artifacts);
    expect(readdirSync(artifacts)).to.have.members(['shared', 'other', 'link']);
    rmSync(join(artifacts, 'link'));
    expect(filesUnder(t.folder)).to.have.keys(...others, 'outside/.kubeproof-files');
  });

  for (const [name, text, message] of [
    ['results.json', '{"version":2}', /has version 2/],
    ['results.json', '{"version":1,"scores":[]}', /may not have been written by kubeproof/],
    ['results.json', '{"Action":"run"}\n{"Action":"pass"}\n', /is damaged: it is not JSON/],
    ['index.html', '<!doctype html>\n<title>coverage</title>', /not written by kubeproof/],
    ['junit.xml', '<?xml version="1.0"?>\n<testsuites name="jest"/>', /not written by kubeproof/],
  ]) {
    it(`names and keeps a ${name} that holds ${JSON.stringify(text)}`, () => {
      put(name, text);
      expect(() => clearReports(t.folder))
        .to.throw(SetupError, message)
        .and.property('message')
        .includes(name);
      const tests = [{ title: ['a'], status: 'passed', round: 1, durationMs: 1 }];
      const { outcome, unwritten } = publishRound(t.folder, { number: 1, of: 1, startedAt: 0, tests });

      expect([outcome, filesUnder(t.folder)[name]]).to.eql(['setup-error', text]);
      expect(unwritten.error.message).to.match(message);
      const witness = name === 'junit.xml' ? 'index.html' : 'junit.xml';
      expect(filesUnder(t.folder)[witness]).to.include('writing the reports');
    });
  }
});
