// Reads and writes a run's three reports. A report that cannot be written becomes a set-up error in those that can, so
// that no report, and no exit status, is green when another is missing.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as v from 'valibot';
import type { StoredFormat } from '../../os/index.js';
import { is, listOf, messageOf, oneOf, progress, SetupError, wholeNumber } from '../../text/index.js';
import {
  assertReplaceable,
  attemptAll,
  makeFolder,
  MOVE_IT,
  OWN_PAGE,
  readArtifact,
  removeEvidence,
  writeArtifact,
} from '../artifacts.js';
import { annotations, appendJobSummary, jobSummary } from './github.js';
import { junitXml, OWN_JUNIT } from './junit.js';
import {
  countRuns,
  exitStatuses,
  groupRuns,
  outcomeOf,
  type Results,
  resultsVersion,
  type TestResult,
  worstFirst,
} from './model.js';
import { resultsPage } from './page.js';
import { toReportedError } from './reported-error.js';

export const testResultSchema = v.looseObject({
  title: listOf(is.text),
  status: oneOf(...worstFirst),
  round: wholeNumber(1),
  durationMs: v.number(),
  error: v.optional(v.looseObject({ name: is.text, message: is.text })),
  evidence: v.optional(is.text),
});

const resultsFormat: StoredFormat = {
  name: 'results file',
  version: resultsVersion,
  schema: v.looseObject(
    {
      version: v.literal(resultsVersion),
      outcome: oneOf(...Object.keys(exitStatuses)),
      rounds: v.looseObject({ done: wholeNumber(), planned: wholeNumber(1) }),
      tests: listOf(testResultSchema),
    },
    'is missing, so it may not have been written by kubeproof',
  ),
  fix: MOVE_IT,
};

const signatures = { 'results.json': resultsFormat, 'junit.xml': OWN_JUNIT, 'index.html': OWN_PAGE };

export function readResults(folder: string): Results | undefined {
  return readArtifact(join(folder, 'results.json'), resultsFormat);
}

/** Removes the last run's reports and the evidence that they name, so that neither is taken for this run's. */
export function clearReports(folder: string): void {
  makeFolder(folder);
  for (const [name, signature] of Object.entries(signatures)) assertReplaceable(join(folder, name), signature);
  for (const { evidence } of readResults(folder)?.tests ?? []) if (evidence) removeEvidence(folder, evidence);
  for (const name of Object.keys(signatures)) rmSync(join(folder, name), { force: true });
}

export function writeReport(folder: string, name: keyof typeof signatures, text: string): void {
  writeArtifact(join(folder, name), signatures[name], text);
}

/** Returns what kept any from being written. */
export function writeReports(folder: string, results: Results): unknown[] {
  const passRates =
    results.rounds.planned > 1
      ? groupRuns(results.tests).map((test) => ({ title: test.title, ...countRuns(test) }))
      : undefined;
  return attemptAll(
    () => writeReport(folder, 'results.json', `${JSON.stringify({ ...results, passRates }, undefined, 2)}\n`),
    () => writeReport(folder, 'junit.xml', junitXml(results.tests)),
    () => writeReport(folder, 'index.html', resultsPage(results)),
  );
}

/** 0 passed, 1 a test failed, 2 set-up failed, no test was executed, or mocha died before it reported. */
export function exitStatusOf(folder: string): 0 | 1 | 2 {
  const results = readResults(folder);
  if (!results) return 2;
  return results.outcome === 'passed' && results.rounds.done < results.rounds.planned
    ? 2
    : exitStatuses[results.outcome];
}

export interface Round {
  number: number;
  of: number;
  startedAt: number;
  tests: TestResult[];
}

/**
 * Writes the reports: this round's results, after those of the rounds before it. It never throws. What could not be
 * written is the result `unwritten`, which is the last of the tests too.
 */
export function publishRound(folder: string, round: Round): Results & { unwritten?: TestResult } {
  let earlier: Results | undefined;
  const problems = attemptAll(() => (earlier = round.number > 1 ? readResults(folder) : undefined));
  const resultsWith = (own: TestResult[], tests = [...(earlier?.tests ?? []), ...own]): Results => ({
    version: resultsVersion,
    outcome: outcomeOf(tests),
    startedAt: earlier?.startedAt ?? new Date(round.startedAt).toISOString(),
    durationMs: (earlier?.durationMs ?? 0) + Date.now() - round.startedAt,
    rounds: { done: (earlier?.rounds.done ?? 0) + 1, planned: round.of },
    tests,
  });
  const withProblems = () => [...round.tests, ...unwrittenResults(problems, round.number)];

  problems.push(...writeReports(folder, resultsWith(round.tests)));
  if (round.number === round.of)
    problems.push(...attemptAll(() => appendJobSummary(jobSummary(resultsWith(withProblems())))));
  if (process.env.GITHUB_ACTIONS) for (const line of annotations(withProblems())) console.log(line);

  const results = resultsWith(withProblems());
  if (problems.length === 0) return results;
  writeReports(folder, results);
  return { ...results, unwritten: results.tests.at(-1) };
}

/** One result for all that kept reports from being written, if anything did. */
export function unwrittenResults(problems: unknown[], round = 1): TestResult[] {
  const error = new SetupError([...new Set(problems.map(messageOf))].join('\n'));
  return problems.length > 0 ? [setupErrorResult('writing the reports', error, round)] : [];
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
  const tests = [setupErrorResult('setting up', error)];
  const { unwritten } = publishRound(folder, { number: 1, of: 1, startedAt: Date.now(), tests });
  if (unwritten?.error) progress(unwritten.error.message);
}
