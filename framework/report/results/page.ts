import { formatDuration, markup, Markup, relativeUrl } from '../../text/index.js';
import { htmlPage } from '../artifacts.js';
import { causesOf } from './causes.js';
import {
  describeCounts,
  errorText,
  groupRuns,
  isRed,
  notesOf,
  outcomeLabels,
  passRate,
  type Results,
  type Status,
  statuses,
  type TestResult,
  type TestRuns,
  worstFirst,
} from './model.js';

/** The frame of a report, which has no scripts. */
export const reportPage = (title: string, body: Markup): string => htmlPage(title, 'report.css', body);

export function badge(status: Status): Markup {
  return markup`<span class="badge ${status}">${statuses[status].symbol} ${statuses[status].label}</span>`;
}

/** A trace links back to this. */
export const anchorOf = (evidence: string): string => `evidence-${relativeUrl(evidence)}`;

const MOST_UNFOLDED = 3;

/** The failures by cause, folded when there are many. The nth of `failures` is the target of `#failure-n`. */
export function failureSections(failures: TestResult[], suffixOf: (test: TestResult) => string): Markup {
  const isOpen = failures.length <= MOST_UNFOLDED;
  const section = (test: TestResult, open: boolean) => {
    const { evidence, title, error } = test;
    return markup`<details class="failure"${open && markup` open`}>
<summary>${title.join(' › ')}${suffixOf(test)}${evidence && markup` <a href="./${relativeUrl(evidence)}/trace.html">Open the trace</a>`}</summary>
${evidence && markup`<p class="note" id="${anchorOf(evidence)}">Evidence in <code>${evidence}</code></p>`}
<pre id="failure-${failures.indexOf(test)}">${error && errorText(error)}</pre>
</details>\n`;
  };
  const causes = causesOf(failures).map(({ summary, failures: some }) => {
    const status = some[0]?.status ?? 'failed';
    return markup`<details class="cause" data-status="${[...new Set(some.map((test) => test.status))].join(' ')}"${isOpen && markup` open`}>
<summary><span class="badge ${status}">${statuses[status].symbol} ${describeCounts(some)}</span> ${summary}</summary>
${some.map((test, index) => section(test, isOpen || index === 0))}</details>\n`;
  });
  return markup`${causes}`;
}

/** An id such as `kubernetes/kubernetes#118376` leads to that issue. */
function withBugLinks(note: string): Markup {
  const link = (id: string) =>
    markup`<a href="https://github.com/${id.replace('#', '/issues/')}" rel="noreferrer">${id}</a>`;
  return markup`${note.split(/(?<=^|known bug )(\w[\w-]*\/\w[\w.-]*#\d+)/).map((part, index) => (index % 2 ? link(part) : part))}`;
}

function row(test: TestRuns, failures: TestResult[], repeated: boolean): Markup {
  const failure = failures.findIndex((failed) => test.runs.includes(failed));
  const title = test.title.join(' › ');
  const notes = [...new Set(test.runs.flatMap(notesOf))].map(
    (note) => markup`<div class="note">${withBugLinks(note)}</div>`,
  );
  const meanDuration = test.runs.reduce((sum, run) => sum + run.durationMs, 0) / test.runs.length;
  return markup`<tr data-status="${[...new Set(test.runs.map(({ status }) => status))].join(' ')}"><td>${badge(test.status)}</td>
<td class="title">${failure < 0 ? title : markup`<a href="#failure-${failure}">${title}</a>`}${notes}</td>
${repeated && markup`<td class="number">${passRate(test)}</td>`}
<td class="number">${test.status !== 'skipped' && formatDuration(Math.round(meanDuration))}</td></tr>\n`;
}

/** Radio buttons, which the style sheet turns into filters. */
function countFilters(tests: TestResult[]): Markup {
  const choice = (value: string, text: string) =>
    markup`<label class="badge ${value}"><input type="radio" name="show" value="${value}"${value === 'all' && markup` checked`}> ${text}</label>\n`;
  const counts = worstFirst.flatMap((status) => {
    const some = tests.filter((test) => test.status === status);
    return some.length > 0 ? [choice(status, describeCounts(some))] : [];
  });
  return markup`${choice('all', `all ${tests.length}`)}${counts}`;
}

export function resultsPage({ tests, outcome, rounds, startedAt, durationMs }: Results): string {
  const failures = tests.filter(isRed);
  const repeated = rounds.planned > 1;
  return reportPage(
    `${outcomeLabels[outcome]} · kubeproof`,
    markup`<h1 class="${outcome}">${outcomeLabels[outcome]}</h1>
<p class="filters">${countFilters(tests)}
<span class="note">${repeated && `${rounds.done} of ${rounds.planned} rounds · `}${formatDuration(durationMs)} · started ${startedAt}</span></p>
${failureSections(failures, ({ round }) => (repeated ? ` (round ${round})` : ''))}
<table>
<tr><th>Result</th><th>Test</th>${repeated && markup`<th class="number">Pass rate</th>`}<th class="number">Time</th></tr>
${groupRuns(tests).map((test) => row(test, failures, repeated))}</table>`,
  );
}
