import { expect } from 'chai';
import fc from 'fast-check';
import { knownBugs } from '#suites/endpoints/known-bugs';
import { operationSequences } from '#suites/endpoints/cases/generated';
import { withDefaults } from '#suites/endpoints/support/settings';
import { matchKnownBugs } from '#suites/support/findings';

describe('the endpoints suite', () => {
  it('excuses a lost sidecar port only in the API and on the versions that have the bug', () => {
    const findings = ['slice/sidecar-port', 'endpoints/sidecar-port'].map((rule) => ({ rule, message: '' }));
    const red = (version) => matchKnownBugs(findings, knownBugs, version).unexplained.map(({ rule }) => rule);
    expect(red('1.31.14')).to.deep.equal([]);
    expect(red('1.32.0')).to.deep.equal(['endpoints/sidecar-port']);
    expect(red('1.33.0')).to.deep.equal(['slice/sidecar-port', 'endpoints/sidecar-port']);
  });

  it('excuses a finished pod only in the case that provokes it', () => {
    const rule = 'slice/unexpected-pod';
    const findings = [
      { rule, message: 'Service shop/web, IPv4 slices: a is listed, but its phase is Failed' },
      { rule, message: 'Service shop/unsynced, IPv4 slices: a is listed, but the selector does not match it' },
      { rule, message: 'Service shop/unsynced, IPv4 slices: a is listed, but its phase is Failed' },
    ];
    expect(matchKnownBugs(findings, knownBugs, '1.34.3').unexplained).to.deep.equal(findings.slice(0, 2));
  });

  it('has default seeds that each draw all ten kinds of operation', () => {
    for (const seed of withDefaults({}).seeds) {
      const [operations] = fc.sample(operationSequences(fc), { seed, numRuns: 1, unbiased: true });
      expect(new Set(operations.map((operation) => operation.do)).size, `seed ${seed}`).to.equal(10);
    }
  });
});
