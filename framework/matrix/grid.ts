// The grid of tests by cells, drawn for the terminal, GitHub's job summary and index.html from the cells' own results.
import { existsSync, rmSync } from 'node:fs';
import { join, posix, relative } from 'node:path';
import * as v from 'valibot';
import type { Shard } from '../harness/index.js';
import { namesIn, type StoredFormat } from '../os/index.js';
import {
  appendJobSummary,
  assertReplaceable,
  attemptAll,
  clearReports,
  describeCounts,
  failureDetails,
  failureSections,
  groupRuns,
  isRed,
  junitXml,
  markdownTable,
  markdownText,
  MOVE_IT,
  notesOf,
  outcomeOf,
  readResults,
  reportPage,
  type Results,
  resultsVersion,
  setupErrorResult,
  statuses,
  type TestResult,
  testResultSchema,
  type TestRuns,
  unwrittenResults,
  writeArtifact,
  writeReport,
  writeReports,
} from '../report/index.js';
import {
  is,
  listOf,
  markup,
  messageOf,
  type Paint,
  painter,
  progress,
  SetupError,
  terminalLine,
} from '../text/index.js';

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
  return namesIn(folder).flatMap((name) => {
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
  const rounds = { done: 1, planned: 1 };
  const run = { version: resultsVersion, startedAt: new Date().toISOString(), durationMs: 0, rounds, ...results };
  const write = (all: TestResult[]) => writeReports(folder, { ...run, outcome: outcomeOf(all), tests: all });
  const problems = write(tests);
  if (problems.length === 0) return;
  write([...tests, ...unwrittenResults(problems)]);
  progress(problems.map(messageOf).join('\n'));
}

function expectedParts(artifacts: string, cell: string): (Shard | undefined)[] {
  const count = Math.max(0, ...shardsOnDisk(artifacts, cell).map((shard) => shard.count));
  return count === 0 ? [undefined] : Array.from({ length: count }, (_, index) => ({ index: index + 1, count }));
}

/** Joins a cell's shards, or reads just the given one. */
function readCell(artifacts: string, column: Column, only?: Shard): CellResults {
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

export interface GridRow {
  title: string[];
  /** One for each cell; `undefined` where the test has no result. */
  results: (TestRuns | undefined)[];
}

const cellLabels: Record<CellResults['outcome'], string> = {
  passed: 'passed',
  failed: 'failed',
  incomplete: 'incomplete',
  'not-run': 'could not run',
};

const noResult = '·';
export const legend = [...Object.values(statuses), { symbol: noResult, label: 'no result' }]
  .map(({ symbol, label }) => `${symbol} ${label}`)
  .join(', ');

/** Tests × cells. A cell that could not run adds no rows, and has no result in any. */
function gridOf(cells: CellResults[]): GridRow[] {
  const rows = new Map<string, GridRow>();
  cells.forEach(({ tests, outcome }, column) => {
    for (const test of outcome === 'not-run' ? [] : groupRuns(tests)) {
      const row = rows.get(test.key) ?? { title: test.title, results: cells.map(() => undefined) };
      row.results[column] = test;
      rows.set(test.key, row);
    }
  });
  // Shards deal a suite's tests out in turn, so bring them together again.
  const suiteOf = ({ title }: GridRow) => title.slice(0, -1).join('\n');
  return [...rows.values()].sort((a, b) => suiteOf(a).localeCompare(suiteOf(b)));
}

function verdictOf({ outcome, tests, problems }: CellResults): string {
  return [...(outcome === 'not-run' ? [] : [describeCounts(tests)]), ...problems].join('; ');
}

function headlineOf(cells: CellResults[]): string {
  const counts = Object.entries(cellLabels).flatMap(([outcome, label]) => {
    const count = cells.filter((cell) => cell.outcome === outcome).length;
    return count > 0 ? [`${count} ${label}`] : [];
  });
  return `Cells: ${counts.join(', ')}`;
}

const symbolOf = (result?: TestRuns) => (result ? statuses[result.status].symbol : noResult);

function gridText(cells: CellResults[], paint: Paint): string {
  const column = (text: string) => text.padStart(3);
  const rows = gridOf(cells).map(({ title, results }) => {
    const marks = results.map((result) =>
      paint(result ? statuses[result.status].colour : 'gray', column(symbolOf(result))),
    );
    return `${marks.join('')}  ${terminalLine(title.join(' › '))}`;
  });
  const width = Math.max(...cells.map(({ name }) => name.length));
  const verdicts = cells.map((cell, index) => {
    const label = paint(
      cell.outcome === 'passed' ? 'green' : cell.outcome === 'failed' ? 'red' : 'magenta',
      cellLabels[cell.outcome],
    );
    return `${column(String(index + 1))}  ${cell.name.padEnd(width)}  ${label}: ${terminalLine(verdictOf(cell))}`;
  });
  const grid =
    rows.length > 0
      ? [cells.map((_, index) => column(String(index + 1))).join(''), ...rows, '', `  ${legend}`, '']
      : [];
  return ['', ...grid, ...verdicts, '', headlineOf(cells)].join('\n');
}

function gridMarkdown(cells: CellResults[]): string {
  const verdicts = cells.map((cell) =>
    [cell.name, cell.description, cellLabels[cell.outcome], verdictOf(cell)].map(markdownText),
  );
  const rows = gridOf(cells).map(({ title, results }) => [markdownText(title.join(' › ')), ...results.map(symbolOf)]);
  return [
    `### kubeproof matrix. ${headlineOf(cells)}`,
    markdownTable(['Cell', 'Cluster', 'Result', 'Details'], verdicts),
    legend,
    markdownTable(['Test', ...cells.map(({ name }) => markdownText(name))], rows),
  ].join('\n\n');
}

function gridPage(cells: CellResults[]): string {
  const failures = cells.flatMap(({ name, tests }) =>
    tests.filter(isRed).map((test): [TestResult, string] => [test, name]),
  );
  const cellOf = new Map(failures);
  const square = (result?: TestRuns) => {
    const failure = failures.findIndex(([test]) => result?.runs.includes(test));
    const hint = result ? [statuses[result.status].label, ...result.runs.flatMap(notesOf)].join('\n') : 'no result';
    const mark = failure < 0 ? symbolOf(result) : markup`<a href="#failure-${failure}">${symbolOf(result)}</a>`;
    return markup`<td class="${result?.status ?? 'not-run'}" title="${hint}">${mark}</td>`;
  };
  const badge = ({ outcome }: CellResults) => markup`<span class="badge ${outcome}">${cellLabels[outcome]}</span>`;
  const worst =
    ['failed', 'not-run', 'incomplete'].find((outcome) => cells.some((cell) => cell.outcome === outcome)) ?? 'passed';
  return reportPage(
    `${headlineOf(cells)} · kubeproof`,
    markup`<h1 class="${worst}">${headlineOf(cells)}</h1>
<table>
<tr><th>Cell</th><th>Cluster</th><th>Result</th><th>Details</th></tr>
${cells.map((cell) => markup`<tr><td>${cell.name}</td><td>${cell.description}</td><td>${badge(cell)}</td><td>${verdictOf(cell)}</td></tr>\n`)}</table>
<p class="note">${legend}</p>
<table class="grid">
<thead><tr><th>Test</th>${cells.map((cell) => markup`<th>${cell.name}<br>${badge(cell)}</th>`)}</tr></thead>
${gridOf(cells).map(({ title, results }) => markup`<tr><td class="title">${title.join(' › ')}</td>${results.map(square)}</tr>\n`)}</table>
${failureSections([...cellOf.keys()], (test) => ` (${cellOf.get(test)})`)}`,
  );
}

const gridFormat: StoredFormat = {
  name: "matrix's grid",
  version: 1,
  schema: v.looseObject({
    version: v.literal(1),
    cells: listOf(v.looseObject({ name: is.text, outcome: is.text, tests: listOf(testResultSchema) })),
  }),
  fix: MOVE_IT,
};

/** As tests of one run. A cell that did not run is an error there too, rather than nothing. */
function flatten({ name, tests, problems }: CellResults): TestResult[] {
  const gap =
    problems.length > 0 ? [setupErrorResult('the cell ran to its end', new SetupError(problems.join('; ')))] : [];
  return [...tests, ...gap].map((test) => ({ ...test, title: [name, ...test.title] }));
}

export function clearGrid(artifacts: string): void {
  const path = join(artifacts, 'matrix.json');
  assertReplaceable(path, gridFormat);
  clearReports(artifacts);
  rmSync(path, { force: true });
}

/** Prints the grid and writes it as matrix.json, index.html and junit.xml. Returns the exit status. */
export function publishGrid(artifacts: string, columns: Column[], shard?: Shard): 0 | 1 | 2 {
  const cells = columns.map((column) => readCell(artifacts, column, shard));
  console.log(gridText(cells, painter()));

  const tests = cells.flatMap(flatten);
  const json = `${JSON.stringify({ version: gridFormat.version, cells }, undefined, 2)}\n`;
  const problems = attemptAll(
    () => clearGrid(artifacts),
    () => writeArtifact(join(artifacts, 'matrix.json'), gridFormat, json),
    () => writeReport(artifacts, 'index.html', gridPage(cells)),
    // A shard's run has written a summary of its own.
    () => shard ?? appendJobSummary([gridMarkdown(cells), ...failureDetails(tests)].join('\n\n')),
  );
  const junit = junitXml([...tests, ...unwrittenResults(problems)]);
  problems.push(...attemptAll(() => writeReport(artifacts, 'junit.xml', junit)));
  for (const problem of new Set(problems.map(messageOf))) progress(problem);
  if (problems.length === 0) console.log(`Report: ${relative(process.cwd(), join(artifacts, 'index.html'))}`);

  if (cells.some(({ outcome }) => outcome === 'failed')) return 1;
  return problems.length === 0 && cells.every(({ outcome }) => outcome === 'passed') ? 0 : 2;
}
