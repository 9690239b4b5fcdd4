import { expect } from 'chai';
import { startTimeoutError } from '#framework/kind/startup-check';
import { noteStrain } from '#framework/scope/overload';

describe('a start that timed out', () => {
  it('names the overload, and then gives no advice on the config', () => {
    noteStrain({ from: 1_000, to: 2_000, measure: 'start-up', severity: 70, description: 'CPU load 70' });
    const { problem, fix } = startTimeoutError('it did not start in time', 'details', 1_500, 'look at the config');
    expect(problem).to.include('CPU load 70');
    expect(fix).to.include('less busy').and.not.include('config');
  });
});
