import { expect } from 'chai';
import fc from 'fast-check';
import { addAnnotations } from '#framework/harness/attempt';
import { assertNoFindings, FindingsError } from '#suites/support/findings';
import { findCounterexample } from '#suites/support/generated';

const bug = { id: 'k#1', versions: '<1.33.0', rule: 'port', matches: ({ message }) => message.includes('sidecar') };
const itsFinding = { rule: 'port', message: 'the sidecar has none' };

function testOn(version) {
  const facts = {};
  return { facts, cluster: { version }, annotate: (annotations) => addAnnotations(facts, annotations) };
}

describe('assertNoFindings', () => {
  it('notes a known bug on the versions that have it, and fails on the others', () => {
    const t = testOn('1.32.3');
    assertNoFindings(t, [itsFinding], { known: [bug] });
    expect(t.facts).to.deep.equal({ knownBugs: [{ id: 'k#1', message: 'port: the sidecar has none' }] });
    expect(() => assertNoFindings(testOn('1.33.0'), [itsFinding], { known: [bug] })).to.throw(FindingsError);
  });

  it('excuses one finding, never the whole test', () => {
    const t = testOn('1.32.3');
    const others = [
      { rule: 'port', message: 'the app has none' },
      { ...itsFinding, rule: 'zone' },
    ];
    expect(() => assertNoFindings(t, [itsFinding, ...others], { known: [bug] })).to.throw('2 findings');
    expect(t.facts.findings).to.deep.equal(others);
  });

  it('flags an expected bug that never shows, unless it is intermittent or fixed in this version', () => {
    const staleOn = (version, row, ...calls) => {
      const t = testOn(version);
      for (const findings of calls) assertNoFindings(t, findings, { known: [row], expect: ['k#1'] });
      return t.facts.staleKnownBugs;
    };
    expect(staleOn('1.32.3', bug, [])).to.deep.equal(['k#1']);
    expect(staleOn('1.32.3', bug, [], [itsFinding], [])).to.equal(undefined);
    expect(staleOn('1.32.3', { ...bug, intermittent: true }, [])).to.equal(undefined);
    expect(staleOn('1.34.3', bug, [])).to.equal(undefined);
  });

  it('refuses a broken table', () => {
    const t = testOn('1.32.3');
    expect(() => assertNoFindings(t, [], { known: [{ ...bug, versions: 'old' }] })).to.throw('semver range');
    expect(() => assertNoFindings(t, [], { known: [bug], expect: ['k#2'] })).to.throw('not in its table');
  });
});

describe('shrinking', () => {
  const lists = fc.array(fc.integer({ min: 0, max: 100 }), { minLength: 1, size: 'medium' });
  const breaking = (rule) => new FindingsError([{ rule, message: '' }]);
  const search = (limits, run) => findCounterexample(fc, lists, 7, { runs: 1_000, time: 10_000, ...limits }, run);

  it('runs a passing case once, and the same one for the same seed', async () => {
    const seen = [];
    for (let round = 0; round < 2; round++)
      expect(await search({}, async (list) => void seen.push(list))).to.equal(undefined);
    expect(seen).to.deep.equal([seen[0], seen[0]]);
  });

  it('finds the smallest case that breaks the same rule', async () => {
    const found = await search({}, async (list) => {
      throw breaking(list.some((item) => item >= 10) ? 'first' : 'another');
    });
    expect(found).to.deep.include({ smallest: [10], cutShort: false });
    expect(found.original.length).to.be.above(1);
  });

  it('stops at its limits, with the failure so far', async () => {
    for (const [limits, most] of [
      [{ runs: 3 }, 4],
      [{ time: 0 }, 1],
    ]) {
      let runs = 0;
      const found = await search(limits, async (list) => {
        runs++;
        if (list.some((item) => item >= 10)) throw breaking('first');
      });
      expect([runs, found.cutShort, found.error.name]).to.deep.equal([most, true, 'FindingsError']);
    }
  });
});
