import { inspect } from 'node:util';
import { messageOf } from '../text/index.js';

/** Passes by returning `true` or a chai assertion that did not throw. */
export type Check<V> = (value: V) => unknown;

export interface Outcome {
  passed: boolean;
  /** Why not. */
  detail: string;
  /** It neither passed nor plainly said no, so `never` must not take it for a no. */
  broken: boolean;
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

function mismatchOf(error: Error & { actual?: unknown; expected?: unknown; showDiff?: boolean }): string {
  const { message, actual, expected, showDiff } = error;
  // chai cuts objects short in its own message.
  if (!showDiff || !isObject(actual) || !isObject(expected)) return message;
  const show = (value: unknown): string => inspect(value, { depth: 4, maxArrayLength: 20, breakLength: 100 });
  return `${message}\nexpected ${show(expected)}\nactual   ${show(actual)}`;
}

export function evaluate<V>(check: Check<V>, value: V): Outcome {
  const failed = (detail: string, broken: boolean): Outcome => ({ passed: false, detail, broken });
  let result: unknown;
  try {
    result = check(value);
  } catch (error) {
    const isAssertion = error instanceof Error && error.name === 'AssertionError';
    return isAssertion ? failed(mismatchOf(error), false) : failed(`the check threw: ${messageOf(error)}`, true);
  }
  if (isObject(result) && typeof result.then === 'function') {
    // Its outcome is reported as this misuse, and must not also end the process.
    Promise.resolve(result).catch(() => undefined);
    return failed('the check returned a promise; it must be synchronous (retry takes asynchronous ones)', true);
  }
  if (result === true || (isObject(result) && '__flags' in result)) return { passed: true, detail: '', broken: false };
  if (result === false) return failed('the check returned false', false);
  return failed(`the check returned ${inspect(result, { depth: 0 })}; return a boolean or a chai assertion`, true);
}

/** A check's source on one line, which is usually the best name that it has. */
export function describeCheck(check: Check<never>): string {
  const source = String(check).replace(/\s+/g, ' ');
  return source.length > 160 ? `${source.slice(0, 160)}…` : source;
}
