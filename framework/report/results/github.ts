import { appendFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { markup, messageOf, printable, SetupError } from '../../text/index.js';
import { causesOf } from './causes.js';
import {
  describeCounts,
  errorText,
  groupRuns,
  notesOf,
  outcomeLabels,
  passRate,
  type Results,
  statuses,
  type TestResult,
} from './model.js';

/** One line of text for a table cell or a heading. */
export function markdownText(text: string): string {
  return printable(text)
    .replace(/\s+/g, ' ')
    .replace(/[!-/:-@[-`{-~]/g, '\\$&');
}

/** Markdown is not interpreted inside `<pre>`, and escaped text cannot close it. */
function markdownBlock(text: string): string {
  return markup`<pre>${text}</pre>`.source;
}

/** Cells are Markdown already. */
export function markdownTable(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

// GitHub drops a step's summary altogether when it passes 1 MiB.
const longestSummary = 300_000;
const failuresShown = 25;

export function appendJobSummary(markdown: string): void {
  const path = process.env.GITHUB_STEP_SUMMARY;
  if (!path) return;
  const cut = markdown.length > longestSummary ? '\n\n(cut short: see index.html among the artifacts)' : '';
  try {
    appendFileSync(path, `${markdown.slice(0, longestSummary)}${cut}\n\n`);
  } catch (cause) {
    const fix = 'make the file that GITHUB_STEP_SUMMARY names writable here, or unset that variable';
    throw new SetupError(`cannot write the job summary: ${messageOf(cause)}`, fix, { cause });
  }
}

export function failureDetails(tests: TestResult[]): string[] {
  // So that one outage does not crowd out the other causes.
  return causesOf(tests)
    .flatMap(({ failures }) => failures.slice(0, 3))
    .slice(0, failuresShown)
    .flatMap(({ title, status, error, evidence }) => [
      `#### ${statuses[status].label}: ${markdownText(title.join(' › '))}`,
      markdownBlock(error ? errorText(error).slice(0, 4000) : ''),
      ...(evidence ? [`Trace, among the artifacts: ${markdownText(`${evidence}/trace.html`)}`] : []),
    ]);
}

export function jobSummary({ tests, outcome, rounds }: Results): string {
  const repeated = rounds.planned > 1;
  const rows = groupRuns(tests)
    .filter((test) => repeated || test.status !== 'passed' || test.runs.flatMap(notesOf).length > 0)
    .map((test) => [
      statuses[test.status].label,
      markdownText(test.title.join(' › ')),
      ...(repeated ? [passRate(test)] : []),
      markdownText([...new Set(test.runs.flatMap(notesOf))].join('; ')),
    ]);
  const header = ['Result', 'Test', ...(repeated ? ['Pass rate'] : []), 'Notes'];
  return [
    `### kubeproof: ${outcomeLabels[outcome]}`,
    describeCounts(tests),
    ...(rows.length > 0 ? [markdownTable(header, rows)] : []),
    ...failureDetails(tests),
  ].join('\n\n');
}

function annotation(level: string, test: TestResult, label: string, message: string): string {
  const data = (text: string) => printable(text).replace(/[%\r\n]/g, encodeURIComponent);
  const property = (text: string) => data(text).replace(/[:,]/g, encodeURIComponent);
  const { file, line } = test.error?.location ?? { file: test.file, line: undefined };
  const properties = [
    ...(file ? [`file=${property(relative(process.env.GITHUB_WORKSPACE ?? '.', resolve(file)))}`] : []),
    ...(line ? [`line=${line}`] : []),
    `title=${property(`${label}: ${test.fullTitle}`)}`,
  ];
  return `::${level} ${properties.join(',')}::${data(message.slice(0, 4000))}`;
}

/** Workflow commands, one a line. */
export function annotations(tests: TestResult[]): string[] {
  return tests.flatMap((test) => {
    const { label } = statuses[test.status];
    if (test.error) return [annotation('error', test, label, test.error.message)];
    if (test.staleKnownBugs?.length) return [annotation('warning', test, 'stale known bug', notesOf(test).join('\n'))];
    return test.status === 'known-bug' ? [annotation('notice', test, label, notesOf(test).join('\n'))] : [];
  });
}
