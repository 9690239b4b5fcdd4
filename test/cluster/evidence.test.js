import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { parseAllDocuments } from 'yaml';
import { readResults } from '#framework/report/index';
import { filesUnder } from '../support/artifact-folder.js';
import { runReported } from '../support/reported-run.js';
import { traceIn } from '../support/trace-samples.js';

const password = 'correct"horse<battery>\\staple';

describe('the evidence of real failures', () => {
  let artifacts, output;
  before(async function () {
    this.timeout(180_000);
    artifacts = mkdtempSync(join(tmpdir(), 'kubeproof-test-'));
    const sample = join(import.meta.dirname, 'samples/failures.js');
    output = (await runReported(artifacts, [sample], { SAMPLE_PASSWORD: password })).all;
  });
  after(() => rmSync(artifacts, { recursive: true }));

  function evidenceOf(words) {
    const test = readResults(artifacts).tests.find(({ fullTitle }) => fullTitle.includes(words));
    expect(test?.evidence, output).to.be.a('string');
    const files = filesUnder(join(artifacts, test.evidence));
    const file = (ending) => files[Object.keys(files).find((path) => path.endsWith(ending))];
    return { test, files, file, trace: traceIn(files['trace.html']) };
  }

  it("is named in the test's own error, and holds objects, events, nodes and system logs", () => {
    const { test, file, files } = evidenceOf('invoice worker');

    expect(test.error.name).to.equal('HistoryError');
    expect(test.error.message).to.include(join(test.evidence, 'trace.html'));
    expect(files['missing.txt']).to.equal(undefined);
    expect(parseAllDocuments(file('/job.yaml'))[0].toJS()).to.nested.include({
      kind: 'Job',
      'metadata.name': 'invoices',
    });
    expect(file('/events.txt')).to.include('SuccessfulCreate');
    expect(file('/node.yaml')).to.include('kubeletVersion');
    for (const component of [
      'kube-controller-manager',
      'kube-apiserver',
      'kube-scheduler',
      'kube-proxy',
      'coredns',
      'containerd',
    ]) {
      expect(file(`/${component}.log`), component).to.be.a('string');
    }
    const kubelets = Object.keys(files).filter((path) => path.endsWith('/kubelet.log'));
    expect(kubelets.map((path) => files[path]).join()).to.include('invoices-');
  });

  it('shows two Job pods overlapping, under the steps of the test', () => {
    const { lanes, highlights, steps } = evidenceOf('invoice worker').trace;

    expect(lanes.slice(0, 3).map(({ kind, recorded }) => recorded && kind)).to.eql(['Job', 'Pod', 'Pod']);
    expect([...new Set(lanes[1].states.map(({ label }) => label))]).to.include.members([
      'Ready',
      'Terminating',
      'Failed, exit 1',
    ]);
    expect(highlights.map(({ lanes }) => lanes)).to.eql([[1, 2]]);
    expect(steps.map(({ title }) => title)).to.include('evict the worker');
  });

  it('shows an endpoint outliving its pod', () => {
    expect(evidenceOf('deleted backend').trace.highlights[0].message).to.match(/outlives pod web by/);
  });

  it('keeps the logs of init containers, earlier runs and deleted pods', () => {
    const { test, file } = evidenceOf('password');

    expect(test.evidence).to.equal('billing/b-prints-its-password');
    expect(file('/restarted/prepare.log')).to.include('init-says [redacted]');
    expect(file('/restarted/app-run-1.log')).to.include('first-run-says');
    expect(file('/deleted-graceful/app.log')).to.include('graceful-says').and.include('graceful-leaves');
    expect(file('/deleted-forced/app.log')).to.include('forced-says');
  });

  it('holds no value of a Secret, though pods printed it and it was deleted before the failure', () => {
    expect(evidenceOf('password').test.error.message).to.include('graceful-says [redacted]');
    for (const [name, text] of Object.entries({ ...filesUnder(artifacts), output })) {
      const leaks = ['battery', Buffer.from(password).toString('base64')].filter((secret) => text.includes(secret));
      expect(leaks, name).to.eql([]);
    }
  });
});
