import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { readMatrix } from '#framework/matrix/file';
import { runMatrix } from '#framework/matrix/index';
import { clearReports, exitStatusOf, readResults, writeReports } from '#framework/report/index';
import { tracePage } from '#framework/report/trace/page';
import { unpack } from '#framework/report/trace/value-table';
import { filesUnder, useArtifactFolder } from '../../support/artifact-folder.js';
import { traceIn } from '../../support/trace-samples.js';

const released = join(import.meta.dirname, '../../formats/reports-v1');
const textOf = (name) => readFileSync(join(released, name), 'utf8');

describe('reports in version 1', () => {
  const t = useArtifactFolder();
  beforeEach(() => cpSync(released, t.folder, { recursive: true }));

  it('results.json opens whole, and gives the same reports again', () => {
    const folder = join(t.folder, 'cells/old');
    const results = readResults(folder);
    expect(results).to.eql(JSON.parse(textOf('cells/old/results.json')));
    expect(exitStatusOf(folder)).to.equal(1);

    expect(writeReports(folder, results)).to.eql([]);
    const files = filesUnder(folder);
    for (const name of ['results.json', 'junit.xml']) expect(files[name]).to.equal(textOf(`cells/old/${name}`));
  });

  it('the matrix file opens whole', async () => {
    const usual = { ipFamily: 'dual', topology: 'two-node', kubeProxyMode: 'iptables', featureGates: {} };
    const chosen = {
      ipFamily: 'ipv4',
      topology: 'single-node',
      kubeProxyMode: 'nftables',
      featureGates: { WatchList: true },
    };
    expect(await readMatrix(join(released, 'matrix.yaml'))).to.eql({
      suites: ['endpoints'],
      shards: 2,
      cells: [
        { name: 'old', image: 'kindest/node:v1.31.4', kubernetes: '1.31.4', ...usual },
        { name: 'new', image: 'kindest/node:v1.34.3', kubernetes: '1.34.3', ...chosen },
      ],
    });
  });

  async function matrix(flags, kubeproof) {
    const [{ log }, { env }] = [console, process];
    console.log = () => {};
    process.env = { ...env, GITHUB_ACTIONS: '', GITHUB_STEP_SUMMARY: '' };
    try {
      return await runMatrix(
        ['true'],
        { file: join(released, 'matrix.yaml'), artifacts: t.folder, ...flags },
        kubeproof,
      );
    } finally {
      console.log = log;
      process.env = env;
    }
  }

  it('the cells merge into the same matrix.json', async () => {
    expect(await matrix({ merge: true })).to.equal(1);
    expect(JSON.parse(filesUnder(t.folder)['matrix.json'])).to.eql(JSON.parse(textOf('matrix.json')));
  });

  it('a new matrix takes every file for its own', async () => {
    expect(await matrix({ cell: ['old'] }, async () => ({ exitCode: 0, complaint: '' }))).to.equal(0);
  });

  it("a new run removes the evidence, but not a user's notes in it", () => {
    const folder = join(t.folder, 'cells/old');
    writeFileSync(join(folder, 'shop/sells/notes.txt'), 'mine');
    clearReports(folder);
    expect(filesUnder(folder)).to.have.keys('kind.yaml', 'shop/sells/notes.txt');
  });

  it("a trace's data opens whole, and passes through today's page unchanged", () => {
    const trace = traceIn(textOf('cells/old/shop/sells/trace.html'));
    expect(traceIn(tracePage(trace))).to.eql(trace);
    const pod = trace.lanes.find(({ kind }) => kind === 'Pod');
    const phases = pod.states.map(({ value }) => unpack(trace.values, value).status.phase);
    expect(phases).to.eql(['Pending', 'Pending', 'Pending', 'Running']);
  });
});
