import { expect } from 'chai';
import { judgeCniRepair } from '#suites/cni-race/oracle/index';

const contract = {
  annotation: 'mesh',
  validation: { container: 'check', exitCode: 126 },
  label: { key: 'broken', value: 'true' },
  events: { delete: 'Deleted', label: 'Labelled' },
};

function pod({ now, last, message, node = 'worker', ...metadata } = {}) {
  const ended = (exitCode) => (exitCode === undefined ? {} : { terminated: { exitCode, message } });
  return {
    metadata: { name: 'web', uid: '1', annotations: { mesh: '' }, ...metadata },
    spec: { nodeName: node },
    status: { initContainerStatuses: [{ name: 'check', restartCount: 2, state: ended(now), lastState: ended(last) }] },
  };
}

const broken = pod({ last: 126 });
const passed = pod({ now: 0, last: 126 });
const labelled = (more) => pod({ last: 126, labels: { broken: 'true' }, ...more });
const deleting = (of) => ({ ...of, metadata: { ...of.metadata, deletionTimestamp: new Date() } });
const event = (reason, count = 1) => ({ involvedObject: { uid: '1' }, reason, count });
const success = (type, value) => ({ type, result: 'success', value });

function judge(modes, versions, { message, ...more } = {}) {
  const changes = versions.map((object) => ({ type: 'modified', object }));
  const findings = judgeCniRepair({ contract, settings: { modes, message }, nodes: ['worker'], changes, ...more });
  return findings.map((finding) => `${finding.rule}: ${finding.message}`).join('\n');
}

