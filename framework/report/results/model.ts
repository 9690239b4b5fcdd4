import { type Colour, plural } from '../../text/index.js';

export const resultsVersion = 1;

export type Status = 'passed' | 'failed' | 'known-bug' | 'skipped' | 'setup-error';
export type Outcome = 'passed' | 'failed' | 'setup-error' | 'no-tests';

export interface ReportedError {
  name: string;
  message: string;
  /** The frames alone, without the message. */
  stack?: string;
  diff?: string;
  location?: { file: string; line: number };
}

/** One run of one test, or a failed hook. */
export interface TestResult {
  title: string[];
  fullTitle: string;
  status: Status;
  round: number;
  durationMs: number;
  file?: string;
  error?: ReportedError;
  /** How often mocha ran it again before this result. */
  retries?: number;
  skipReason?: string;
  findings?: { rule: string; message: string }[];
  knownBugs?: { id: string; message: string }[];
  staleKnownBugs?: string[];
  notes?: string[];
  /** Relative to the folder of results.json. */
  evidence?: string;
}

export interface Results {
  version: number;
  outcome: Outcome;
  startedAt: string;
  durationMs: number;
  rounds: { done: number; planned: number };
  tests: TestResult[];
}

/** From worst to best. */
export const statuses: Record<Status, { label: string; symbol: string; colour: Colour }> = {
  failed: { label: 'failed', symbol: '✗', colour: 'red' },
  'setup-error': { label: 'set-up error', symbol: '!', colour: 'magenta' },
  'known-bug': { label: 'known bug', symbol: '◆', colour: 'yellow' },
  passed: { label: 'passed', symbol: '✓', colour: 'green' },
  skipped: { label: 'skipped', symbol: '-', colour: 'cyan' },
};

export const worstFirst = Object.keys(statuses) as Status[];

export const outcomeLabels: Record<Outcome, string> = {
  passed: 'Passed',
  failed: 'Failed',
  'setup-error': 'Could not be set up',
  'no-tests': 'No test was executed',
};

export const exitStatuses = { passed: 0, failed: 1, 'setup-error': 2, 'no-tests': 2 } as const;

export function isRed({ status }: TestResult): boolean {
  return status === 'failed' || status === 'setup-error';
}

export function countOf(tests: TestResult[], status: Status): number {
  return tests.filter((test) => test.status === status).length;
}

export function outcomeOf(tests: TestResult[]): Outcome {
  if (countOf(tests, 'failed') > 0) return 'failed';
  if (countOf(tests, 'setup-error') > 0) return 'setup-error';
  return tests.some(({ status }) => status !== 'skipped') ? 'passed' : 'no-tests';
}

/** Such as "2 failed, 1 known bug, 40 passed". */
export function describeCounts(tests: TestResult[]): string {
  const parts = worstFirst.flatMap((status) => {
    const count = countOf(tests, status);
    const { label } = statuses[status];
    const isNoun = !label.endsWith('ed');
    return count > 0 ? [isNoun ? plural(count, label) : `${count} ${label}`] : [];
  });
  return parts.join(', ') || 'no tests';
}

export function errorText({ name, message, diff, stack }: ReportedError): string {
  return [`${name}: ${message}`, diff, stack].filter(Boolean).join('\n\n');
}

/** What there is to say about a test besides its error. */
export function notesOf(test: TestResult): string[] {
  return [
    ...(test.status === 'skipped' && test.skipReason ? [test.skipReason] : []),
    ...(test.knownBugs ?? []).map(({ id, message }) => `known bug ${id}: ${message}`),
    ...(test.staleKnownBugs ?? []).map((id) => `${id} is listed as a known bug here, but did not occur`),
    ...(test.notes ?? []),
    ...(test.retries ? [`retried ${plural(test.retries, 'time')}`] : []),
  ];
}

/** Every round's result of one test. */
export interface TestRuns {
  /** The same for this test in any run. */
  key: string;
  title: string[];
  runs: TestResult[];
  /** The worst of them. */
  status: Status;
}

export function groupRuns(tests: TestResult[]): TestRuns[] {
  const groups = new Map<string, TestRuns>();
  const seen = new Map<string, number>();
  for (const test of tests) {
    // Two tests may share a title; the nth of one round is the nth of the next.
    const inRound = JSON.stringify([test.round, test.title]);
    const nth = (seen.get(inRound) ?? 0) + 1;
    seen.set(inRound, nth);

    const key = JSON.stringify([test.title, nth]);
    const group = groups.get(key) ?? { key, title: test.title, runs: [], status: test.status };
    group.runs.push(test);
    if (worstFirst.indexOf(test.status) < worstFirst.indexOf(group.status)) group.status = test.status;
    groups.set(key, group);
  }
  return [...groups.values()];
}

export function countRuns({ runs }: TestRuns): { passed: number; executed: number } {
  return { passed: countOf(runs, 'passed'), executed: runs.length - countOf(runs, 'skipped') };
}

/** Such as "2/3 (66%)". Rounded down, so that only a perfect record shows 100%. */
export function passRate(test: TestRuns): string {
  const { passed, executed } = countRuns(test);
  return executed === 0 ? 'skipped' : `${passed}/${executed} (${Math.floor((100 * passed) / executed)}%)`;
}
