import { existsSync, readdirSync } from 'node:fs';
import { join, posix } from 'node:path';
import {
  attemptAll,
  clearReports,
  outcomeOf,
  readResults,
  type Results,
  resultsVersion,
  type TestResult,
  unwrittenResults,
  writeReports,
} from '../report/index.js';
import { messageOf, progress } from '../text/index.js';

export interface Shard {
  index: number;
  count: number;
}

export interface Column {
  name: string;
  description: string;
}

export interface CellResults extends Column {
  /** `incomplete`: nothing failed, but a part of the cell did not run. */
  outcome: 'passed' | 'failed' | 'incomplete' | 'not-run';
  problems: string[];
  /** Their evidence is relative to the matrix's folder. */
  tests: TestResult[];
}

const pathOf = (cell: string, shard?: Shard) =>
  posix.join('cells', cell, shard ? `shard-${shard.index}-of-${shard.count}` : '');

function shardsOnDisk(artifacts: string, cell: string): Shard[] {
  const folder = join(artifacts, pathOf(cell));
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const [, index, count] = /^shard-(\d+)-of-(\d{1,3})$/.exec(name) ?? [];
    return index && existsSync(join(folder, name, 'results.json'))
      ? [{ index: Number(index), count: Number(count) }]
      : [];
  });
}

/** Removes the results that a run of this cell or shard replaces, and returns the folder for the new ones. */
export function clearCell(artifacts: string, cell: string, shard?: Shard): string {
  const otherSplits = shardsOnDisk(artifacts, cell).filter(({ count }) => count !== shard?.count);
  for (const part of [undefined, shard, ...otherSplits]) clearReports(join(artifacts, pathOf(cell, part)));
  return join(artifacts, pathOf(cell, shard));
}

/** Makes the exit status a result of its own, where the command wrote no report or its report hides a failure. */
export function reportCommand(folder: string, command: string, exitCode: number): void {
  const results = readResults(folder);
  if (results && (exitCode === 0 || results.outcome !== 'passed')) return;
  const error = exitCode === 0 ? undefined : { name: 'Error', message: `the command exited with status ${exitCode}` };
  const status = error ? 'failed' : 'passed';
  const tests: TestResult[] = [
    ...(results?.tests ?? []),
    { title: [command], fullTitle: command, status, round: 1, durationMs: 0, error },
  ];
  const blank = {
    version: resultsVersion,
    startedAt: new Date().toISOString(),
    durationMs: 0,
    rounds: { done: 1, planned: 1 },
  };
  const problems = writeReports(folder, { ...blank, ...results, outcome: outcomeOf(tests), tests });
  if (problems.length === 0) return;
  const withProblems = [...tests, ...unwrittenResults(problems)];
  writeReports(folder, { ...blank, ...results, outcome: outcomeOf(withProblems), tests: withProblems });
  progress(problems.map(messageOf).join('\n'));
}

function expectedParts(artifacts: string, cell: string): (Shard | undefined)[] {
  const count = Math.max(0, ...shardsOnDisk(artifacts, cell).map((shard) => shard.count));
  return count === 0 ? [undefined] : Array.from({ length: count }, (_, index) => ({ index: index + 1, count }));
}

/** Joins a cell's shards, or reads just the given one. */
export function readCell(artifacts: string, column: Column, only?: Shard): CellResults {
  const problems: string[] = [];
  const tests = (only ? [only] : expectedParts(artifacts, column.name)).flatMap((shard) => {
    const path = pathOf(column.name, shard);
    let results: Results | undefined;
    const unreadable = attemptAll(() => (results = readResults(join(artifacts, path))));
    problems.push(...unreadable.map((error) => messageOf(error).split('\n')[0] ?? ''));
    if (!results && unreadable.length === 0)
      problems.push(`${shard ? `shard ${shard.index}/${shard.count}` : 'it'} left no results`);
    return (results?.tests ?? []).map((test) => ({
      ...test,
      evidence: test.evidence && posix.join(path, test.evidence),
    }));
  });
  const setupErrors = tests.filter(({ status }) => status === 'setup-error');
  problems.push(...new Set(setupErrors.map(({ error }) => error?.message.split('\n')[0] ?? '')));

  const hasRun = tests.some(({ status }) => status !== 'skipped' && status !== 'setup-error');
  if (!hasRun && problems.length === 0) problems.push('no test was executed');
  const outcome =
    outcomeOf(tests) === 'failed' ? 'failed' : !hasRun ? 'not-run' : problems.length > 0 ? 'incomplete' : 'passed';
  return { ...column, outcome, problems, tests };
}
