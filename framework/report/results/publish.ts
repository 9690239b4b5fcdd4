import { annotations, appendJobSummary, jobSummary } from './github.js';
import { outcomeOf, type Results, resultsVersion, type TestResult } from './model.js';
import { toReportedError } from './reported-error.js';
import { readResults, writeReports } from './store.js';

export interface Round {
  number: number;
  of: number;
  startedAt: number;
  tests: TestResult[];
}

/** Writes the reports: this round's results, after those of the rounds before it. */
export function publishRound(folder: string, round: Round): Results {
  const earlier = round.number > 1 ? readResults(folder) : undefined;
  const tests = [...(earlier?.tests ?? []), ...round.tests];
  const results: Results = {
    version: resultsVersion,
    outcome: outcomeOf(tests),
    startedAt: earlier?.startedAt ?? new Date(round.startedAt).toISOString(),
    durationMs: (earlier?.durationMs ?? 0) + Date.now() - round.startedAt,
    rounds: { done: (earlier?.rounds.done ?? 0) + 1, planned: round.of },
    tests,
  };
  writeReports(folder, results);

  if (process.env.GITHUB_ACTIONS) for (const line of annotations(round.tests)) console.log(line);
  if (round.number === round.of) appendJobSummary(jobSummary(results));
  return results;
}

/** The result of something that is not a test, but kept the tests from running. */
export function setupErrorResult(title: string, error: unknown, round = 1): TestResult {
  return {
    title: [title],
    fullTitle: title,
    status: 'setup-error',
    round,
    durationMs: 0,
    error: toReportedError(error),
  };
}

/** Writes the reports of a run that ended before its first test. */
export function reportSetupError(folder: string, error: unknown): void {
  publishRound(folder, { number: 1, of: 1, startedAt: Date.now(), tests: [setupErrorResult('setting up', error)] });
}
