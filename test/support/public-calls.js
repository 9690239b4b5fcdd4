// One correct call of everything that docs/api/ reports, by its owner there. A new function needs a row.
import { CoreV1Api } from '@kubernetes/client-node';
import * as kubeproof from 'kubeproof';
import * as faults from 'kubeproof/faults';
import * as mocha from 'kubeproof/mocha';
import * as races from 'kubeproof/races';
import * as suites from 'kubeproof/suites';
import { GenericContainer } from 'testcontainers';

/** Marks the user's own data, which may have any keys and values. */
export class Data {
  constructor(value) {
    this.value = value;
  }
}

const data = (value) => new Data(value);
const each = (names, args) => Object.fromEntries(names.split(' ').map((name) => [name, args]));
const fn = () => true;
const wait = { timeout: 1_000 };
const podKind = { apiVersion: 'v1', kind: 'Pod' };
const pod = data({ ...podKind, metadata: { name: 'web' }, spec: { nodeName: 'worker' } });
const state = data({ services: [], pods: [], nodes: [], slices: [], endpoints: [] });
const target = { service: data({ metadata: { name: 'web' }, spec: {} }), family: 'IPv4' };
const testOptions = { timeout: 1_000, slow: true, needs: { nodes: 1, kubernetes: '>=1.31' } };

/** Calls that may come with further arguments, as `filter` and `map` give them. */
export const CALLBACKS = 'nameOf uidOf isTerminating isPodReady isFinished isServing ipsOf summarize'.split(' ');

