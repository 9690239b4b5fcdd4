// A row's module resolves with { figures, ratio, met }. It runs under `kubeproof exec` and gets a namespace,
// unless it is `outside`: those time whole commands, which must find the cluster unused.
export const ROWS = {
  'wait-latency': { title: 'from sending a change to its wait resolving', target: 'within 2 ms of a bare watch' },
  'api-call': { title: 'one API call', target: '≤ 1.3×' },
  'expose-host': { title: 'one call through exposeHost, against one through portForward', target: '≤ 2×' },
  'many-waits': { title: 'requests made by 200 waits at once', target: 'one watch, at most two lists' },
  'fail-fast': { title: "from a hopeless pod's status to the failure", target: '≤ 2 s' },
  'start-up': { title: 'from nothing to a pod that reaches a Service by name', target: '≤ 0.6×' },
  'first-test': { title: 'from the command to its first test', target: '≤ 2 s', outside: true },
  rerun: {
    title: 'from saving a test file to its first test, against a cold command',
    target: '≤ 1.5 s and ≤ 0.15×',
    outside: true,
  },
  'build-image': {
    title: 'buildImage with nothing changed, against docker build and kind load',
    target: '≤ 0.25×',
    outside: true,
  },
  'empty-test': { title: 'an empty test with its own namespace, deletion included', target: '≤ 0.03×' },
  'side-by-side': { title: "the suites' non-disruptive scenarios", target: '≤ 0.35×', outside: true },
  proxy: { title: 'an undisturbed request through the proxy', target: 'within 1 ms of a plain TCP relay' },
  search: { title: 'the search for races in the operator example', target: '≤ 120 s', outside: true },
  history: { title: 'a history of objects with 10 changes each', target: 'grows ≤ 12×, under 500 MiB' },
  'default-run': { title: 'npm run e2e, against the release before the races', target: '≤ 1.15×', outside: true },
};
