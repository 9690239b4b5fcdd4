import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { execa } from 'execa';
import { parse } from 'yaml';
import { runMatrix } from '#framework/matrix/index';
import { readMatrix } from '#framework/matrix/file';
import { publishRound, reportSetupError } from '#framework/report/index';
import { SetupError } from 'kubeproof';
import { filesUnder, useArtifactFolder } from '../../support/artifact-folder.js';

const twoCells = `version: 1
suites: [endpoints]
shards: 2
cells:
  - { name: old, image: 'kindest/node:v1.31.4', ipFamily: ipv4, topology: single-node, featureGates: { Gate: true } }
  - { name: new, image: 'example/node:v1.35.0', kubeProxyMode: nftables }
`;
const valueOf = (args, flag) => args[args.indexOf(flag) + 1];

describe('kubeproof matrix', () => {
  const t = useArtifactFolder();
  let calls, printed;
  const file = () => join(t.folder, 'matrix.yaml');
  const cells = () => JSON.parse(filesUnder(t.folder)['matrix.json']).cells;
  const outcomes = () => cells().map(({ outcome }) => outcome);
  beforeEach(() => {
    writeFileSync(file(), twoCells);
    [calls, printed] = [[], ''];
  });

  /** `script` stands in for the kubeproof command. It returns an exit status, or the statuses to report. */
  async function matrix(flags, script, command = []) {
    async function kubeproof(args, env) {
      calls.push({ args, env });
      const answer = args[0] === 'down' ? 0 : script(args, env.KUBEPROOF_PROJECT.includes('cells/old'));
      if (typeof answer === 'number') return { exitCode: answer, complaint: 'no such image' };
      const tests = Object.entries(answer).map(([name, status]) => ({
        title: ['s', name],
        fullTitle: name,
        status,
        round: 1,
        durationMs: 1,
      }));
      const { outcome } = publishRound(valueOf(args, '--artifacts'), {
        number: 1,
        of: 1,
        startedAt: Date.now(),
        tests,
      });
      return { exitCode: outcome === 'passed' ? 0 : 1, complaint: '' };
    }
    const [{ log }, { env }, { write }] = [console, process, process.stderr];
    process.stderr.write = (text) => (printed += text);
    console.log = (text) => (printed += `${text}\n`);
    process.env = { ...env, GITHUB_ACTIONS: '', GITHUB_STEP_SUMMARY: join(t.folder, 'summary.md') };
    try {
      return await runMatrix(command, { file: file(), artifacts: t.folder, slow: true, ...flags }, kubeproof);
    } finally {
      console.log = log;
      process.stderr.write = write;
      process.env = env;
    }
  }

  it("runs each cell on its own config, and removes only that cell's cluster before the next", async () => {
    expect(await matrix({}, () => ({ a: 'passed' }))).to.equal(0);

    expect(calls.map(({ args }) => args[0])).to.eql(['run', 'down', 'run', 'down']);
    const [old, oldDown, current] = calls;
    expect(oldDown.env).to.eql(old.env).and.not.eql(current.env);
    expect(old.args).to.include.members(['--slow', 'endpoints']);
    expect([valueOf(old.args, '--kubernetes'), valueOf(current.args, '--node-image')]).to.eql([
      '1.31.4',
      'example/node:v1.35.0',
    ]);
    expect(parse(readFileSync(valueOf(old.args, '--config'), 'utf8'))).to.deep.include({
      networking: { ipFamily: 'ipv4', kubeProxyMode: 'iptables' },
      featureGates: { Gate: true },
      nodes: [{ role: 'control-plane' }],
    });
  });

  it('selects cells, suites and tests, and leaves slow cases out', async () => {
    await matrix({ cell: ['n*'], suite: ['cni-race'], grep: '-x', slow: false }, () => ({ a: 'passed' }));
    expect(cells().map(({ name }) => name)).to.eql(['new']);
    expect(calls[0].args).to.include.members(['cni-race', '--grep=-x']).and.not.include('--slow');
  });

  it('draws tests by cells', async () => {
    const script = (_, isOld) => (isOld ? { a: 'known-bug', '<b>': 'failed' } : { a: 'passed' });
    expect(await matrix({}, script)).to.equal(1);
    expect(printed).to.include('  ◆  ✓  s › a\n  ✗  ·  s › <b>');
    expect(filesUnder(t.folder)['summary.md']).to.include('| s › \\<b\\> | ✗ | · |');
    expect(filesUnder(t.folder)['index.html']).to.include('&#60;b&#62;').and.not.include('<b>');
  });

  const waysNotToRun = {
    'left no report': () => 2,
    'exited 0 with no report': () => 0,
    'only skipped': () => ({ a: 'skipped' }),
    'had no cluster': (args) => (reportSetupError(valueOf(args, '--artifacts'), new SetupError('no engine')), 2),
  };
  for (const [how, script] of Object.entries(waysNotToRun)) {
    it(`never shows a cell as green that ${how}, though it passed the time before`, async () => {
      await matrix({}, () => ({ a: 'passed' }));
      expect(await matrix({}, (args, isOld) => (isOld ? { a: 'passed' } : script(args)))).to.equal(2);
      expect(outcomes()).to.eql(['passed', 'not-run']);
      expect(printed).to.match(/new +could not run: \w/);
      expect(filesUnder(t.folder)['junit.xml']).to.include('<error ');
    });
  }

  it("tells a command's failure from a cluster that did not start", async () => {
    const script = ([subcommand], isOld) => (subcommand === 'up' && isOld ? 0 : 2);
    expect(await matrix({}, script, ['npx', 'vitest'])).to.equal(1);
    expect(outcomes()).to.eql(['failed', 'not-run']);
    expect(calls.map(({ args }) => args[0])).to.eql(['up', 'exec', 'down', 'up', 'down']);
  });

  it('merges the shards that --list names, and misses one that is lost', async () => {
    await matrix({ list: true });
    for (const { cell, shard } of JSON.parse(printed)) {
      expect(await matrix({ cell: [cell], shard }, (args) => ({ [valueOf(args, '--shard')]: 'passed' }))).to.equal(0);
    }
    expect(await matrix({ merge: true })).to.equal(0);
    expect(cells().map(({ tests }) => tests.map(({ fullTitle }) => fullTitle).join())).to.eql(['1/2,2/2', '1/2,2/2']);

    rmSync(join(t.folder, 'cells/new/shard-2-of-2'), { recursive: true });
    expect(await matrix({ merge: true })).to.equal(2);
    expect(cells()[1]).to.deep.include({ outcome: 'incomplete', problems: ['shard 2/2 left no results'] });
  });

  it('is not green when the grid cannot be written, and stays red when a cell failed', async () => {
    await matrix({}, () => ({ a: 'passed' }));
    rmSync(join(t.folder, 'summary.md'));
    mkdirSync(join(t.folder, 'summary.md'));
    expect(await matrix({ merge: true })).to.equal(2);
    expect(printed).to.include('cannot write the job summary');
    expect(filesUnder(t.folder)['junit.xml']).to.include('errors="1"');
    expect(await matrix({}, () => ({ a: 'failed' }))).to.equal(1);
  });

  it("names a cell's damaged results, and draws the other cells", async () => {
    await matrix({}, () => ({ a: 'passed' }));
    writeFileSync(join(t.folder, 'cells/new/results.json'), '{"version":1,"outc');
    expect(await matrix({ merge: true })).to.equal(2);
    expect(outcomes()).to.eql(['passed', 'not-run']);
    expect(cells()[1].problems.join()).to.include('cells/new/results.json is damaged');
  });

  for (const name of ['matrix.json', 'index.html', 'cells/old/junit.xml', 'cells/old/kind.yaml']) {
    it(`refuses to replace another program's ${name}`, async () => {
      mkdirSync(join(t.folder, 'cells/old'), { recursive: true });
      writeFileSync(join(t.folder, name), 'mine');
      const error = await matrix({}, () => ({ a: 'passed' })).catch((thrown) => thrown);
      expect(error).to.be.instanceOf(SetupError).with.property('message').that.includes(name);
      expect(filesUnder(t.folder)[name]).to.equal('mine');
    });
  }

  it('reads a file saved as UTF-16 with CRLF alike', async () => {
    const clean = await readMatrix(file());
    writeFileSync(file(), `\uFEFF${twoCells.replaceAll('\n', '\r\n')}`, 'utf16le');
    expect(await readMatrix(file())).to.eql(clean);
  });

  const mistakes = [
    ['version: 1', 'version: 2', /version must be 1, .* not 2/],
    ['ipv4', 'v4', /cells\[0\]\.ipFamily must be one of 'dual', 'ipv4', 'ipv6', not 'v4'/],
    ['topology', 'topolgy', /topolgy is not known\n.*did you mean "topology"/],
    ['name: new', 'name: old', /two cells are named old/],
    ['name: new', 'name: ../up', /cells\[1\]\.name must be a name of/],
    [':v1.31.4', ':latest', /tag is its version/],
    ['cells:', 'cells: [', /at line \d/],
    ['name: old', 'name: older', /no cell matches "old"/],
  ];
  for (const [right, wrong, message] of mistakes) {
    it(`refuses "${wrong}" before it starts anything`, async () => {
      writeFileSync(file(), twoCells.replace(right, wrong));
      const error = await matrix({ cell: ['old'] }).catch((thrown) => thrown);
      expect(error).to.be.instanceOf(SetupError).with.property('message').that.matches(message);
      expect(calls).to.eql([]);
    });
  }

  it('ships a matrix that varies every dimension', async () => {
    const shipped = (await readMatrix()).cells;
    const variety = (key) => new Set(shipped.map((cell) => JSON.stringify(cell[key]))).size;
    expect(['kubernetes', 'ipFamily', 'topology', 'kubeProxyMode', 'featureGates'].map(variety)).to.eql([
      7, 3, 3, 2, 2,
    ]);
  });
});

describe('kubeproof matrix, as a command', () => {
  const t = useArtifactFolder();
  const main = join(import.meta.dirname, '../../../dist/framework/cli/main.js');

  for (const flag of ['--grep', '--shard', '--artifacts']) {
    it(`does not take an empty ${flag} for the default`, async () => {
      const { exitCode, stderr } = await execa(process.execPath, [main, 'matrix', '--list', flag, ''], {
        reject: false,
      });
      expect(stderr).to.include('not empty');
      expect(exitCode).to.equal(2);
    });
  }

  it('shows why a cell could not run when the engine does not answer', async () => {
    const env = { DOCKER_HOST: `unix://${t.folder}/absent.sock`, KUBEPROOF_CACHE: join(t.folder, 'cache') };
    const { exitCode, stdout } = await execa(process.execPath, [main, 'matrix', '--cell', '1.34-dual', '--', 'true'], {
      cwd: t.folder,
      env: { PATH: process.env.PATH, ...env },
      extendEnv: false,
      reject: false,
    });

    expect(stdout)
      .to.match(/1\.34-dual +could not run: .*absent\.sock/)
      .and.include('Cells: 1 could not run');
    expect(exitCode).to.equal(2);
  });
});
