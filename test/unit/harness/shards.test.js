import { expect } from 'chai';
import fc from 'fast-check';
import { parseShard, shareOf } from '#framework/harness/selection';

describe('shards', () => {
  it('cover every test exactly once, and evenly, even where titles repeat', () => {
    const property = fc.property(
      fc.array(fc.string({ maxLength: 2 })),
      fc.integer({ min: 1, max: 9 }),
      (titles, count) => {
        const tests = titles.map((title) => ({ title }));
        const shares = Array.from({ length: count }, (_, at) =>
          shareOf(tests, titles[0] ?? '', { index: at + 1, count }),
        );
        expect(shares.flat()).to.have.members(tests);
        const sizes = shares.map(({ length }) => length);
        expect(Math.max(...sizes) - Math.min(...sizes)).to.be.at.most(1);
      },
    );
    fc.assert(property, { seed: 1 });
  });

  it('are written I/N, with I from 1 to N', () => {
    expect(parseShard('2/3')).to.deep.equal({ index: 2, count: 3 });
    for (const text of ['0/3', '4/3', '1', '1/0', 'a/b', '1/2/3']) expect(() => parseShard(text)).to.throw('not valid');
  });
});
