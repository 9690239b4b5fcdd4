import {
  failureSection,
  isRed,
  markdownTable,
  markdownText,
  notesOf,
  reportPage,
  statusColours,
  statuses,
  type TestResult,
  type TestRuns,
} from '../report/index.js';
import { markup, type Paint, terminalLine } from '../text/index.js';
import type { CellResults } from './cell-results.js';
import { cellLabels, gridOf, headlineOf, legend, noResult, verdictOf } from './grid.js';

const symbolOf = (result?: TestRuns) => (result ? statuses[result.status].symbol : noResult);

export function gridText(cells: CellResults[], paint: Paint): string {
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

export function gridMarkdown(cells: CellResults[]): string {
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

export function gridPage(cells: CellResults[]): string {
  const failures = cells.flatMap(({ name, tests }) =>
    tests.filter(isRed).map((test): [TestResult, string] => [test, name]),
  );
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
${failures.map(([test, cell], index) => failureSection(test, `failure-${index}`, ` (${cell})`))}`,
  );
}
