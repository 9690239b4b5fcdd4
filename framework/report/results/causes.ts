// One outage fails many tests. Failures are grouped by what their errors have in common, so that a reader meets each
// cause once. This orders a report and decides nothing.
import { startOf } from '../../text/index.js';
import { isRed, type TestResult } from './model.js';

export interface Cause {
  /** One line, with an ellipsis wherever its failures differ. */
  summary: string;
  failures: TestResult[];
}

/** The first line of the innermost error, or the rules that an oracle found broken. */
function gistOf({ error, findings = [] }: TestResult): string {
  if (findings.length > 0) return `findings of ${[...new Set(findings.map(({ rule }) => rule))].sort().join(', ')}`;
  const [first = '', ...rest] = `${error?.name}: ${error?.message}`.split('\n');
  const innermost = rest.findLast((line) => line.startsWith('caused by '))?.slice('caused by '.length);
  return startOf(innermost ?? first, 300);
}

// Durations, addresses, paths and generated names.
const PARTICULAR = /\S*[\d/-]\S*(?: m?s\b)?/g;

function keyOf(test: TestResult): string {
  const gist = gistOf(test);
  if (test.findings?.length) return gist;
  // What was asked of a server that is away does not matter, but two assertions on different lines are two causes.
  if (gist.startsWith('ConnectionError:')) return 'ConnectionError';
  const place = gist.startsWith('AssertionError') ? test.error?.location : undefined;
  return JSON.stringify([test.status, gist.replace(PARTICULAR, '…'), place]);
}

function summaryOf(failures: TestResult[]): string {
  const [first = [], ...others] = failures.map((test) => gistOf(test).split(' '));
  const words = first.map((word) => (others.every((other) => other.includes(word)) ? word : '…'));
  return words.join(' ').replace(/…( …)+/g, '…');
}

/** What kept tests from running comes first, then an API server that was away, then the causes with most failures. */
export function causesOf(tests: TestResult[]): Cause[] {
  const groups = new Map<string, TestResult[]>();
  for (const test of tests.filter(isRed)) groups.set(keyOf(test), [...(groups.get(keyOf(test)) ?? []), test]);
  const rank = ([key, [first]]: [string, TestResult[]]) =>
    first?.error?.name === 'SetupError' ? 0 : key === 'ConnectionError' ? 1 : first?.status === 'setup-error' ? 2 : 3;
  return [...groups]
    .sort((a, b) => rank(a) - rank(b) || b[1].length - a[1].length)
    .map(([, failures]) => ({ summary: summaryOf(failures), failures }));
}
