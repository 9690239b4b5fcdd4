import { expect } from 'chai';
import { PermanentError, retry } from 'kubeproof';
import { rejectionOf } from '../../support/rejection.js';

const fail = (message) => Promise.reject(new Error(message));

describe('retry', () => {
  it("goes past p-retry's ten retries and past TypeErrors, and resolves with the value", async () => {
    const value = await retry.untilSuccess(({ attempt }) => (attempt < 15 ? undefined : { ip: attempt }).ip, {
      delay: 0,
    });
    expect(value).to.equal(15);
  });

  it('backs off from 10 ms to 160 ms', async () => {
    const times = [];
    await retry.until(() => times.push(performance.now()) === 8);
    const pauses = times.slice(1).map((time, index) => time - times[index]);
    [10, 20, 40, 80, 160, 160, 160].forEach((least, index) => expect(pauses[index]).to.be.at.least(least - 2));
    expect(Math.min(...pauses.slice(5))).to.be.below(320);
  });

  it('converges only on successes in a row, with a pause between them', async () => {
    const times = [];
    const flaky = ({ attempt }) => (times.push(performance.now()) === 3 ? fail('flap') : attempt);
    expect(await retry.untilSuccess(flaky, { converge: 3, delay: 20 })).to.equal(6);
    expect(times[5] - times[3]).to.be.at.least(36);
  });

  it('counts every attempt against maxAttempts', async () => {
    let calls = 0;
    const error = await rejectionOf(retry.until(() => ++calls % 2 === 0, { converge: 2, maxAttempts: 4, delay: 0 }));
    expect(calls).to.equal(4);
    expect(error.message).to.match(/ran out of attempts after 4 attempts.*the last 1 succeeded, but 2 in a row/s);
  });

  it("lists the distinct errors, and points at the caller's line", async () => {
    const error = await rejectionOf(
      retry.untilSuccess(({ attempt }) => fail(attempt < 3 ? 'refused' : '503'), { maxAttempts: 5, delay: 0 }),
    );
    expect(error.message).to.match(/3× 503\n {2}2× refused/);
    expect(error.stack.split('\n').find((line) => line.startsWith('    at'))).to.include('retry.test.js');
  });

  it('stops at a permanent error', async () => {
    const permanent = new PermanentError('no such host');
    const error = await rejectionOf(retry.untilSuccess(() => Promise.reject(permanent)));
    expect(error.message).to.match(/permanent error after 1 attempt.*no such host/s);
    expect(error.cause).to.equal(permanent);
  });

  it('cuts off a hung attempt at the deadline', async () => {
    let given;
    const error = await rejectionOf(
      retry.untilSuccess(({ signal }) => new Promise(() => (given = signal)), { timeout: 50 }),
    );
    expect(given.aborted).to.equal(true);
    expect(error.message).to.match(/timed out.*attempt 1 had not finished/s);
  });

  it("ends with the caller's reason when aborted", async () => {
    const reason = new Error('enough');
    expect(await rejectionOf(retry.until(() => true, { signal: AbortSignal.abort(reason) }))).to.equal(reason);
  });

  it('says what it waited for', async () => {
    const error = await rejectionOf(retry.until(() => false, { maxAttempts: 2, description: 'the port is open' }));
    expect(error.message).to.include('2× not yet true: the port is open');
  });

  it('takes only true for true', async () => {
    expect((await rejectionOf(retry.until(() => 'yes', { maxAttempts: 1 }))).message).to.include(
      "returned 'yes', not true",
    );
  });

  it('refuses options that could never succeed', async () => {
    expect((await rejectionOf(retry.until(() => true, { converge: 3, maxAttempts: 2 }))).message).to.match(
      /at least 3/,
    );
    expect((await rejectionOf(retry.until(() => true, { converge: 0 }))).message).to.match(/converge must be/);
  });
});
