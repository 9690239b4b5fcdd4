// p-retry makes, counts and spaces the attempts. This adds what a test needs of them: a deadline that cuts off a hung
// attempt, successes in a row, and a failure that lists every distinct error. A success that is not yet enough is handed
// to p-retry as a failure that does not lengthen the back-off.
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import pRetry, { AbortError, type RetryContext } from 'p-retry';
import {
  abortable,
  beginCheck,
  captureCallSite,
  startDeadline,
  step,
  type WaitOptions,
  within,
} from '../scope/index.js';
import {
  ArgumentError,
  checkArguments,
  firstOf,
  formatDuration,
  indent,
  is,
  messageOf,
  optionsOf,
  plural,
  satisfying,
  terminalText,
  waitOptions,
  wholeNumber,
} from '../text/index.js';
import { hasPassed } from './assertions.js';

/** How long, and how often, to try. */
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

/** What each attempt is given. */
export interface Attempt {
  /** Aborts at the deadline. Pass it on, so that a hung call is cut off. */
  signal: AbortSignal;
  /** Counts from 1. */
  attempt: number;
}

/** Throw this from an attempt to stop retrying: trying again cannot help. */
export class PermanentError extends Error {
  override readonly name = 'PermanentError';
}

/** The attempts did not succeed. It counts each distinct error, and has the last as its `cause`. */
export class RetryError extends Error {
  override readonly name = 'RetryError';
}

const MOST_KEPT = 100;
const MOST_SHOWN = 8;

/** Counts the distinct errors of a retry. The last one alone often hides the cause. */
class ErrorTally {
  last: unknown;
  private readonly counts = new Map<string, number>();

  add(error: unknown): void {
    this.last = error;
    const message = messageOf(error);
    const count = this.counts.get(message) ?? 0;
    this.counts.delete(message);
    this.counts.set(message, count + 1);
    if (this.counts.size > MOST_KEPT) this.counts.delete([...this.counts.keys()][1] as string);
  }

  /** The most recent first. */
  lines(): string[] {
    const entries = [...this.counts].reverse();
    return firstOf(
      entries.map(([message, count]) => `${count}× ${indent(message, 3).trimStart()}`),
      MOST_SHOWN,
    );
  }
}

const DEFAULT_TIMEOUT = 30_000;
const FIRST_DELAY = 10;
const LONGEST_DELAY = 160;
const NOT_CONVERGED = new Error('more successes in a row are needed');

const isPermanent = (error: unknown): boolean =>
  error instanceof PermanentError || error instanceof ArgumentError || error instanceof AbortError;

const retryOptions = {
  ...waitOptions,
  delay: is.duration,
  converge: wholeNumber(1),
  maxAttempts: satisfying(
    (value) => value === Infinity || (Number.isInteger(value) && Number(value) > 0),
    'a whole number of at least 1',
  ),
  title: is.name,
};

async function makeAttempts<T>(fn: (attempt: Attempt) => T | Promise<T>, options: RetryOptions): Promise<T> {
  const { delay, converge = 1, maxAttempts = Infinity, title = 'retry' } = options;
  if (maxAttempts < converge) {
    throw new ArgumentError(`maxAttempts must be at least ${converge}, or success is impossible; it is ${maxAttempts}`);
  }
  const atCallSite = captureCallSite();
  const leaveCheck = beginCheck('all');
  const deadline = startDeadline(options, DEFAULT_TIMEOUT);
  const { signal } = deadline;
  const errors = new ErrorTally();
  let attempts = 0;
  let streak = 0;
  let inAttempt = false;

  async function attempt(number: number): Promise<T> {
    attempts = number;
    inAttempt = true;
    let value: T;
    try {
      value = await abortable(fn({ signal, attempt: number }), signal);
    } catch (cause) {
      // p-retry would give up on a TypeError, which is what reading a field that is not there yet throws.
      throw new Error('attempt failed', { cause });
    }
    if (++streak < converge) throw NOT_CONVERGED;
    return value;
  }

  async function onFailedAttempt({ error }: RetryContext): Promise<void> {
    signal.throwIfAborted();
    inAttempt = false;
    if (error === NOT_CONVERGED) return sleep(delay ?? LONGEST_DELAY, undefined, { signal });
    streak = 0;
    errors.add(error.cause);
  }

  function failure(): RetryError {
    const why = deadline.expired
      ? 'timed out'
      : attempts >= maxAttempts
        ? 'ran out of attempts'
        : 'met a permanent error';
    const overload = deadline.expired && deadline.overload();
    const lines = [
      ...(inAttempt ? [`attempt ${attempts} had not finished`] : []),
      ...(streak > 0 ? [`the last ${streak} succeeded, but ${converge} in a row are needed`] : []),
      ...errors.lines(),
      ...(overload ? [overload] : []),
    ];
    const headline = `${title} ${why} after ${plural(attempts, 'attempt')} in ${formatDuration(deadline.elapsed())}`;
    return new RetryError(terminalText(`${headline}\n\n${indent(lines.join('\n'))}\n`), { cause: errors.last });
  }

  const run = (): Promise<T> =>
    pRetry(attempt, {
      signal,
      retries: Infinity,
      minTimeout: delay ?? FIRST_DELAY,
      maxTimeout: delay ?? LONGEST_DELAY,
      factor: delay === undefined ? 2 : 1,
      onFailedAttempt,
      shouldConsumeRetry: ({ error }) => error !== NOT_CONVERGED,
      shouldRetry: ({ error: { cause } }) => attempts < maxAttempts && !isPermanent(cause),
    }).catch(() => {
      throw signal.aborted && !deadline.expired ? signal.reason : atCallSite(failure());
    });
  const value = await step(title, run, 'wait').finally(() => deadline.cancel());
  const once = async (signal: AbortSignal): Promise<void> => {
    try {
      await fn({ signal, attempt: attempts + 1 });
    } catch (cause) {
      throw atCallSite(
        new RetryError(terminalText(`${title} passed, but that did not last: ${messageOf(cause)}`), { cause }),
      );
    }
  };
  leaveCheck(() => within(`still true: ${title}`, {}, once));
  return value;
}

async function untilSuccess<T>(fn: (attempt: Attempt) => T | Promise<T>, options: RetryOptions = {}): Promise<T> {
  checkArguments('retry.untilSuccess', arguments, { fn: is.callback, options: optionsOf(retryOptions) });
  return makeAttempts(fn, options);
}

async function until(
  check: (attempt: Attempt) => unknown,
  options: RetryOptions & { description?: string } = {},
): Promise<void> {
  checkArguments('retry.until', arguments, {
    check: is.callback,
    options: optionsOf({ ...retryOptions, description: is.name }),
  });
  await makeAttempts(async (attempt) => {
    const result: unknown = await check(attempt);
    if (hasPassed(check, result, undefined)) return;
    throw new Error(
      result === false && options.description
        ? `not yet true: ${options.description}`
        : `returned ${inspect(result)}, not true`,
    );
  }, options);
}

/** For what cannot be watched, such as traffic. */
export const retry = {
  /** Calls `fn` until it does not throw, and resolves with its value. */
  untilSuccess,
  /** Calls `fn` until it returns `true`, or gets through its assertions. */
  until,
};
