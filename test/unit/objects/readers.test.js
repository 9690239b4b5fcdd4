import { expect } from 'chai';
import * as k from 'kubeproof';

const ready = (condition) => ({ conditions: [{ type: 'Ready', status: 'True', ...condition }] });
const pod = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', generation: 2 },
  status: ready({ observedGeneration: 1 }),
};
const podReaders = [k.isServing, k.isPodReady, k.isFinished, k.ipsOf];

describe('a reader', () => {
  it('refuses what is not one object, instead of answering no', () => {
    const typedList = { kind: 'PodList', metadata: {}, items: [pod] };
    for (const reader of [
      ...podReaders,
      k.isTerminating,
      k.nameOf,
      k.uidOf,
      k.summarize,
      k.conditionOf,
      k.hasCondition,
    ]) {
      for (const mistake of [[pod], [], Promise.resolve(pod), typedList, { query: {} }, 'web', undefined]) {
        expect(() => reader(mistake, 'Ready')).to.throw(TypeError, `${reader.name}(): takes one object`);
      }
    }
  });

  it('of pods refuses a workload, of which it could never be true', () => {
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'once' } };
    for (const reader of podReaders) expect(() => reader(job)).to.throw('takes a pod, not a Job');
  });

  it("takes filter's extra arguments, but not its index for a condition's type", () => {
    expect([pod].filter(k.isServing).map(k.nameOf)).to.eql(['web']);
    expect(() => [pod].some(k.hasCondition)).to.throw('type must be a string that is not empty, not 0');
  });

  it("does not count a condition of an earlier generation, but for a pod's", () => {
    const widget = { ...pod, apiVersion: 'example.test/v1', kind: 'Widget' };
    expect(k.hasCondition(widget, 'Ready')).to.equal(false);
    expect(k.hasCondition({ ...widget, status: ready({ observedGeneration: 2 }) }, 'Ready')).to.equal(true);
    expect(k.hasCondition({ ...widget, status: ready() }, 'Ready')).to.equal(true);
    expect(k.hasCondition(pod, 'Ready')).to.equal(true);
  });

  it('of labels refuses the object in their place', () => {
    expect(() => k.matchesSelector('!canary', pod)).to.throw('labels.metadata must be a string');
  });
});
