export default [
  {
    name: 'a repair that does nothing',
    suite: 'test/controls/cni-race/repair-does-nothing.js',
    grep: 'repair mode keeps the pod',
    expect: [{ title: /repair mode keeps the pod/, finding: /broken pod web-\S+ was not repaired/ }],
  },
  {
    name: 'a repair of one IP family only',
    suite: 'test/controls/cni-race/repair-one-family.js',
    grep: 'repair mode keeps the pod',
    expect: [{ title: /repair mode keeps the pod/, finding: /IPv6 traffic to pod web-\S+ \(.+\) is not redirected/ }],
  },
  {
    name: 'a controller that deletes healthy pods',
    suite: 'test/controls/cni-race/deletes-healthy-pods.js',
    grep: 'a healthy pod is redirected and left alone',
    expect: [{ title: /a healthy pod is redirected/, finding: /pod web was deleted, though its validation passed/ }],
  },
  {
    name: 'a controller that repairs a pod only once',
    suite: 'test/controls/cni-race/repairs-only-once.js',
    grep: 'sandbox is made again',
    expect: [{ title: /sandbox is made again/, finding: /broken pod web was not repaired when it broke again/ }],
  },
  {
    name: 'a controller that announces a deletion only afterwards',
    suite: 'test/controls/cni-race/announces-too-late.js',
    grep: 'races: delete mode',
    expect: [
      { title: /races: delete mode/, finding: /killed after its DELETE of pods\/web[^]*has 0 DeleteBrokenPod events/ },
    ],
  },
];
