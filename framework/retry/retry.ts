import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import pRetry, { AbortError } from 'p-retry';
import { abortable, assertDuration, captureCallSite, startDeadline, step, type WaitOptions } from '../scope/index.js';
import { formatDuration, indent, plural, redact } from '../text/index.js';
import { ErrorTally, PermanentError, RetryError } from './errors.js';

export interface RetryOptions extends WaitOptions {
  /** A fixed pause between attempts. By default it starts at 10 ms and doubles to 160 ms. */
  delay?: number;
  /** How many attempts in a row must succeed. */
  converge?: number;
  /** How many attempts may be made in all. */
  maxAttempts?: number;
  /** What is being waited for, for the trace and the error. */
  title?: string;
}

export interface Attempt {
  /** Aborts at the deadline. Pass it on, so that a hung call is cut off. */
  signal: AbortSignal;
  /** Counts from 1. */
  attempt: number;
}

const DEFAULT_TIMEOUT = 30_000;
const FIRST_DELAY = 10;
const LONGEST_DELAY = 160;

function validate({ delay = 0, converge = 1, maxAttempts = Infinity }: RetryOptions): void {
  assertDuration('delay', delay);
  if (!Number.isInteger(converge) || converge < 1) {
    throw new TypeError(`converge must be a whole number of at least 1, not ${inspect(converge)}`);
  }
  if (typeof maxAttempts !== 'number' || !(maxAttempts >= converge)) {
    throw new TypeError(
      `maxAttempts must be at least ${converge}, or success is impossible; it is ${inspect(maxAttempts)}`,
    );
  }
}

async function untilSuccess<T>(fn: (attempt: Attempt) => T | Promise<T>, options: RetryOptions = {}): Promise<T> {
  validate(options);
  const { delay, converge = 1, maxAttempts = Infinity, title = 'retry' } = options;
  const atCallSite = captureCallSite();
  const deadline = startDeadline(options, DEFAULT_TIMEOUT);
  const { signal } = deadline;
  const errors = new ErrorTally();
  let attempts = 0;
  let streak = 0;
  let inAttempt = false;

  async function attempt(): Promise<T> {
    if (attempts >= maxAttempts) throw new AbortError('no attempts left');
    inAttempt = true;
    try {
      return await abortable(fn({ signal, attempt: ++attempts }), signal);
    } catch (error) {
      signal.throwIfAborted();
      streak = 0;
      errors.add(error);
      if (error instanceof PermanentError || error instanceof AbortError) throw new AbortError(error);
      // p-retry would give up on a TypeError, which is what reading a field that is not there yet throws.
      throw new Error('attempt failed', { cause: error });
    } finally {
      inAttempt = signal.aborted;
    }
  }

  async function successesInARow(): Promise<T> {
    for (;;) {
      const value = await attempt();
      if (++streak >= converge) return value;
      await sleep(delay ?? LONGEST_DELAY, undefined, { signal });
    }
  }

  function failure(): RetryError {
    const why = deadline.expired
      ? 'timed out'
      : attempts >= maxAttempts
        ? 'ran out of attempts'
        : 'met a permanent error';
    const lines = [
      ...(inAttempt ? [`attempt ${attempts} had not finished`] : []),
      ...(streak > 0 ? [`the last ${streak} succeeded, but ${converge} in a row are needed`] : []),
      ...errors.lines(),
    ];
    const headline = `${title} ${why} after ${plural(attempts, 'attempt')} in ${formatDuration(deadline.elapsed())}`;
    return new RetryError(redact(`${headline}\n\n${indent(lines.join('\n'))}\n`), { cause: errors.last });
  }

  const schedule = { retries: maxAttempts - 1, minTimeout: delay ?? FIRST_DELAY, maxTimeout: delay ?? LONGEST_DELAY };
  const run = async (): Promise<T> => {
    try {
      return await pRetry(successesInARow, { ...schedule, factor: delay === undefined ? 2 : 1, signal });
    } catch {
      throw signal.aborted && !deadline.expired ? signal.reason : atCallSite(failure());
    } finally {
      deadline.cancel();
    }
  };
  return step(title, run, 'wait');
}

async function until(fn: (attempt: Attempt) => boolean | Promise<boolean>, options?: RetryOptions): Promise<void> {
  await untilSuccess(async (attempt) => {
    const result: unknown = await fn(attempt);
    if (result !== true) throw new Error(`returned ${inspect(result)}, not true`);
  }, options);
}

/** For what cannot be watched, such as traffic. */
export const retry = {
  /** Calls `fn` until it does not throw, and resolves with its value. */
  untilSuccess,
  /** Calls `fn` until it returns `true`. */
  until,
};