describe('the CNI repair oracle', () => {
  it('accepts each mode done right', () => {
    for (const [mode, after, events] of [
      ['repair', passed, []],
      ['delete', deleting(broken), [event('Deleted')]],
      ['label', labelled(), [event('Labelled')]],
    ]) {
      expect(judge([mode], [pod(), broken, after], { events, counts: [success(mode, 1)] })).to.equal('');
    }
  });

  it('finds a broken pod that was not dealt with, unless repair is off', () => {
    for (const mode of ['repair', 'delete', 'label']) expect(judge([mode], [broken])).to.match(/^dealt-with: /);
    expect(judge([], [broken])).to.equal('');
  });

  for (const [reason, exempt] of Object.entries({
    'its validation passed': pod({ now: 0, last: 126, message: 'lost' }),
    'its validation exited 1': pod({ last: 1, message: 'lost' }),
    'its validation said "other"': pod({ last: 126, message: 'other' }),
    'its validation has no last state': pod({ now: 126, message: 'lost' }),
    'it has no mesh': pod({ last: 126, message: 'lost', annotations: {} }),
    'no controller ran on its node, far': pod({ last: 126, message: 'lost', node: 'far' }),
  })) {
    it(`wants a pod left alone when ${reason}`, () => {
      expect(judge(['delete'], [exempt], { message: 'lost' })).to.equal('');
      expect(judge(['delete'], [exempt, deleting(exempt)], { message: 'lost' })).to.equal(
        `left-alone: pod web was deleted, though ${reason}`,
      );
    });
  }

  it('wants a pod repaired each time that it breaks', () => {
    const twice = [broken, passed, pod({ last: 0 }), broken, passed];
    expect(judge(['repair'], twice.slice(0, 3))).to.equal('');
    expect(judge(['repair'], twice.slice(0, 4))).to.match(/^dealt-with: .* not repaired when it broke again;.*$/);
    expect(judge(['repair'], twice, { counts: [success('repair', 2)] })).to.equal('');
    expect(judge(['repair'], twice, { counts: [success('repair', 3)] })).to.match(/^counter: /);
  });

  describe('with a system that only deletes', () => {
    const permissions = { always: ['list pods', 'create events.events.k8s.io'] };
    const own = { contract: { markLabel: 'mesh', validation: contract.validation, events: {}, permissions } };

    it('knows its pods by their label', () => {
      const marked = pod({ last: 126, annotations: {}, labels: { mesh: 'x' } });
      expect(judge(['delete'], [marked], own)).to.match(/^dealt-with: /);
      expect(judge(['delete'], [marked, deleting(marked)], own)).to.equal('');
      expect(judge(['delete'], [broken, deleting(broken)], own)).to.match(/^left-alone: .* it has no mesh$/);
    });

    it('holds it to the permissions that it declares', () => {
      const access = ['create events', 'create events.events.k8s.io', 'delete pods'].map((permission) => ({
        permission,
        allowed: permission !== 'create events.events.k8s.io',
      }));
      expect(judge(['delete'], [], { ...own, access }).split('\n')).to.eql([
        'access: in delete mode the controller may create events, which it does not need',
        'access: in delete mode the controller may not create events.events.k8s.io',
      ]);
    });

    it('refuses a contract that could not be judged', () => {
      const changed = (more) => () => judge(['delete'], [], { contract: { ...own.contract, ...more } });
      expect(changed({ markLabel: undefined })).to.throw(/an annotation or a markLabel/);
      expect(changed({ permissions: { delete: ['pods'] } })).to.throw(/a verb and a resource/);
      expect(() => judge(['label'], [], own)).to.throw(/has label mode, but its contract has no label/);
    });
  });

  it('compares messages without the white space around them', () => {
    expect(judge(['delete'], [pod({ last: 126, message: 'lost\n' })], { message: ' lost' })).to.match(/^dealt-with/);
  });

  it('finds a pod deleted after it had recovered', () => {
    expect(judge(['delete'], [broken, passed, deleting(passed)])).to.match(/^precedence: pod web was repaired/);
  });

  it("does not blame the controller for the test's deletions", () => {
    expect(judge(['repair'], [broken, passed, deleting(pod())], { deletedByTest: ['1'] })).to.equal('');
  });

  it('tells pods of one name apart', () => {
    const versions = [broken, passed, deleting(passed), pod({ uid: '2', last: 126 })];
    expect(judge(['repair'], versions, { deletedByTest: ['1'] })).to.match(/^dealt-with/);
  });

  it('finds an action, or an attempt, of a mode that is outranked or off', () => {
    expect(judge(['label', 'delete'], [broken, labelled(), deleting(labelled())])).to.equal(
      'precedence: pod web was labelled, though the mode is delete',
    );
    expect(judge([], [broken, passed])).to.equal('precedence: pod web was repaired, though the mode is off');
    const counts = [success('repair', 1), { type: 'delete', result: 'fail', value: 3 }];
    expect(judge(['delete', 'repair'], [broken, passed], { counts })).to.match(/^precedence: .* 3 tries of delete/);
  });

  it('wants the label once, with its value, through pods/status', () => {
    const by = (subresource) => ({
      managedFields: [
        { manager: 'agent', subresource, fieldsV1: { 'f:metadata': { 'f:labels': { 'f:broken': {} } } } },
      ],
    });
    expect(judge(['label'], [broken, labelled(by('status'))])).to.equal('');
    expect(judge(['label'], [broken, labelled(by())])).to.include('through pods, not pods/status');
    expect(judge(['label'], [broken, labelled(), broken, labelled()])).to.include('labelled 2 times');
    expect(judge(['label'], [broken, labelled({ labels: { broken: 'yes' } })])).to.include('broken=yes');
  });

  it('finds missing, repeated and false events', () => {
    expect(judge(['delete'], [broken, deleting(broken)], { events: [] })).to.include('0 Deleted events');
    expect(judge(['label'], [broken, labelled()], { events: [event('Labelled', 2)] })).to.include('2 Labelled');
    expect(judge(['repair'], [broken, passed], { events: [event('Deleted')] })).to.include('should have none');
  });

  it('holds the counter to what the pods show', () => {
    expect(judge(['repair'], [broken, passed], { counts: [] })).to.match(/^counter: .* 0 successes/);
    expect(judge(['repair'], [broken, passed], { counts: [success('repair', 2)] })).to.match(/^counter/);
    expect(judge(['delete'], [pod({ now: 0 })], { counts: [success('delete', 1)] })).to.match(/^counter/);
    expect(judge(['delete'], [broken, deleting(broken)], { counts: [success('delete', 2)] })).to.equal('');
  });

  it('names the family that is not redirected', () => {
    const calls = [
      { pod: 'web', ip: '10.0.0.1', redirected: true },
      { pod: 'web', ip: 'fd00::1', redirected: false },
    ];
    expect(judge([], [], { calls })).to.equal('redirected: IPv6 traffic to pod web (fd00::1) is not redirected');
  });

  it('finds access that is missing or too wide', () => {
    const access = [
      { permission: 'list pods', allowed: true },
      { permission: 'patch pods/status', allowed: false },
      { permission: 'delete pods', allowed: true },
    ];
    expect(judge(['delete'], [], { access })).to.equal('');
    expect(judge(['label'], [], { access })).to.match(/may not patch pods\/status\n.*may delete pods, which/);
  });
});
