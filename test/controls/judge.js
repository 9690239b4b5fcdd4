const RED = ['failed', 'setup-error'];
const NOT_A_FINDING = /^(Timeout of \d+ms exceeded|the scenario timed out after)/;

const firstLine = (test) => test.error?.message.split('\n')[0] ?? '';

/** Findings where the test has them, so that a pattern cannot match a path or a title in the message by chance. */
function evidenceOf({ findings = [], error }) {
  // Only a search's message says under which disturbance they were found.
  if (findings.length > 0 && error?.name !== 'RaceError')
    return findings.map(({ rule, message }) => `${rule}: ${message}`);
  return [(error?.message ?? '').replace(/^ *(evidence|trace): .*$/gm, '')];
}

function judgeExpected(test, finding) {
  const name = `"${test.fullTitle}"`;
  if (test.status !== 'failed') return `${name} should have failed, and is ${test.status}`;
  if (NOT_A_FINDING.test(firstLine(test))) return `${name} only timed out`;
  // Its message lists the findings too, but the suite has accused nobody.
  if (test.error?.name === 'InconclusiveError') return `${name} was inconclusive: ${firstLine(test)}`;
  const evidence = evidenceOf(test);
  if (evidence.some((text) => text.search(finding) !== -1)) return undefined;
  return `${name} failed without the finding ${finding}:\n${evidence.join('\n').trim()}`;
}

/** What is wrong with a control's run. It holds only if exactly the expected tests failed, each for its reason. */
export function judge(control, results) {
  if (!results) return ['the run wrote no results.json'];
  if (!control.expect?.length && !control.passes?.length) return ['the control expects nothing'];
  const broken = results.tests.filter(({ status }) => status === 'setup-error');
  const problems = broken.map((test) => `set-up failed in "${test.fullTitle}": ${test.error?.message}`);
  const accounted = new Set(broken);
  for (const { title, finding } of control.expect) {
    const tests = results.tests.filter((test) => test.fullTitle.search(title) !== -1 && !broken.includes(test));
    if (tests.length === 0) problems.push(`no test matching ${title} ran`);
    for (const test of tests) accounted.add(test);
    problems.push(...tests.flatMap((test) => judgeExpected(test, finding) ?? []));
  }
  for (const title of control.passes ?? []) {
    const passed = results.tests.filter(
      ({ fullTitle, status }) => fullTitle.search(title) !== -1 && status === 'passed',
    );
    const { repeat = 1 } = control;
    if (passed.length < repeat) problems.push(`a test matching ${title} passed in ${passed.length} of ${repeat} runs`);
  }
  for (const test of results.tests.filter((each) => RED.includes(each.status) && !accounted.has(each))) {
    problems.push(`"${test.fullTitle}" failed too, which the control does not expect: ${firstLine(test)}`);
  }
  return problems;
}
