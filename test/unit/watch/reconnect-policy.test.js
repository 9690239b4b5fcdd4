import { mock } from 'node:test';
import { expect } from 'chai';
import { ApiError, ConnectionError } from 'kubeproof';
import { ReconnectPolicy } from '#framework/watch/reconnect-policy';
import { rejectionOf } from '../../support/rejection.js';

describe('a server that denies even /readyz after an outage', () => {
  afterEach(() => mock.restoreAll());

  it('is given a minute to start, as it needs on a starved machine', async () => {
    let now = 0;
    mock.method(performance, 'now', () => now);
    const denial = new ApiError(403, 'Forbidden', 'not yet');
    const policy = new ReconnectPolicy({ text: () => Promise.reject(denial) });
    const { signal } = new AbortController();
    await policy.failed(new ConnectionError('down'), signal);
    for (now of [1_000, 20_000, 50_000]) await policy.failed(denial, signal);
    now = 61_000;
    expect(await rejectionOf(policy.failed(denial, signal))).to.equal(denial);
  });
});
