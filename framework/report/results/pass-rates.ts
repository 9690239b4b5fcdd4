import { countOf, type Status, type TestResult, worstFirst } from './model.js';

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
