import { expect } from 'chai';
import fc from 'fast-check';
import { matchesSelector, SelectorError } from 'kubeproof';
import { selectorOf } from '#framework/objects/index';

describe('selectors', () => {
  const labels = { app: 'web', 'example.test/tier': '', size: '5' };

  it("understand all of kubectl's syntax", () => {
    const matching = [
      '',
      'app',
      'app=web',
      ' app == web , size>4',
      'app in (db, web),!x',
      'x!=y',
      'x notin (y)',
      'example.test/tier=',
    ];
    const others = [
      'x',
      '!app',
      'app=db',
      'app!=web',
      'size<5',
      'app>1',
      'app notin (web)',
      'x in (y)',
      'x=',
      'constructor',
    ];
    expect(matching.filter((selector) => !matchesSelector(selector, labels))).to.eql([]);
    expect(others.filter((selector) => matchesSelector(selector, labels))).to.eql([]);
  });

  it('refuse what the API server refuses', () => {
    const bad = [
      'app=web,',
      'app in web',
      'app: web',
      'app=a b',
      '=web',
      '!app=web',
      'size>big',
      'a/b/c',
      'app===x',
      { app: 'a,b=c' },
      { port: 80 },
    ];
    for (const selector of bad)
      expect(() => matchesSelector(selector, labels), JSON.stringify(selector)).to.throw(SelectorError);
  });

  it("mean the same as text as in a workload's spec", () => {
    const word = fc.constantFrom('a', 'b', 'in', 'notin');
    const operator = fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist');
    const expression = fc.record({ key: word, operator, values: fc.array(word, { minLength: 1 }) });
    const holds = (given, { key, operator, values }) =>
      ({
        In: values.includes(given[key]),
        NotIn: !values.includes(given[key]),
        Exists: key in given,
        DoesNotExist: !(key in given),
      })[operator];
    fc.assert(
      fc.property(fc.array(expression, { maxLength: 3 }), fc.dictionary(word, word), (matchExpressions, given) => {
        expect(matchesSelector(selectorOf({ matchExpressions }), given)).to.equal(
          matchExpressions.every((one) => holds(given, one)),
        );
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});
