/** The results of a run in which an outage, one oracle and two assertions failed 31 tests. */
export function redNight() {
  const stack = 'at somewhere (shop.test.js:1:1)\n'.repeat(20);
  const test = (name, status, more) => ({
    title: ['shop', name],
    fullTitle: name,
    status,
    round: 1,
    durationMs: 900,
    ...more,
  });
  const failure = (name, error, more) =>
    test(name, 'failed', { error: { stack, ...error }, evidence: `shop/${name.replaceAll(' ', '-')}`, ...more });
  const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
  const assertion = (line) => ({
    name: 'AssertionError',
    message: 'expected 1 to equal 2',
    location: { file: 'a.js', line },
  });
  return [
    failure('adds', assertion(1)),
    failure('subtracts', assertion(2)),
    ...many(7, (n) =>
      failure(`waits ${n}`, { name: 'WaitError', message: `pods in shop-x${n} are not ready after ${n} s` }),
    ),
    ...many(4, (n) =>
      failure(
        `counts ${n}`,
        { name: 'FindingsError', message: `${n} findings` },
        { findings: [{ rule: 'active', message: 'no' }] },
      ),
    ),
    ...many(17, (n) => failure(`reads ${n}`, { name: 'ConnectionError', message: `GET /api/${n}: no answer` })),
    test('running the tests', 'setup-error', { error: { name: 'SetupError', message: 'the cluster is down' } }),
    test('meets a bug', 'known-bug', { knownBugs: [{ id: 'kubernetes/kubernetes#118376', message: 'a stale slice' }] }),
    test('opens', 'passed'),
  ];
}