export function publicCalls(handles) {
  const { cluster, ns, history, view, probe, traffic, release, metrics, t, sandbox } = handles;
  const of = (apiVersion, kind) => cluster.fetch({ apiVersion, kind });
  const pods = ns.pods();
  const query = { ...podKind, name: 'web', selector: 'app=web' };
  const apply = { ...wait, dryRun: true, force: true };
  const lag = { ...wait, lag: 100 };
  const objects = { get: ['Pod', 'web'], all: ['Pod', 'app=web'], create: [data('kind: Pod'), wait] };
  const match = { verb: 'update', resource: 'jobs/status', namespace: 'shop', name: 'web', nth: 1, where: fn };
  const timeline = { eventually: [fn, wait], states: [wait] };

  const functions = {
    ...each(CALLBACKS.join(' '), [pod]),
    ...each('conditionOf hasCondition', [pod, 'Ready']),
    matchesSelector: [data('app=web'), data({ app: 'web' })],
    defineKind: [{ apiVersion: 'shop.test/v1', kind: 'Order' }],
    overloadDuring: [1, 2],
    step: ['title', fn, 'step'],
    withTest: [{ title: 'title', timeout: 1_000, disruptive: false }, fn],
    startCluster: [{ kubernetes: '1.34.3', fresh: true }],
    connectCluster: [{ kubeconfig: 'file', context: 'name' }],
    fixtureContainer: ['image', { name: 'web', hold: true, ports: [{ containerPort: 80 }] }],
    record: [pods, { ...wait, maxBytes: 1 }],
    join: [data({ pods }), fn, wait],
    podIPsFor: [cluster, 'shop', 'app=web', { ...wait, count: 1 }],
    attachToPod: [ns, 'web', { ...wait, until: 'done' }],
    containersOnNode: [cluster, pod],
    signalContainer: [cluster, pod, 'SIGTERM', { container: 'main' }],
    createServiceAccount: [ns, 'robot', { clusterRole: 'view' }],
    createServingCertificate: [ns, 'web'],
    waitUntil: [pods, fn, { ...wait, allowEmpty: true }],
    ...each('waitUntilDeleted waitUntilReady', [pods, wait]),
    waitUntilPodsAreReady: [pods, { ...wait, count: 1, failFast: { restarts: 1 } }],
    waitUntilCondition: [pods, 'Ready', { ...wait, status: 'True' }],
    waitUntilRolledOut: [of('apps/v1', 'Deployment'), wait],
    waitUntilJobCompletes: [of('batch/v1', 'Job'), wait],
    waitUntilEndpointsAreReady: [of('v1', 'Service'), { ...wait, count: 1 }],
    waitUntilNodesAreReady: [of('v1', 'Node'), { ...wait, count: 1 }],
    waitUntilSecretHas: [of('v1', 'Secret'), ['key'], wait],
    waitUntilCrdsAreEstablished: [of('apiextensions.k8s.io/v1', 'CustomResourceDefinition'), wait],
    ...each('until untilSuccess', [fn, { ...wait, delay: 1, converge: 1, title: 'title' }]),

    ...each('restartApiServer restartControllerManager', [cluster, wait]),
    ...each('restartKubelet restartNode cordonNode', [cluster, 'worker', wait]),
    drainNode: [cluster, 'worker', { ...wait, pods, force: true, gracePeriodSeconds: 0 }],
    ...each('pauseNode isolateNode', [cluster, 'worker', { ...wait, untilNotReady: true }]),
    stopController: [cluster, 'job', wait],
    setComponentFlag: [cluster, 'kube-scheduler', 'v', data('4'), wait],
    configureKubelet: [cluster, 'worker', data({ maxPods: 1 }), wait],
    editNodeFile: [cluster, 'worker', '/etc/hosts', data('text'), { ...wait, shared: true }],
    forgetDevicesOnClose: [cluster, 'worker', 'shop.test/gpu', wait],
    taintNode: [cluster, 'worker', { key: 'key', effect: 'NoSchedule' }, wait],
    removeDaemonSet: [of('apps/v1', 'DaemonSet'), wait],

    intercept: [cluster, { command: data(['true']), cwd: 'folder', ready: 'ready' }, wait],
    exploreRaces: [
      data(t),
      { command: data(['true']) },
      fn,
      {
        ...wait,
        budget: { time: 1, trials: 1 },
        seed: 1,
        kinds: ['refuse'],
        resources: ['pods'],
        only: fn,
        quietFor: 1,
      },
    ],

    useCluster: [{ kubernetes: '1.34.3' }],
    useNamespace: [{ scope: 'suite', labels: data({ team: 'shop' }) }],
    concurrently: ['title', { limit: 2 }, fn],
    ...each('slow disruptive', ['title', testOptions, fn]),
    isSlowRun: [],

    cniRaceSuite: [{ patience: 1_000 }],
    ...each('endpointsSuite jobReplacementSuite', [{ lag: 1_000, seeds: [1] }]),
    podContractsSuite: [{ concurrency: 1 }],
    istioDriver: [{ namespace: 'istio-system', untaint: true }],
    referenceDriver: [{}],
    recordJobs: [ns, { lag: 1_000 }],
    judgeJobs: [data([]), { lag: 1_000, end: 1 }],
    judgeEndpoints: [state, { maxEndpointsPerSlice: 1 }],
    expectedBackends: [state, target],
    expectedRecords: [state, target, 'web-0'],
    judgeCalls: ['where', ['web'], data([])],
    judgeDnsAnswer: ['name', ['10.0.0.1'], data({ answers: [] })],
    judgePodAddresses: [data([{ pod: pod.value, seen: [] }]), ['IPv4']],
    judgeCniRepair: [
      data({ changes: [], nodes: ['worker'], settings: { modes: [] }, contract: suites.referenceDriver().contract }),
    ],
  };

  const context = {
    defer: [fn],
    step: ['title', fn],
    skip: ['reason'],
    skipUnless: [testOptions.needs],
    annotate: [{ staleKnownBugs: ['bug'] }],
    sandbox: [],
    spawn: [['true'], { env: data({ A: 'b' }), cwd: '.', ready: 'up' }],
  };

  return {
    '': [{ ...kubeproof, ...kubeproof.retry, ...faults, ...races, ...mocha, ...suites }, functions],
    Cluster: [
      cluster,
      {
        ...objects,
        api: [CoreV1Api],
        apply: [data('kind: Pod'), { ...apply, namespace: 'shop' }],
        applyFile: ['deploy', { ...apply, recursive: true }],
        as: [{ user: 'alice', groups: ['shop'] }],
        attach: [new GenericContainer('redis')],
        buildImage: ['.', { ...wait, name: 'shop/web', dockerfile: 'Dockerfile', args: data({ VERSION: '1' }) }],
        createNamespace: [{ ...wait, labels: data({ team: 'shop' }) }],
        execOnNode: ['worker', data(['true']), wait],
        fetch: [{ ...query, namespace: 'shop' }],
        loadImage: ['image'],
        metrics: ['kube-scheduler', wait],
        namespace: ['shop'],
        pods: ['shop', 'app=web'],
        ...each('fixtureImage nodeProvider', []),
      },
    ],
    Namespace: [
      ns,
      {
        ...objects,
        ref: [pod],
        apply: [data('kind: Pod'), apply],
        applyFile: ['deploy', apply],
        callPod: ['web', 80, data('/'), { ...wait, method: 'GET' }],
        ...each('copyFrom copyTo', ['web', '/from', '/to', { ...wait, container: 'main' }]),
        exec: ['web', data(['true']), { ...wait, container: 'main' }],
        fetch: [query],
        fixture: ['web', { controlPort: 80 }],
        followLogs: ['web', { container: 'main' }],
        helm: ['web', 'chart', { ...wait, values: data({}), valuesFiles: ['values.yaml'] }],
        logs: ['web', { ...wait, previous: true, tailLines: 1 }],
        metrics: ['web', 80, data('/metrics'), wait],
        pods: ['app=web'],
        exposeHost: ['hook', 8443, { ...wait, port: 443 }],
        portForward: ['web', 'http', wait],
        probe: [wait],
        traffic: ['http://web', { ...wait, interval: 50 }],
        waitForLog: ['web', 'ready', wait],
      },
    ],
    Fetch: [
      pods,
      {
        ...each('get list restart', []),
        ...each('delete evict', [{ gracePeriodSeconds: 0 }]),
        patch: [data({ spec: {} }), { type: 'merge', subresource: 'status' }],
        scale: [1],
      },
    ],
    ApiClient: [
      cluster.client,
      {
        ...each('request text stream', [{ path: '/version', method: 'GET' }]),
        as: [{ user: 'alice' }],
        pathOf: [data(podKind)],
        resource: [data(podKind)],
        typed: [CoreV1Api],
      },
    ],
    Timeline: [history, timeline],
    History: [
      history,
      { ...each('always never', [fn, wait]), changes: [wait], holdsFor: [1, fn, wait], inOrder: [fn, fn, wait] },
    ],
    View: [view, { always: [fn, lag], current: [wait], lasting: [fn, { ...lag, key: fn }], until: [fn, wait] }],
    Probe: [probe, { call: [['http://web'], { count: 1 }], connect: ['web', 80, wait], resolve: ['web.shop', 'A'] }],
    FixtureControl: [ns.fixture('web'), { exit: [0], info: [], setReady: [true] }],
    Traffic: [traffic, { stop: [] }],
    HelmRelease: [release, { test: [wait], upgrade: [{ ...wait, version: '1.0.0' }] }],
    Metrics: [metrics, { sum: ['up', data({ job: 'web' })] }],
    Interception: [
      handles.interception,
      {
        ...each('loseAnswer crashAfter requests events', [match]),
        ...each('holdRequest holdAnswer', [match, { every: true }]),
        holdWatch: [{ resource: 'jobs' }, { from: match }],
        cutWatch: [{ verb: 'watch', resource: 'jobs' }],
        refuse: [match, { status: 409 }],
        restart: [wait],
        waitUntilQuiet: [{ namespace: 'shop' }, { ...wait, quietFor: 1 }],
      },
    ],
    Disturbance: [handles.disturbance, { reached: [wait], ...each('release cancel', []) }],
    ClusterContext: [t, context],
    SetupContext: [handles.setup, { dependsOn: ['.'], spawn: context.spawn }],
    HostProcess: [handles.program, { kill: [] }],
    Sandbox: [sandbox, { run: [fn] }],
  };
}
