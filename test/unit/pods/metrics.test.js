import { expect } from 'chai';
import { parseMetrics } from '#framework/pods/index';

describe('Prometheus metrics', () => {
  const metrics = parseMetrics(
    [
      '# TYPE calls counter',
      'calls{code="200",path="/a} \\"b\\",\\n\\\\n"} 1e3 1700000000000',
      'calls{code="500",} 2\r',
      'calls_sum NaN',
      'top +Inf',
      '',
    ].join('\n'),
  );

  it('reads escapes, timestamps and special values', () => {
    expect(metrics.samples[0]).to.deep.equal({
      name: 'calls',
      labels: { code: '200', path: '/a} "b",\n\\n' },
      value: 1000,
    });
    expect(metrics.samples.slice(2).map(({ value }) => value)).to.deep.equal([NaN, Infinity]);
  });

  it('sums the samples of exactly that name which have the labels', () => {
    expect([
      metrics.sum('calls'),
      metrics.sum('calls', { code: '500' }),
      metrics.sum('calls', { code: '404' }),
    ]).to.deep.equal([1002, 2, 0]);
  });

  it('refuses a page that is not metrics', () => {
    expect(() => parseMetrics('not found')).to.throw(/not in Prometheus' text format: not found/);
  });
});
