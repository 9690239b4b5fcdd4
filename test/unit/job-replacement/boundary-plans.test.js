import { expect } from 'chai';
import fc from 'fast-check';
import { boundaryPlans } from '#suites/job-replacement/cases/generated';

describe('the Job plans from boundary values', () => {
  const plans = fc.sample(boundaryPlans(fc), { seed: 1, numRuns: 500, unbiased: true });
  const specs = plans.map(({ spec }) => spec);

  it('reach unset, 0, 1 and the largest value of each number', () => {
    const largest = {
      completions: 2 ** 31 - 1,
      parallelism: 2 ** 31 - 1,
      backoffLimit: 2 ** 31 - 1,
      backoffLimitPerIndex: 2 ** 31 - 1,
      maxFailedIndexes: 10_000,
      activeDeadlineSeconds: 9_223_372_037,
    };
    for (const [field, value] of Object.entries(largest)) {
      expect(
        specs.map((spec) => spec[field]),
        field,
      ).to.include.members([undefined, 0, 1, value]);
    }
    expect(specs.filter(({ completions, suspend }) => completions === 0 && suspend)).not.to.be.empty;
  });

  it('never ask for more than three pods at once', () => {
    for (const { spec, operations } of plans) {
      let current = spec;
      for (const change of [{}, ...operations.map((operation) => operation.spec)]) {
        current = { ...current, ...change };
        expect(Math.min(current.parallelism ?? 1, current.completions ?? Infinity), JSON.stringify(spec)).to.be.at.most(
          3,
        );
      }
    }
  });
});
