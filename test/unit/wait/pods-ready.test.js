import { conditionIs } from '#framework/wait/rules/condition';
import { expect } from 'chai';
import fc from 'fast-check';
import { nameOf } from 'kubeproof';
import { podsAreReady } from '#framework/wait/rules/pods-ready';
import { judge, ownedBy, pod, template, waiting, workload } from './world.js';

const ready = (count) => podsAreReady({ count, coversTemplate: () => true });
const stateOf = (...args) => judge(ready(), ...args).state;

function deployment(options) {
  const owner = workload('Deployment', { image: 'web:2', ...options });
  const [old, current] = ['web:1', 'web:2'].map((image) => workload('ReplicaSet', { name: image, image, owner }));
  return { old, current, all: [owner, old, current] };
}

describe('the rule for ready pods', () => {
  it('passes exactly when the live, current pods are all ready and of the right number', () => {
    const traits = fc.record({
      ready: fc.boolean(),
      terminating: fc.boolean(),
      old: fc.boolean(),
      phase: fc.constantFrom('Running', 'Running', 'Failed'),
    });
    const property = fc.property(
      fc.array(traits, { maxLength: 5 }),
      fc.option(fc.integer({ min: 1, max: 2 }), { nil: undefined }),
      (all, count) => {
        const { old, current, all: owners } = deployment({ replicas: 1 });
        const pods = all.map((one, index) => pod(`p${index}`, { ...one, owner: one.old ? old : current }));
        const counted = all.flatMap((one, index) =>
          !one.old && !one.terminating && one.phase === 'Running' ? [{ ...one, name: `p${index}` }] : [],
        );
        const shouldPass = counted.length === (count ?? 1) && counted.every((one) => one.ready);
        const verdict = judge(ready(count), pods, owners);
        expect(verdict.state).to.equal(shouldPass ? 'met' : 'waiting');
        if (shouldPass) expect(verdict.objects.map(nameOf)).to.eql(counted.map(({ name }) => name));
      },
    );
    fc.assert(property, { seed: 3, numRuns: 2_000 });
  });

  it('waits for a generation that the controller has not seen, and for an owner that has not been seen', () => {
    const { current, all } = deployment({ generation: 2, status: { observedGeneration: 1 } });
    expect(stateOf([pod('a', { owner: current })], all)).to.equal('waiting');
    expect(stateOf([pod('a'), pod('b', { owner: current, ready: false })], [])).to.equal('waiting');
  });

  it("does not count the pods of a deleted owner's namesake", () => {
    const earlier = workload('ReplicaSet');
    const namesake = { ...earlier, metadata: { ...earlier.metadata, uid: 'new' } };
    expect([earlier, namesake].map((owner) => stateOf([pod('a', { owner: earlier })], [owner]))).to.eql([
      'met',
      'waiting',
    ]);
  });

  it('waits for a matching workload that has no pod yet, unless a count is given', () => {
    const { current, all } = deployment();
    const state = (rule, replicas) =>
      judge(rule, [pod('a', { owner: current })], [...all, workload('StatefulSet', { replicas })]).state;
    expect([state(ready(), 1), state(ready(), 0), state(ready(1), 1)]).to.eql(['waiting', 'met', 'met']);
  });

  for (const kind of ['Deployment', 'ReplicaSet', 'StatefulSet', 'ReplicationController', 'Job']) {
    it(`does not pass on a bare pod while a selected ${kind} has none`, () => {
      const verdictOf = (wanted) => judge(podsAreReady(wanted), [pod('a')], [workload(kind)]);
      expect(verdictOf({ coversTemplate: () => true }).obstacles[0].why).to.equal('it has no pods yet');
      expect([verdictOf({ coversTemplate: () => false }).state, verdictOf({}).state]).to.eql(['met', 'met']);
    });
  }

  it('expects no pods of a Job that has ended or is suspended', () => {
    const ended = (type) => ({ status: { conditions: [{ type, status: 'True' }] } });
    const jobs = [ended('Complete'), ended('Failed'), { spec: { suspend: true } }].map((one) => workload('Job', one));
    expect(stateOf([pod('a')], jobs)).to.equal('met');
  });

  it('does not trust a Ready condition of an earlier generation', () => {
    const changed = pod('a');
    changed.metadata.generation = changed.status.observedGeneration = 2;
    changed.status.conditions[0].observedGeneration = 1;
    expect(stateOf([changed])).to.equal('waiting');
  });

  describe('after a change of image', () => {
    const at = (second) => new Date(second * 1000);
    const pulled = (image, first, last = first) => ({
      kind: 'Event',
      reason: 'Pulled',
      involvedObject: { uid: 'a', fieldPath: 'spec.containers{main}' },
      message: `Container image "${image}" already present on machine`,
      firstTimestamp: at(first),
      lastTimestamp: at(last),
    });

    for (const [title, reported, started, events, expected] of [
      ['the old container runs', 'docker.io/library/web:1', 1, [pulled('web:1', 1)], 'waiting'],
      ['the new one is yet to start', 'web:1', 1, [pulled('web:1', 1), pulled('web:2', 5)], 'waiting'],
      ['it was changed back', 'web:1', 5, [pulled('web:2', 1, 9), pulled('web:1', 5)], 'waiting'],
      ['the new one runs', 'docker.io/library/web:2', 5, [pulled('web:1', 1), pulled('web:2', 5)], 'met'],
      ['it runs again', 'web:latest', 9, [pulled('web:2', 1, 9), pulled('web:1', 5)], 'met'],
      ['the runtime names another tag', 'web:1', 5, [pulled('web:1', 1), pulled('web:2', 5)], 'met'],
      ['the runtime names the ID', 'sha256:ab', 1, [pulled('docker.io/library/web:2', 1)], 'met'],
      ['the events have expired', 'web:other', 1, [], 'met'],
    ]) {
      it(`is ${expected} when ${title}`, () => {
        for (const generation of [2, undefined]) {
          const container = { image: reported, state: { running: { startedAt: at(started) } } };
          const changed = pod('a', { image: 'web:2', container });
          changed.metadata.generation = generation;
          expect(stateOf([changed], events)).to.equal(expected);
          expect(judge(conditionIs('Ready', 'True'), [changed], events).state).to.equal(expected);
        }
      });
    }
  });

  it('gives up on old pods under OnDelete, unless those that are coming make up the count', () => {
    const spec = { updateStrategy: { type: 'OnDelete' } };
    const owner = workload('StatefulSet', { replicas: 2, spec, status: { updateRevision: 'new' } });
    const [first, second] = ['web-0', 'web-1'].map((name) => pod(name, { owner }));
    const state = (rule, ...pods) => judge(rule, pods, [owner]).state;
    expect([state(ready(), first), state(ready(1), first, second), state(podsAreReady({}), first)]).to.eql(
      Array(3).fill('hopeless'),
    );
    expect(state(ready(1), first)).to.equal('waiting');
  });

  it('waits for a refused pull if a pull secret may still arrive', () => {
    const refused = pod('a', waiting('ErrImagePull', 'repository does not exist or may require authorization'));
    refused.spec.imagePullSecrets = [{ name: 'late' }];
    expect(stateOf([refused])).to.equal('waiting');
  });

  it("follows a StatefulSet's revision and partition", () => {
    const state = (partition) => {
      const owner = workload('StatefulSet', {
        spec: { updateStrategy: { rollingUpdate: { partition } } },
        status: { updateRevision: 'new' },
      });
      return stateOf([pod('web-0', { owner, labels: { 'controller-revision-hash': 'old' } })], [owner]);
    };
    expect([state(0), state(1)]).to.eql(['waiting', 'met']);
  });

  it("follows a DaemonSet's template, also through a rollback", () => {
    const annotations = { 'deprecated.daemonset.template.generation': '3' };
    const owner = workload('DaemonSet', { annotations, status: { desiredNumberScheduled: 1 } });
    const revisions = ['web:1', 'web:2'].map((image) => ({
      kind: 'ControllerRevision',
      metadata: { ownerReferences: ownedBy(owner), labels: { 'controller-revision-hash': image } },
      data: { spec: { template: { $patch: 'replace', ...template(image) } } },
    }));
    const state = (generation, hash) =>
      stateOf(
        [pod('a', { owner, labels: { 'pod-template-generation': generation, 'controller-revision-hash': hash } })],
        [owner, ...revisions],
      );
    expect([state('3', 'x'), state('2', 'web:2'), state('1', 'web:1')]).to.eql(['met', 'waiting', 'met']);
  });

  for (const [reason, message, expected] of [
    ['ErrImageNeverPull', '', 'hopeless'],
    ['InvalidImageName', 'cannot parse "web:1"', 'hopeless'],
    ['ErrImagePull', 'failed to resolve reference "example.test/web:1": example.test/web:1: not found', 'hopeless'],
    ['ImagePullBackOff', 'pull access denied, repository does not exist or may require authorization', 'hopeless'],
    ['ErrImagePull', 'dial tcp: lookup example.test: no such host', 'waiting'],
    ['CreateContainerConfigError', 'configmap "settings" not found', 'waiting'],
  ]) {
    it(`is ${expected} on ${reason} ${message}`, () =>
      expect(stateOf([pod('a', waiting(reason, message))])).to.equal(expected));
  }

  it('does not give up on a stuck pod that is old, terminating, surplus or just corrected', () => {
    const { old, current, all } = deployment();
    const stuck = waiting('ErrImageNeverPull');
    const corrected = { ...pod('a', stuck), spec: template('web:2').spec };
    expect(stateOf([pod('a', { ...stuck, owner: current })], all)).to.equal('hopeless');
    expect(stateOf([pod('a', { ...stuck, owner: old })], all)).to.equal('waiting');
    expect(stateOf([pod('a', { ...stuck, terminating: true })])).to.equal('waiting');
    expect(stateOf([pod('a', { ...stuck, owner: current }), pod('b', { owner: current })], all)).to.equal('waiting');
    expect(stateOf([corrected])).to.equal('waiting');
  });

  it('tells a corrected image from a wrong one that contains its name', () => {
    const state = (blamed, image, message = `Container image "${blamed}" is not present`) =>
      stateOf([
        { ...pod('a', { ...waiting('ErrImageNeverPull', message), image: blamed }), spec: template(image).spec },
      ]);
    expect(state('web:1-typo', 'web:1')).to.equal('waiting');
    expect(state('typo/web:1', 'web:1')).to.equal('waiting');
    expect(state('docker.io/library/web:latest', 'web')).to.equal('hopeless');
    expect(state('web:1', 'shop/web:2', 'cannot find "docker.io/shop/web:2"')).to.equal('hopeless');
  });

  it('gives up on a crash loop at the limit of restarts', () => {
    const state = (restartCount) => {
      const container = {
        restartCount,
        state: { waiting: { reason: 'CrashLoopBackOff' } },
        lastState: { terminated: { exitCode: 1 } },
      };
      return stateOf([pod('a', { ready: false, container })], [], 3);
    };
    expect([state(2), state(3)]).to.eql(['waiting', 'hopeless']);
  });

  it('gives up on a finished pod only if nothing replaces it', () => {
    const failed = (owner) => pod('a', { ready: false, phase: 'Failed', owner });
    const { current, all } = deployment();
    const [running, ended] = [[], [{ type: 'Failed', status: 'True' }]].map((conditions) =>
      workload('Job', { status: { conditions } }),
    );
    expect(stateOf([failed()])).to.equal('hopeless');
    expect(stateOf([failed(), pod('b', { ready: false })])).to.equal('waiting');
    expect(stateOf([failed(current)], all)).to.equal('waiting');
    expect(stateOf([failed(running)], [running])).to.equal('waiting');
    expect(stateOf([failed(ended)], [ended])).to.equal('hopeless');
  });

  it('gives up on a missed progress deadline of the current revision only', () => {
    const state = (name) => {
      const conditions = [
        {
          type: 'Progressing',
          status: 'False',
          reason: 'ProgressDeadlineExceeded',
          message: `ReplicaSet "${name}" has timed out`,
        },
      ];
      const { current, all } = deployment({ status: { conditions } });
      return stateOf([pod('a', { owner: current, ready: false })], all);
    };
    expect([state('web:2'), state('web:1')]).to.eql(['hopeless', 'waiting']);
  });
});
