import { markup, type Markup } from '../../text/index.js';
import { countOf, errorText, notesOf, type TestResult } from './model.js';

export const OWN_JUNIT =
  /^<\?xml [^>]*>\n<testsuites name="kubeproof" tests="\d+" failures="\d+" errors="\d+" skipped=/;

const seconds = (tests: TestResult[]) => (tests.reduce((sum, test) => sum + test.durationMs, 0) / 1000).toFixed(3);

function totals(tests: TestResult[]): Markup {
  const skipped = countOf(tests, 'skipped') + countOf(tests, 'known-bug');
  return markup`tests="${tests.length}" failures="${countOf(tests, 'failed')}" errors="${countOf(tests, 'setup-error')}" skipped="${skipped}" time="${seconds(tests)}"`;
}

function verdict(test: TestResult): Markup | undefined {
  const { error, status } = test;
  if (error) {
    const tag = status === 'setup-error' ? 'error' : 'failure';
    return markup`<${tag} type="${error.name}" message="${error.message.split('\n')[0]}">${errorText(error)}</${tag}>`;
  }
  // JUnit has no word for an expected failure; like pytest, we make it a skip with a type of its own.
  return status === 'passed' ? undefined : markup`<skipped type="${status}" message="${notesOf(test).join('; ')}"/>`;
}

function testCase(test: TestResult, suite: string, repeated: boolean): Markup {
  const name = test.title.slice(test.title.length > 1 ? 1 : 0).join(' ') + (repeated ? ` (round ${test.round})` : '');
  const output = [...notesOf(test), ...(test.evidence ? [`evidence: ${test.evidence}`] : [])].join('\n');
  const file = test.file && markup` file="${test.file}"`;
  return markup`    <testcase classname="${suite}" name="${name}" time="${seconds([test])}"${file}>${verdict(test)}${
    output && markup`<system-out>${output}</system-out>`
  }</testcase>\n`;
}

/** A test suite for each outermost `describe`. */
export function junitXml(tests: TestResult[]): string {
  const suiteOf = ({ title: [first = '', ...rest] }: TestResult) => (rest.length > 0 ? first : 'kubeproof');
  const repeated = tests.some(({ round }) => round > 1);
  const suites = [...new Set(tests.map(suiteOf))].map((name) => {
    const members = tests.filter((test) => suiteOf(test) === name);
    const cases = members.map((test) => testCase(test, name, repeated));
    return markup`  <testsuite name="${name}" ${totals(members)}>\n${cases}  </testsuite>\n`;
  });
  return markup`<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="kubeproof" ${totals(tests)}>\n${suites}</testsuites>\n`
    .source;
}
