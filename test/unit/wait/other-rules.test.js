import { everyObject } from '#framework/wait/rules/rule';
import { expect } from 'chai';
import { conditionIs } from '#framework/wait/rules/condition';
import { endpointsAreReady } from '#framework/wait/rules/endpoints-ready';
import { isComplete } from '#framework/wait/rules/job-complete';
import { isRolledOut, unsettledObstacles } from '#framework/wait/rules/pods-ready';
import { judge, ownedBy, pod, waiting, workload } from './world.js';

describe('the rule for a rollout', () => {
  function stateWith(options, extraPods = () => []) {
    const owner = workload('Deployment', { image: 'web:2', ...options });
    const [old, current] = ['web:1', 'web:2'].map((image) => workload('ReplicaSet', { name: image, image, owner }));
    return judge(isRolledOut(), [owner], [old, current, pod('new', { owner: current }), ...extraPods(old)]).state;
  }

  it('needs a current status and the pods that it speaks of', () => {
    expect(stateWith({})).to.equal('met');
    expect(stateWith({ generation: 2, status: { observedGeneration: 1 } })).to.equal('waiting');
    expect(stateWith({ status: { availableReplicas: 0 } })).to.equal('waiting');
    expect(stateWith({ replicas: 2 })).to.equal('waiting');
  });

  it('waits for old pods to be gone, but not for evicted ones or strangers', () => {
    expect(stateWith({}, (owner) => [pod('old', { owner, terminating: true })])).to.equal('waiting');
    expect(
      stateWith({}, (owner) => [pod('old', { owner, phase: 'Failed' }), pod('stranger', { ready: false })]),
    ).to.equal('met');
  });

  const isSettled = everyObject('available', unsettledObstacles);
  const operator = { apiVersion: 'example.test/v1', kind: 'Database', metadata: { name: 'db', uid: 'db' } };

  it('gives up on a paused Deployment only if the pause keeps it from its template', () => {
    const state = (options, revisions, rule = isRolledOut()) => {
      const owner = workload('Deployment', {
        image: 'web:2',
        spec: { paused: true },
        status: { updatedReplicas: 0 },
        ...options,
      });
      const sets = Object.entries(revisions).map(([image, replicas]) =>
        workload('ReplicaSet', { name: image, image, replicas, owner }),
      );
      return judge(rule, [owner], sets).state;
    };
    expect([state({}, {}), state({}, { 'web:1': 1 }), state({ replicas: 3 }, { 'web:1': 2, 'web:2': 1 })]).to.eql(
      Array(3).fill('hopeless'),
    );
    expect(state({ replicas: 3 }, { 'web:1': 0, 'web:2': 1 }), 'it is scaling').to.equal('waiting');
    expect(state({}, { 'web:1': 1, 'web:2': 1 }), 'its new pods are all made').to.equal('waiting');
    expect(state({ owner: operator }, { 'web:1': 1 })).to.equal('waiting');
    expect(state({}, { 'web:1': 1 }, isSettled)).to.equal('met');
  });

  it('gives up on an old pod that its StatefulSet will not replace', () => {
    const state = (type, ofPod, { status, ...options } = {}, rule = isRolledOut()) => {
      const spec = { updateStrategy: { type }, podManagementPolicy: 'OrderedReady' };
      const owner = workload('StatefulSet', { spec, status: { updateRevision: 'new', ...status }, ...options });
      return judge(rule, [owner], [pod('web-0', { owner, ...ofPod })]).state;
    };
    expect([state('OnDelete'), state('RollingUpdate', waiting('ErrImageNeverPull'))]).to.eql(['hopeless', 'hopeless']);
    expect([
      state('RollingUpdate'),
      state('OnDelete', { terminating: true }),
      state('OnDelete', {}, { owner: operator }),
      state('OnDelete', {}, { replicas: 0, status: { replicas: 1 } }),
    ]).to.eql(Array(4).fill('waiting'));
    expect(state('OnDelete', {}, {}, isSettled)).to.equal('met');
    expect(state('OnDelete', {}, { status: { availableReplicas: 0 } }, isSettled)).to.equal('waiting');
  });

  it('takes a DaemonSet that no node wants as settled, once its controller says so', () => {
    const state = (observedGeneration) =>
      judge(isSettled, [workload('DaemonSet', { status: { desiredNumberScheduled: 0, observedGeneration } })]).state;
    expect([state(undefined), state(1)]).to.eql(['waiting', 'met']);
  });

  it('does not accept 0 of 0 DaemonSet pods', () => {
    expect(judge(isRolledOut(), [workload('DaemonSet', { status: { desiredNumberScheduled: 0 } })]).state).to.equal(
      'waiting',
    );
  });
});

