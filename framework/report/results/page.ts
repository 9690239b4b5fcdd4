import { readFileSync } from 'node:fs';
import { packagePath } from '../../os/index.js';
import { formatDuration, markup, Markup, relativeUrl } from '../../text/index.js';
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
} from './model.js';

/** The frame of a report: no scripts, and nothing fetched. */
export function reportPage(title: string, body: Markup): string {
  const style = new Markup(readFileSync(packagePath('dist/viewer/report.css'), 'utf8'));
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${style}</style>
${body}
</html>
`.source;
}

export function badge(status: Status): Markup {
  return markup`<span class="badge ${status}">${statuses[status].symbol} ${statuses[status].label}</span>`;
}

export function failureSection(test: TestResult, id: string, suffix = ''): Markup {
  const link = (file: string, text: string) =>
    markup`<a href="./${relativeUrl(`${test.evidence}/${file}`)}">${text}</a>`;
  return markup`<section class="failure" id="${id}">
<h3>${badge(test.status)} ${test.title.join(' › ')}${suffix}</h3>
${test.evidence && markup`<p>${link('trace.html', 'Open the trace')} · evidence in <code>${test.evidence}</code></p>`}
<pre>${test.error && errorText(test.error)}</pre>
</section>\n`;
}

function row(test: TestRuns, failures: TestResult[], repeated: boolean): Markup {
  const failure = failures.findIndex((failed) => test.runs.includes(failed));
  const title = test.title.join(' › ');
  const notes = [...new Set(test.runs.flatMap(notesOf))].map((note) => markup`<div class="note">${note}</div>`);
  const meanDuration = test.runs.reduce((sum, run) => sum + run.durationMs, 0) / test.runs.length;
  return markup`<tr><td>${badge(test.status)}</td>
<td class="title">${failure < 0 ? title : markup`<a href="#failure-${failure}">${title}</a>`}${notes}</td>
${repeated && markup`<td class="number">${passRate(test)}</td>`}
<td class="number">${test.status !== 'skipped' && formatDuration(Math.round(meanDuration))}</td></tr>\n`;
}

export function resultsPage({ tests, outcome, rounds, startedAt, durationMs }: Results): string {
  const failures = tests.filter(isRed);
  const repeated = rounds.planned > 1;
  return reportPage(
    `${outcomeLabels[outcome]} · kubeproof`,
    markup`<h1 class="${outcome}">${outcomeLabels[outcome]}</h1>
<p>${describeCounts(tests)}${repeated && ` in ${rounds.done} of ${rounds.planned} rounds`}
<span class="note">· ${formatDuration(durationMs)} · started ${startedAt}</span></p>
${failures.map((test, index) => failureSection(test, `failure-${index}`, repeated ? ` (round ${test.round})` : ''))}
<table>
<tr><th>Result</th><th>Test</th>${repeated && markup`<th class="number">Pass rate</th>`}<th class="number">Time</th></tr>
${groupRuns(tests).map((test) => row(test, failures, repeated))}</table>`,
  );
}
