import { expect } from 'chai';
import { causesOf } from '#framework/report/results/causes';
import { failureList } from '#framework/report/results/console';
import { redNight } from '../../support/red-night.js';

describe('the causes of many failures', () => {
  it('are few, with what ended the run and an outage on top', () => {
    expect(causesOf(redNight()).map(({ summary, failures }) => `${failures.length} ${summary}`)).to.eql([
      '1 SetupError: the cluster is down',
      '17 ConnectionError: GET … no answer',
      '7 WaitError: pods in … are not ready after … s',
      '4 findings of active',
      '1 AssertionError: expected 1 to equal 2',
      '1 AssertionError: expected 1 to equal 2',
    ]);
  });

  it('shorten the console, which still names every failure', () => {
    const text = failureList(redNight(), (_, plain) => plain).join('\n');
    expect(text.match(/^\d+\) /gm)).to.have.length(31);
    expect(text).to.include('17 with one cause').and.include('GET /api/1:').and.not.include('GET /api/2:');
  });
});
