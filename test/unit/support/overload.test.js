import { expect } from 'chai';
import fc from 'fast-check';
import { InconclusiveError } from 'kubeproof';
import { noteStrain } from '#framework/scope/index';
import { judgeJobs } from '#suites/job-replacement/oracle/index';
import { assertNoFindings, FindingsError } from '#suites/support/findings';
import { findCounterexample } from '#suites/support/generated';
import { overloadThroughout, pollFindings, unlessOverloaded } from '#suites/support/overload';
import { JobHistory } from '../../support/job-history.js';
import { rejectionOf } from '../../support/rejection.js';

const LOAD = 'CPU load 70 on 2 cores';
const overloadedIn =
  (...stretches) =>
  (from, to) =>
    stretches.some(([start, end]) => start <= to && end >= from) ? LOAD : undefined;

describe('the suites under overload', () => {
  it('take any calm stretch of the lag as conclusive', () => {
    expect(overloadThroughout(0, 20_000, 5000, overloadedIn([0, 6000], [12_000, 20_000]))).to.equal(undefined);
    expect(overloadThroughout(0, 20_000, 5000, overloadedIn([0, 8000], [12_000, 16_000]))).to.equal(LOAD);
  });

  describe('at the verdict', () => {
    const late = { rule: 'late', message: 'the count is stale', overload: LOAD };
    const noted = [];
    const t = { cluster: { version: '1.34.3' }, annotate: ({ findings }) => noted.push(...findings) };
    beforeEach(() => (noted.length = 0));

    it('fail without an accusation, and name the overload', () => {
      expect(() => assertNoFindings(t, [late])).to.throw(InconclusiveError, /CPU load 70[^]*the count is stale/);
      expect(noted).to.eql([]);
    });

    it('still accuse with what is proven, and only with that', () => {
      const proven = { rule: 'early', message: 'a pod came too soon' };
      expect(() => assertNoFindings(t, [late, proven])).to.throw(
        FindingsError,
        /^1 finding: early: a pod came too soon$/m,
      );
      expect(noted).to.eql([proven]);
    });

    it('excuse a known bug first', () => {
      expect(() => assertNoFindings(t, [late], { known: [{ id: 'k#1', versions: '*', rule: 'late' }] })).not.to.throw();
    });
  });

  describe('in the Job oracle', () => {
    /** The Job has run for 8 s with a true status. */
    const running = (spec = {}, names = ['a']) => {
      const history = new JobHistory(spec);
      for (const name of names) history.create(name).ready(name);
      return history.status({ startTime: new Date(0), active: names.length, ready: names.length }).after(8000);
    };
    const verdictOn = ({ states, time }, ...overloads) => {
      const { findings } = judgeJobs(states, { end: time, overloadDuring: overloadedIn(...overloads) });
      return Object.fromEntries(findings.map(({ rule, overload }) => [rule, overload ? 'inconclusive' : 'accused']));
    };

    it('doubt a stale counter, until it has stood through a calm lag', () => {
      const history = running({ podReplacementPolicy: 'Failed' }).delete('a').status({ active: 0, ready: 0 });
      expect(verdictOn(history.after(12_000), [8000, 17_000])).to.eql({ 'terminating-count': 'inconclusive' });
      expect(verdictOn(history.after(3000), [8000, 17_000])).to.eql({ 'terminating-count': 'accused' });
    });

    it('accuse a replacement that no delay can explain', () => {
      const history = running({ podReplacementPolicy: 'Failed' }).delete('a').create('b');
      history.status({ ready: 0, terminating: 1 }).after(6000);
      expect(verdictOn(history, [0, 20_000])).to.eql({ 'early-replacement': 'accused' });
    });

    it('doubt a pod that was made on a spec which a slow controller had not seen', () => {
      const history = running({ completions: 2 }).exit('a', 0);
      history.status({ uncountedTerminatedPods: { succeeded: ['a'] } }).release('a');
      history.status({ active: 0, ready: 0, succeeded: 1, uncountedTerminatedPods: {} });
      history.change({ suspend: true }).condition('Suspended').after(7000);
      history.create('b').release('b').delete('b').exit('b', 1).after(6000);
      expect(verdictOn(history)).to.eql({ 'unwanted-pod': 'accused' });
      expect(verdictOn(history, [8000, 15_000])).to.eql({ 'unwanted-pod': 'inconclusive' });
    });

    it("do not hold the calm of a known bug's back-off against the late end of it", () => {
      const history = running({ completions: 2, parallelism: 2 }, ['a', 'b']).exit('a', 1).after(10_000);
      history.create('c').after(7000);
      expect(verdictOn(history)).to.include({ 'failed-count': 'accused' });
      expect(verdictOn(history, [18_000, 25_000])).to.include({ 'failed-count': 'inconclusive' });
    });
  });

  describe('in shrinking', () => {
    const lists = fc.array(fc.nat(), { minLength: 5 });
    const search = (run) => findCounterexample(fc, lists, 7, { runs: 100, time: 10_000 }, run);

    it('do not start on an inconclusive run', async () => {
      const error = new InconclusiveError(LOAD);
      expect(await search(() => Promise.reject(error))).to.include({ error, tried: 0 });
    });

    it('stop at one, and keep the real failure', async () => {
      const error = new FindingsError([{ rule: 'early', message: '' }]);
      let runs = 0;
      const found = await search(() => Promise.reject(++runs < 3 ? error : new InconclusiveError(LOAD)));
      expect({ ...found, runs }).to.include({ error, runs: 3, cutShort: true });
    });
  });

  // What was measured is kept for the whole process, so these run in a past that no other test asks about.
  describe('with measurements', () => {
    const { now } = Date;
    let offset = 1e9;
    beforeEach(() => {
      offset += 1e6;
      Date.now = () => now() - offset;
    });
    afterEach(() => (Date.now = now));
    const overloadFor = (length) =>
      noteStrain({ from: Date.now(), to: Date.now() + length, measure: 'CPU', severity: 70, description: LOAD });
    const stale = { rule: 'traffic/failed', message: 'a call timed out' };
    const poll = (waitForCalm) => pollFindings(async () => [stale], { title: 'calls', lag: 20, waitForCalm });

    it('turn a failed timing assertion into an inconclusive one', async () => {
      const check = () => expect(['timeout'], 'failed calls').to.eql([]);
      expect(await rejectionOf(unlessOverloaded(check))).to.have.property('name', 'AssertionError');
      overloadFor(60_000);
      const error = await rejectionOf(unlessOverloaded(check));
      expect(error).to.be.instanceOf(InconclusiveError);
      expect(error.message).to.include(LOAD).and.include('failed calls');
    });

    it('go on looking at routes until the overload is over', async () => {
      overloadFor(250);
      expect(await poll(30_000)).to.eql([stale]);
    });

    it('mark what they found if it is not over in time', async () => {
      overloadFor(60_000);
      expect((await poll(100))[0].overload).to.include(LOAD);
    });
  });
});
