// Most assertions return nothing when they pass, and so does `([m]) => m.data?.done` while it is not done. Waits,
// histories and `retry.until` tell the two apart here, by two witnesses. jest's and vitest's `expect` count their calls,
// and our plugin counts chai's. `node:assert` counts nothing, and a count says nothing across an `await`, so the check's
// source is read too, for an assertion that it cannot get past without running. The source also shows a check that
// answers with a value of its own, whose `undefined` is never a pass. When neither witness can tell, it does not pass.
import { ArgumentError, isRecord } from '../text/index.js';

type Counter = { assertionCalls?: number } | undefined;
type Runners = Record<symbol, { state: Counter } | undefined> & {
  __vitest_worker__?: { current?: { context?: { _local?: boolean; expect: { getState(): Counter } } } };
};
type Style = 'asserts' | 'may assert' | 'calls' | 'answers' | 'asserts nothing';

const COMMENT_OR_STRING = /\/\/.*|\/\*[^]*?\*\/|(["'`])(?:\\[^]|(?!\1)[^\\])*\1/g;
// `§` stands for a pair of brackets and all in it. Compilers rename imports, as in `_assert.default` or `_import.expect`.
const EXPECT = /^([\w$]+\.)?expect§(\.\w+§?)+$/;
const ASSERT =
  /^(?!console)([\w$]+[._]|_)?assert([A-Z_\d]\w*)?(\.\w+)*§$|^([\w$]+\.)*(ok|equal|(not|deep|strict)\w*Equal|default\.match)§$/;

const styles = new WeakMap<object, Style>();
const threwUncounted = new WeakSet<object>();

/** How many of chai's assertions have run, once our plugin is there to count them. */
export const chaiCounter: NonNullable<Counter> = {};

export function countAssertions(): number | undefined {
  const runners = globalThis as unknown as Runners;
  const test = runners.__vitest_worker__?.current?.context;
  // vitest keeps its count under jest's name, but another for the `expect` that it hands to each test.
  const counters = [
    chaiCounter,
    runners[Symbol.for('$$jest-matchers-object')]?.state,
    test?._local ? test.expect.getState() : undefined,
  ];
  const counts = counters.flatMap((counter) => counter?.assertionCalls ?? []);
  return counts.length > 0 ? counts.reduce((sum, count) => sum + count) : undefined;
}

/** Whether `error` is an assertion's plain "no", and not a broken check. */
export function isFailedAssertion(error: unknown): error is Error {
  return (
    isRecord(error) &&
    (error.name === 'AssertionError' || 'matcherResult' in error || error.constructor?.name === 'JestExtendError')
  );
}

/** A check whose assertion failed without being counted will pass without being counted too. */
export const noteUncounted = (check: object): void => void threwUncounted.add(check);

function collapse(text: string, innermost: RegExp, mark: string): string {
  const shorter = text.replace(innermost, mark);
  return shorter === text ? text : collapse(shorter, innermost, mark);
}

function readStyle(source: string): Style {
  const code = source
    .replace(COMMENT_OR_STRING, '')
    .replace(/\(0,\s*([\w$.]+)\)/g, '$1')
    .replace(/\s+(?=\.)|\bawait\b/g, '');
  const body = collapse(code, /\([^()]*\)/g, '§')
    .replace(/^[^{]*?(=>|(?={))/, '')
    .trim();
  const block = /^{([^]*)}$/.exec(body)?.[1];
  const statements = collapse(block ?? body, /{[^{}]*}/g, ';')
    .split(';')
    .map((one) => one.trim())
    .filter(Boolean);
  const isAssertion = (statement: string): boolean => EXPECT.test(statement) || ASSERT.test(statement);
  if (statements.some((one) => /^(return +)?([\w$]+\.)?expect§$/.test(one))) return 'asserts nothing';
  if (block === undefined) {
    if (isAssertion(body)) return 'asserts';
    return /expect§|(forEach|default)§$/.test(body) ? 'may assert' : /^[\w$.§]+§$/.test(body) ? 'calls' : 'answers';
  }
  const returned = Array.from(block.matchAll(/\breturn\b([^;}]*)/g), ([, value = '']) => value.trim());
  const last = statements.at(-1)?.replace(/^return\s+/, '') ?? '';
  if (returned.at(-1) === last && isAssertion(last)) returned.pop();
  if (returned.some((value) => value !== '' && value !== 'false') || block.includes('[native code]')) return 'answers';
  return !returned.includes('') && [...statements, last].some(isAssertion) ? 'asserts' : 'may assert';
}

/**
 * Whether a check that returned `result` has passed. `counted` is how many assertions ran in it, if they could be counted.
 * Throws an `ArgumentError` if waiting for it is no use.
 */
export function hasPassed(check: (value: never) => unknown, result: unknown, counted: number | undefined): boolean {
  if (result !== undefined && !(isRecord(result) && '__flags' in result)) return result === true;
  const style = styles.get(check) ?? readStyle(String(check));
  styles.set(check, style);
  if (style === 'asserts nothing') {
    throw new ArgumentError(
      'the check calls expect() and asserts nothing\n  fix: add a matcher, or return the condition',
    );
  }
  if (result !== undefined || style === 'asserts' || (style !== 'answers' && counted)) return true;
  const mayYetCount = counted !== undefined && /\bexpect\b/.test(String(check));
  if (style === 'answers' || (!threwUncounted.has(check) && (style === 'calls' || mayYetCount))) return false;
  throw new ArgumentError(
    'the check returned nothing, and no assertion could be seen to run in it\n  fix: end it with `return true`',
  );
}
