import { expect } from 'chai';
import fc from 'fast-check';
import { namePrefix } from '#framework/cluster/apply';
import { mergePatch, revert } from '#framework/cleanup/edits';

const objectWith = (spec) => ({ metadata: {}, spec });
const isRecord = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

// RFC 7386.
function applyMergePatch(target, patch) {
  if (!isRecord(patch)) return patch;
  const result = isRecord(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = applyMergePatch(result[key], value);
  }
  return result;
}

describe('taking an edit back', () => {
  const { spec } = fc.letrec((tie) => ({
    spec: fc.dictionary(
      fc.constantFrom('a', 'b', 'c'),
      fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(fc.nat(1), { maxLength: 2 }), tie('spec')),
      { noNullPrototype: true },
    ),
  }));
  const object = spec.map(objectWith);

  it('restores the first state after any series of edits', () => {
    const restores = fc.property(fc.array(object, { minLength: 2, maxLength: 4 }), (states) => {
      const edits = states.slice(1).map((after, index) => ({ before: states[index], after }));
      const current = states.at(-1);
      expect(applyMergePatch(current, mergePatch(current, revert(current, edits)))).to.deep.equal(states[0]);
    });
    fc.assert(restores, { seed: 8, numRuns: 1_000 });
  });

  it("leaves somebody else's later changes", () => {
    const edit = {
      before: objectWith({ ours: 1, theirs: 1 }),
      after: objectWith({ ours: 2, theirs: 1, added: { ours: 1 } }),
    };
    const current = objectWith({ ours: 2, theirs: 2, added: { ours: 1, theirs: 1 } });
    expect(revert(current, [edit]).spec).to.deep.equal({ ours: 1, theirs: 2, added: { theirs: 1 } });
  });

  it('restores everything when the result of the edit is not known', () => {
    expect(revert(objectWith({ a: 2, b: 2 }), [{ before: objectWith({ a: 1 }) }]).spec).to.deep.equal({ a: 1 });
  });
});

describe("a namespace's prefix", () => {
  it('is a valid start of a name, whatever the text', () => {
    const isValid = fc.property(fc.string({ unit: 'grapheme', maxLength: 200, size: 'max' }), (text) => {
      expect(`${namePrefix(text)}x7k2q`).to.match(/^[a-z\d][a-z\d-]{0,61}[a-z\d]$/);
    });
    fc.assert(isValid, { seed: 1 });
    expect(namePrefix('Café: serves traffic!')).to.equal('cafe-serves-traffic-');
  });

  it('stays clear of the names that Kubernetes reserves', () => {
    expect(namePrefix('kube-proxy restarts')).to.equal('test-kube-proxy-restarts-');
  });
});
