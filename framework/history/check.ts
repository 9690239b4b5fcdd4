import { inspect, stripVTControlCharacters } from 'node:util';
import { countAssertions, hasPassed, isFailedAssertion, noteUncounted } from '../retry/index.js';
import type { WaitOptions } from '../scope/index.js';
import { ArgumentError, is, messageOf, plural, waitOptions } from '../text/index.js';

/** Passes by returning `true` or by getting through the assertions in it, of any library. */
export type Check<V> = (value: V) => unknown;

/** The options of whatever takes a check. */
export interface CheckOptions extends WaitOptions {
  /** What the check requires, such as `'two pods serve'`. A failure shows it instead of the check's source. */
  description?: string;
}

/** The options of whatever waits for a check to pass. */
export interface EventuallyOptions extends CheckOptions {
  /** Lets the check pass while nothing matches, which it otherwise cannot: `every` is true of a misspelt selector. */
  allowEmpty?: boolean;
}

export const checkOptions = { ...waitOptions, description: is.name };
export const eventuallyOptions = { ...checkOptions, allowEmpty: is.flag };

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

/** Whole objects are listed by whoever reports the failure. A view's derived value is shown here. */
function describeValue(value: unknown): string {
  const areObjects = Array.isArray(value) && value.every((one) => isObject(one) && 'metadata' in one);
  return areObjects
    ? plural(value.length, 'object')
    : inspect(value, { depth: 2, maxArrayLength: 10, breakLength: 100 });
}

/** Throws an `ArgumentError` for a check that could not pass in any state, so that nobody waits for it. */
export function evaluate<V>(check: Check<V>, value: V, description?: string): Outcome {
  const failed = (detail: string, broken: boolean): Outcome => ({ passed: false, detail, broken });
  const before = countAssertions();
  const counted = (): number | undefined => (before === undefined ? undefined : (countAssertions() ?? 0) - before);
  let result: unknown;
  try {
    result = check(value);
  } catch (error) {
    if (error instanceof ArgumentError) throw error;
    if (!isFailedAssertion(error)) return failed(`the check threw: ${messageOf(error)}`, true);
    if (!counted()) noteUncounted(check);
    return failed(stripVTControlCharacters(mismatchOf(error)), false);
  }
  if (isObject(result) && typeof result.then === 'function') {
    // Its outcome is reported as this misuse, and must not also end the process.
    Promise.resolve(result).catch(() => undefined);
    throw new ArgumentError(
      'the check returned a promise; it must be synchronous\n  fix: remove `async`, or use retry.until',
    );
  }
  if (hasPassed(check, result, counted())) return { passed: true, detail: '', broken: false };
  if (result === false)
    return failed(description ? `this is not true of ${describeValue(value)}` : 'the check returned false', false);
  return failed(
    `the check returned ${inspect(result, { depth: 0 })}; return a boolean, or end its assertions with \`return true\``,
    true,
  );
}

/** Its description, or else its source on one line. */
export function describeCheck(check: Check<never>, description?: string): string {
  if (description) return description;
  const source = String(check).replace(/\s+/g, ' ');
  return source.length > 160 ? `${source.slice(0, 160)}…` : source;
}