describe('the rule for a Job', () => {
  const job = (type, spec) => workload('Job', { spec, status: { conditions: [{ type, status: 'True' }] } });

  it('ends on Complete and Failed, and not on the conditions before them', () => {
    const states = ['Complete', 'Failed', 'SuccessCriteriaMet', 'FailureTarget'].map(
      (type) => judge(isComplete, [job(type)]).state,
    );
    expect(states).to.eql(['met', 'hopeless', 'waiting', 'waiting']);
  });

  it('gives up on a stuck pod, but not on a failed one that will be replaced', () => {
    const owner = job('Other');
    expect(judge(isComplete, [owner], [pod('a', { ...waiting('ErrImageNeverPull'), owner })]).state).to.equal(
      'hopeless',
    );
    expect(judge(isComplete, [owner], [pod('a', { ready: false, phase: 'Failed', owner })], 0).state).to.equal(
      'waiting',
    );
  });
});

describe('the rule for a condition', () => {
  const widget = (status, metadata) => ({ kind: 'Widget', metadata: { generation: 2, ...metadata }, status });
  const stateOf = (...objects) => judge(conditionIs('Ready', 'True'), objects).state;
  const condition = { type: 'Ready', status: 'True' };

  it('refuses one of an earlier generation, wherever that is written', () => {
    expect(stateOf(widget({ conditions: [{ ...condition, observedGeneration: 2 }] }))).to.equal('met');
    expect(stateOf(widget({ conditions: [{ ...condition, observedGeneration: 1 }] }))).to.equal('waiting');
    expect(stateOf(widget({ conditions: [condition], observedGeneration: 1 }))).to.equal('waiting');
  });

  it('needs at least one object, all of them, and none terminating', () => {
    const good = widget({ conditions: [condition] });
    const terminating = widget(good.status, { deletionTimestamp: new Date() });
    expect([stateOf(good), stateOf(), stateOf(good, widget()), stateOf(terminating)]).to.eql([
      'met',
      'waiting',
      'waiting',
      'waiting',
    ]);
  });
});

describe('the rule for endpoints', () => {
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web', uid: 's' },
    spec: { selector: { app: 'web' }, ipFamilies: ['IPv4', 'IPv6'] },
  };
  const slice = (addressType, uid, owner = service) => ({
    kind: 'EndpointSlice',
    addressType,
    metadata: { labels: { 'kubernetes.io/service-name': 'web' }, ownerReferences: ownedBy(owner) },
    endpoints: [{ addresses: [], targetRef: { uid } }],
  });
  const stateWith = (...slices) => judge(endpointsAreReady(), [service], [pod('a'), ...slices]).state;

  const judgeSpec = (spec, ...others) => judge(endpointsAreReady(), [{ ...service, spec }], others).state;

  it('gives up on a Service that nothing will give endpoints', () => {
    expect([judgeSpec({ ...service.spec, type: 'ExternalName' }, pod('a')), judgeSpec({})]).to.eql([
      'hopeless',
      'hopeless',
    ]);
    expect(judgeSpec({}, { kind: 'Endpoints', metadata: { name: 'web' } })).to.equal('waiting');
  });

  it('without a selector, needs the pods that its endpoints name', () => {
    const listing = (targetRef, manager = 'me') => {
      const one = { ...slice('IPv4'), endpoints: [{ addresses: ['10.0.0.2'], targetRef }] };
      one.metadata.labels['endpointslice.kubernetes.io/managed-by'] = manager;
      return one;
    };
    const ref = { kind: 'Pod', name: 'a', uid: 'a' };
    expect([judgeSpec({}, listing()), judgeSpec({}, listing(ref), pod('a'))]).to.eql(['met', 'met']);
    expect([judgeSpec({}, listing(ref)), judgeSpec({}, listing({ ...ref, uid: 'earlier' }), pod('a'))]).to.eql([
      'waiting',
      'waiting',
    ]);
    expect(judgeSpec({}, listing(ref, 'endpointslice-controller.k8s.io'))).to.equal('hopeless');
  });

  it('needs every port, which a misspelt target port loses', () => {
    const named = {
      ...service,
      spec: { ...service.spec, ipFamilies: ['IPv4'], ports: [{ port: 80, targetPort: 'web' }] },
    };
    const state = (ports) => judge(endpointsAreReady(), [named], [pod('a'), { ...slice('IPv4', 'a'), ports }]).state;
    expect([state(null), state([{ name: '', port: 8080 }])]).to.eql(['waiting', 'met']);
  });

  it("needs this Service's ready pods in every family", () => {
    const namesake = { ...service, metadata: { name: 'web', uid: 'earlier' } };
    expect(stateWith(slice('IPv4', 'a'), slice('IPv6', 'a'))).to.equal('met');
    expect(stateWith(slice('IPv4', 'a'))).to.equal('waiting');
    expect(stateWith(slice('IPv4', 'a'), slice('IPv6', 'gone'))).to.equal('waiting');
    expect(stateWith(slice('IPv4', 'a'), slice('IPv6', 'a', namesake))).to.equal('waiting');
  });
});
