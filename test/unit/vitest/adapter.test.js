// What only vitest has. test/unit/harness/contract.test.js has what every adapter promises.
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { NEVER_SLOW_DOWN, projectFor, RUNNERS, runWith, useFakeClusters } from '../../support/runners.js';

const { vitest } = RUNNERS;

const TESTS = `${NEVER_SLOW_DOWN}
import { test as plainTest } from 'vitest';

describe('hooks', () => {
  const t = useNamespace({ scope: 'suite' });
  beforeAll(() => { t.defer(() => note('order suite')); return () => note('order returned in ' + typeof t.ns.name); });
  beforeEach(({ ns }) => { note('suite ' + ns.name); t.defer(() => note('order beforeEach')); });
  afterEach(() => note('order afterEach'));
  afterAll(() => note('order afterAll'));
  test('fails with undos', ({ ns }) => {
    note('suite ' + t.ns.name);
    t.defer(() => note('order test'));
    expect({ a: 1 }).toEqual({ a: 2 });
  });
});
describe('a broken hook', () => {
  const t = useCluster();
  beforeAll(() => { t.defer(() => note('undone after a broken hook')); throw new Error('broken'); });
  test('never runs', () => note('ran anyway'));
});
describe('a whole suite', () => {
  useCluster().skipUnless({ nodes: 99 });
  beforeAll(() => note('ran anyway'));
  test('by nodes', () => note('ran anyway'));
});
describe('a slow suite', { slow: true }, () => test('by speed', () => note('ran anyway')));
describe('a stranger', () => { useCluster(); plainTest('is plain', () => note('ran anyway')); });
describe.concurrent('at once', () => {
  const t = useNamespace();
  let running = 0;
  const visit = async (name) => { note(name + ' beside ' + running++); await t.ns.apply(configMap('one')); note('each ' + t.ns.name); running--; };
  test.each(['x', 'y'])('each %s', visit);
  test('is disruptive', { disruptive: true }, () => visit('disruptive'));
});

const extended = test.extend({
  patched: async ({ t }, use) => { await shared(t).patch({ data: { v: 'fixture' } }); await use('patched'); note('fixture down'); },
  lasting: [async ({}, use) => use(await (await kubeproof.startCluster()).apply(configMap('lasting'))), { scope: 'file' }],
  endless: async ({}, use) => use(await forever()),
});
extended('has fixtures', ({ patched, lasting }) => expect([patched, lasting.length]).toEqual(['patched', 1]));
test('follows them', async ({ t, cluster }) => {
  expect((await shared(t).get()).data.v).toBe('original');
  await cluster.fetch({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'lasting' }).get();
});
extended('has a fixture that hangs', { timeout: 200 }, ({ endless }) => {});
test.for([7])('for %i', (n, { ns }) => expect([n, typeof ns.name]).toEqual([7, 'string']));
test('is soft', ({ ns }) => void expect.soft(1).toBe(2));
test('skips as vitest does', ({ skip, t }) => { t.defer(() => note('undone after a skip')); skip('its way'); });
test('has a default timeout', ({ task }) => note('timeout ' + task.timeout));
test('has its own timeout', ({ task }) => note('timeout ' + task.timeout), 5000);
test('waits for toBe', async ({ t }) => void (await kubeproof.waitUntil(shared(t), ([m]) => expect(m.data.v).toBe('original'), { timeout: 20_000 })));
plainTest('is none of ours', () => expect(() => kubeproof.step).not.toThrow());
test.todo('is to do');
try { test('x', { disruptiv: true }, () => {}); } catch (error) { note('refused ' + error.message); }
`;

describe('tests under kubeproof/vitest', () => {
  const startFake = useFakeClusters();
  let fake, run;
  const passes = (...titles) => titles.forEach((title) => expect(run.messageOf(title)).to.include('is passed'));

  before(async () => {
    fake = await startFake();
    run = await runWith(vitest, projectFor(vitest, [TESTS]), { env: fake.env });
  });

  it("share a suite's namespace, and clean up after the user's hooks", () => {
    expect(new Set(run.noted('suite')).size, run.output).to.equal(1);
    expect(run.noted('order').join()).to.equal('afterEach,test,beforeEach,afterAll,returned in string,suite');
    expect(run.notes).to.include.members(['undone after a broken hook', 'undone after a skip']);
  });

  it('have evidence, also of a failed hook and a soft assertion', () => {
    for (const title of ['fails with undos', 'before all tests', 'is soft']) {
      expect(run.test(title).evidence, title).to.be.a('string');
      expect(run.messageOf(title)).to.include('trace: ');
    }
  });

  it('are skipped with a reason', () => {
    expect(run.test('by nodes').skipReason).to.include('needs 99 nodes');
    expect(run.test('by speed').skipReason).to.include('--slow');
    expect(run.test('skips as vitest does').skipReason).to.equal('its way');
    expect(run.notes).not.to.include('ran anyway');
  });

  it('have a namespace each when concurrent, and take turns with a disruptive one', () => {
    passes('each x', 'each y', 'is disruptive', 'for 7');
    expect(new Set(run.noted('each')).size).to.equal(3);
    expect(run.noted('disruptive beside')).to.deep.equal(['0']);
  });

  it("undo what a fixture did with its test, and a file's fixture with the file", () => {
    passes('has fixtures', 'follows them');
    expect(run.notes).to.include('fixture down');
    expect(fake.get('ConfigMap', 'lasting', 'default')).to.equal(undefined);
    expect(run.messageOf('has a fixture that hangs')).to.include('a fixture timed out after 200 ms');
  });

  it('get five minutes unless they ask otherwise', () => {
    expect(run.noted('timeout')).to.deep.equal(['300000', '5000']);
  });

  it("pass a wait with vitest's expect, beside tests that are not ours", () =>
    passes('waits for toBe', 'is none of ours'));

  it("refuse a misspelt option, and vitest's own test under useCluster", () => {
    expect(run.noted('refused')[0]).to.include('did you mean "disruptive"?');
    expect(run.messageOf('is plain')).to.include("from 'kubeproof/vitest'");
  });
});

describe('runs of vitest with its own reporter', () => {
  const startFake = useFakeClusters();
  const setup = `note('setup'); await cluster.apply(configMap('installed'));`;
  const tests = `test('patches', async ({ t }) => {
    expect((await shared(t).get()).data.v).toBe('original');
    await t.cluster.fetch({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'installed' }).get();
    await shared(t).patch({ data: { v: 'changed' } });
  });`;

  for (const flag of ['--pool=threads', '--no-isolate']) {
    it(`install setup once, and leave nothing, with ${flag}`, async () => {
      const fake = await startFake();
      const runner = { args: [vitest.args[0], 'run', '--no-file-parallelism', flag] };
      const run = await runWith(runner, projectFor(vitest, [tests, tests], setup), { env: fake.env });
      expect(run.code, run.output).to.equal(0);
      expect(run.notes).to.deep.equal(['setup']);
      expect(fake.list('Namespace')).to.have.length(2);
      await retry.until(() => !fake.get('ConfigMap', 'installed', 'default'), { timeout: 60_000 });
    });
  }
});
