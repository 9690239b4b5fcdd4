import { formatDuration, indent, type Paint, terminalLine, terminalText } from '../../text/index.js';
import { causesOf } from './causes.js';
import {
  countOf,
  errorText,
  groupRuns,
  isRed,
  notesOf,
  outcomeOf,
  passRate,
  type Results,
  statuses,
  type TestResult,
} from './model.js';

export function testLine(test: TestResult, paint: Paint): string {
  const { status, durationMs } = test;
  const symbol = paint(statuses[status].colour, statuses[status].symbol);
  const time = durationMs >= 100 ? paint('gray', ` (${formatDuration(durationMs)})`) : '';
  // A run can take many minutes, so the gist of a failure does not wait for its end.
  const gist = test.error ? [`${test.error.name}: ${test.error.message.split('\n')[0]?.slice(0, 200)}`] : [];
  const notes = [...gist, ...notesOf(test)].map(
    (note) => `\n    ${paint(statuses[status].colour, terminalLine(note))}`,
  );
  return `${symbol} ${terminalLine(test.title.at(-1) ?? '')}${time}${notes.join('')}`;
}

const SHOWN_IN_FULL = 2;

/** Cause by cause. Of many failures with one cause, the first are given in full and the others by their titles. */
export function failureList(tests: TestResult[], paint: Paint): string[] {
  let number = 0;
  const heading = ({ title, status }: TestResult) =>
    paint(statuses[status].colour, `${++number}) ${statuses[status].label}: ${terminalLine(title.join(' › '))}`);
  return causesOf(tests).flatMap(({ summary, failures }) => [
    ...(failures.length > 1
      ? [`${paint('bold', `${failures.length} with one cause: ${terminalLine(summary)}`)}\n`]
      : []),
    ...failures
      .slice(0, SHOWN_IN_FULL)
      .map((test) => `${heading(test)}\n\n${indent(terminalText(test.error ? errorText(test.error) : ''), 3)}\n`),
    ...(failures.length > SHOWN_IN_FULL ? [`${failures.slice(SHOWN_IN_FULL).map(heading).join('\n')}\n`] : []),
  ]);
}

/** Set-up errors count as failed, so that a red run never says "0 failed". Known bugs are none of the three. */
export function closingLine(tests: TestResult[]): string {
  return `${countOf(tests, 'passed')} passed, ${tests.filter(isRed).length} failed, ${countOf(tests, 'skipped')} skipped`;
}

/** What the closing line leaves unsaid. */
export function closingNotes(tests: TestResult[]): string[] {
  const known = tests.filter(({ status }) => status === 'known-bug');
  const ids = new Set(known.flatMap(({ knownBugs = [] }) => knownBugs.map(({ id }) => id)));
  const stale = new Set(tests.flatMap(({ staleKnownBugs = [] }) => staleKnownBugs));
  const setupErrors = countOf(tests, 'setup-error');
  return [
    known.length > 0 && `Tests that met a known bug, not counted below: ${known.length} (${[...ids].join(', ')})`,
    stale.size > 0 && `Listed as known bugs, but did not occur: ${[...stale].join(', ')}`,
    setupErrors > 0 && `Set-up errors, counted as failed below: ${setupErrors}`,
    outcomeOf(tests) === 'no-tests' && 'No test was executed: each was skipped, or none was selected.',
  ].flatMap((note) => (note ? [terminalLine(note)] : []));
}

export function passRateTable({ tests, rounds }: Results, paint: Paint): string[] {
  const lines = groupRuns(tests).map(
    (test) =>
      `  ${paint(statuses[test.status].colour, passRate(test).padEnd(15))}${terminalLine(test.title.join(' › '))}`,
  );
  return [`Pass rates over ${rounds.done} rounds`, ...lines, ''];
}
