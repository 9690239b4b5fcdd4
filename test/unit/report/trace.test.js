import { expect } from 'chai';
import fc from 'fast-check';
import { createJiti } from 'jiti';
import { fileNameOf } from '#framework/report/evidence/folder';
import { tracePage } from '#framework/report/trace/page';
import { unpack, ValueTable } from '#framework/report/trace/value-table';
import { rememberSecret } from '#framework/text/index';
import {
  objectHistory,
  failed,
  pending,
  ready,
  sliceOf,
  start,
  terminating,
  traceIn,
  traceOf,
} from '../../support/trace-samples.js';

const stretches = ({ highlights }) => highlights.map(({ from, to }) => [from - start, to - start]);

describe('the trace', () => {
  const job = (parallelism) => objectHistory('Job', 'job', { 0: { spec: { parallelism } } });
  const oldPod = objectHistory('Pod', 'old', { 1: ready, 2000: terminating, 5000: failed }, { owner: 'job' });
  const newPod = (time) => objectHistory('Pod', 'new', { [time]: pending }, { owner: 'job' });

  it('marks pods of a Job that overlap, until the old one has finished', () => {
    const trace = traceOf([newPod(3000), oldPod, job(1)]);
    expect(trace.lanes.map(({ name, depth }) => `${depth} ${name}`)).to.eql(['0 job', '1 old', '1 new']);
    expect(stretches(trace)).to.eql([[3000, 5000]]);
  });

  it('marks nothing when they follow each other, or the parallelism has room', () => {
    expect(stretches(traceOf([job(1), oldPod, newPod(5001)]))).to.eql([]);
    expect(stretches(traceOf([job(2), oldPod, newPod(3000)]))).to.eql([]);
  });

  it('marks two pods of one index, whatever the parallelism', () => {
    const metadata = { annotations: { 'batch.kubernetes.io/job-completion-index': '0' } };
    const pods = ['a', 'b'].map((name) =>
      objectHistory('Pod', name, { 100: { ...ready, metadata } }, { owner: 'job' }),
    );
    expect(traceOf([job(5), ...pods]).highlights[0].message).to.equal('2 pods of Job job hold index 0 at once');
  });

  it("draws an endpoint under its pod, and marks it when it outlives the pod by more than a controller's lag", () => {
    const pod = objectHistory('Pod', 'web', { 0: ready }, { deletedAt: 4000 });
    const removedAt = (time) => objectHistory('EndpointSlice', 'slice', { 10: sliceOf('web'), [time]: sliceOf() });
    const trace = traceOf([removedAt(7000), pod]);

    expect(trace.lanes.map(({ name }) => name)).to.eql(['web', 'ip-of-web', 'slice']);
    expect(stretches(trace)).to.eql([[4000, 7000]]);
    expect(stretches(traceOf([removedAt(4050), pod]))).to.eql([]);
  });

  it('puts what the error names first', () => {
    const pods = ['web-1', 'web-10', 'web-2'].map((name) => objectHistory('Pod', name, { 0: ready }));
    const [first, second] = traceOf(pods, { error: 'web-10: not ready.' }).lanes;
    expect([first.name, first.mentioned, second.mentioned]).to.eql(['web-10', true, false]);
  });

  it('keeps objects that own each other', () => {
    const objects = [
      objectHistory('Thing', 'a', { 0: {} }, { owner: 'b' }),
      objectHistory('Thing', 'b', { 0: {} }, { owner: 'a' }),
    ];
    expect(traceOf(objects).lanes).to.have.length(2);
  });

  it('masks a secret that JSON would escape, in values, keys and logs', () => {
    const secret = 'tr"ace\\<secret>';
    rememberSecret(secret);
    const logs = [{ title: 'app', text: `is ${secret}` }];
    const trace = traceIn(
      tracePage(traceOf([objectHistory('Pod', 'web', { 0: { spec: { [secret]: secret } } }, { logs })])),
    );

    expect(unpack(trace.values, trace.lanes[0].states[0].value).spec).to.eql({ '[redacted]': '[redacted]' });
    expect(trace.lanes[0].logs[0].text).to.equal('is [redacted]');
  });

  it('stores any JSON value without loss', () => {
    const roundTrip = (value) => {
      const table = new ValueTable();
      const index = table.add(value);
      expect(JSON.stringify(unpack(table.values, index))).to.equal(JSON.stringify(value));
    };
    fc.assert(fc.property(fc.jsonValue(), roundTrip), { seed: 1, examples: [[[1, '1', [0], {}, []]]] });
  });

  it('makes one short, harmless file name of any title', () => {
    const isHarmless = (title) =>
      /^[\p{L}\p{N}][\p{L}\p{N}-]*$/u.test(fileNameOf(title)) && Buffer.byteLength(fileNameOf(title)) < 250;
    const examples = [['../../etc'], [''], ['𠀀'.repeat(300)]];
    fc.assert(fc.property(fc.string({ unit: 'binary', maxLength: 300 }), isHarmless), { seed: 1, examples });
  });
});

describe("the trace's viewer", () => {
  it('steps back past changes that were seen in one millisecond', async () => {
    // dist/ holds the viewer only as a bundle for the browser.
    const jiti = createJiti(import.meta.url, { fsCache: false });
    const { ViewState } = await jiti.import('../../../framework/report/viewer/view-state.ts');
    const pod = objectHistory('Pod', 'web', { 1: pending, 500: ready, 2000: failed }, { deletedAt: 2000 });
    const view = new ViewState(traceOf([pod]));

    view.stepThroughStates(-1);
    view.stepThroughStates(-1);
    expect(view.now.cursor - start).to.equal(1);
  });
});
