import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { messageOf, SetupError } from '../../text/index.js';
import { annotations, appendJobSummary, jobSummary } from './github.js';
import { junitXml } from './junit.js';
import {
  countRuns,
  exitStatuses,
  groupRuns,
  outcomeOf,
  type Results,
  resultsVersion,
  type TestResult,
} from './model.js';
import { resultsPage } from './page.js';
import { toReportedError } from './reported-error.js';

export function artifactsFolder(): string {
  return resolve(process.env.KUBEPROOF_ARTIFACTS || 'artifacts');
}

/**
 * The parsed file; `undefined` if it is missing, or was cut off while being written. Other programs have a version 1
 * too, so ours is told by the list that it holds.
 */
export function readVersioned(path: string, known: number, list: string): object | undefined {
  if (!existsSync(path)) return undefined;
  let stored: unknown;
  try {
    stored = JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw new SetupError(`cannot read ${path}: ${messageOf(error)}`, 'choose another folder with --artifacts');
  }
  const { version, [list]: items } = (stored ?? {}) as Record<string, unknown>;
  if (version === known && Array.isArray(items)) return stored as object;
  throw new SetupError(
    typeof version === 'number' && version > known
      ? `${path} has format version ${version}, and this kubeproof knows only version ${known}`
      : `${path} was not written by kubeproof`,
    'move that file away, or choose another folder with --artifacts or KUBEPROOF_ARTIFACTS',
  );
}

export function readResults(folder: string): Results | undefined {
  return readVersioned(join(folder, 'results.json'), resultsVersion, 'tests') as Results | undefined;
}

function makeFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new SetupError(`cannot make the artifacts folder: ${messageOf(error)}`, 'choose another with --artifacts');
  }
}

/** Removes the last run's reports and the evidence that they name, so that neither is taken for this run's. */
export function clearReports(folder: string): void {
  makeFolder(folder);
  for (const { evidence } of readResults(folder)?.tests ?? []) {
    const path = resolve(folder, evidence ?? '.');
    const isOurs = path.startsWith(resolve(folder) + sep) && existsSync(join(path, 'trace.html'));
    if (isOurs) rmSync(path, { recursive: true });
  }
  for (const name of ['results.json', 'junit.xml', 'index.html']) rmSync(join(folder, name), { force: true });
}

export function writeReports(folder: string, results: Results): void {
  const passRates =
    results.rounds.planned > 1
      ? groupRuns(results.tests).map((test) => ({ title: test.title, ...countRuns(test) }))
      : undefined;
  makeFolder(folder);
  writeFileSync(join(folder, 'results.json'), `${JSON.stringify({ ...results, passRates }, undefined, 2)}\n`);
  writeFileSync(join(folder, 'junit.xml'), junitXml(results.tests));
  writeFileSync(join(folder, 'index.html'), resultsPage(results));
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
