// The grid of tests by cells, drawn for the terminal, GitHub's job summary and index.html from the cells' own results.
import { rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import * as v from 'valibot';
import type { StoredFormat } from '../os/index.js';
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
  reportPage,
  setupErrorResult,
  statusColours,
  statuses,
  type TestResult,
  testResultSchema,
  type TestRuns,
  unwrittenResults,
  writeArtifact,
  writeReport,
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
import { type CellResults, type Column, readCell, type Shard } from './cell-results.js';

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
      paint(result ? statusColours[result.status] : 'gray', column(symbolOf(result))),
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
