import { expect } from 'chai';
import { lastComparison, lastingMismatch } from '#suites/pod-contracts/oracle/index';

const [A, B, C] = ['a', 'b', 'c'].map((digit) => 'xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx'.replaceAll('x', digit));
const line = (second, text) => `I0101 00:00:0${second}.000000       1 dumper.go:53] ${text}\n`;
const podLine = (uid) => `\tname: web, namespace: shop, uid: ${uid}, phase: Running, nominated node: \n`;

const mismatch = (second, missed, redundant) =>
  line(second, `"Cache mismatch" missedPods=${JSON.stringify(missed)} redundantPods=${JSON.stringify(redundant)}`);
const nodes = (second, uid) =>
  line(second, `"Dump of cached NodeInfo" nodes=<\n\tNode name: worker\n${podLine(uid)} >`);
const queue = (second) => line(second, `"Dump of scheduling queue" summary="activeQ:0" pods=<\n${podLine(C)} >`);

describe("the scheduler's cache comparison", () => {
  it('is not there until its last dump is', () => {
    expect(lastComparison(mismatch(1, [A], []) + nodes(1, B))).to.equal(undefined);
  });

  it('has the missed, the redundant and the cached pods', () => {
    const comparison = lastComparison(mismatch(1, [A, C], [B]) + nodes(1, B) + queue(1));
    expect(comparison).to.deep.include({ missed: [A, C], redundant: [B], cached: [B] });
  });

  it('takes nothing from an earlier comparison, or from one that is still being logged', () => {
    const earlier = mismatch(1, [A], [B]) + nodes(1, B) + queue(1);
    const comparison = lastComparison(earlier + nodes(2, A) + queue(2) + mismatch(3, [C], []));
    expect(comparison).to.deep.include({ missed: [], redundant: [], cached: [A] });
    expect(comparison.stamp).not.to.equal(lastComparison(earlier).stamp);
  });

  it('keeps only the mismatches that showed twice', () => {
    const lasting = lastingMismatch({ missed: [A, B], redundant: [C] }, { missed: [B, C], redundant: [A, C] });
    expect(lasting).to.deep.equal({ missed: [B], redundant: [C] });
  });
});
