// What only mocha has. test/unit/harness/contract.test.js has what every adapter promises.
import { expect } from 'chai';
import { INTERNALS, makeProject, NEVER_SLOW_DOWN, projectFor, RUNNERS, runWith } from '../../support/runners.js';
import { useFakeClusters } from '../../support/runners.js';

const { mocha } = RUNNERS;

const TESTS = `${NEVER_SLOW_DOWN}
import { expect, use } from 'chai';
import { kubeproofChai } from 'kubeproof/chai';
import { assertNoFindings, generatedScenarios } from '${INTERNALS}/suites/support/index.js';
use(kubeproofChai);

describe('forgetting', () => {
  const t = useNamespace({ scope: 'suite' });
  const maps = (name) => t.ns.fetch({ apiVersion: 'v1', kind: 'ConfigMap', name });
  before(() => t.ns.apply(configMap('there')));

  it('a wait', () => void kubeproof.waitUntilPodsAreReady(t.ns.pods()));
  it('a wait that fails meanwhile', async () => {
    kubeproof.waitUntilPodsAreReady(t.ns.pods(), { timeout: 1 });
    await kubeproof.waitUntilPodsAreReady(t.ns.pods(), { timeout: 500 }).catch(() => {});
  });
  it('an assertion that passed', async () => {
    expect(maps('there')).to.have.count(1);
    await expect(maps('there')).to.have.count(1);
    await expect(maps('there')).to.have.count(1);
  });
  it('the call of ready', async () => void expect(t.ns.pods()).to.be.ready);
  it('a check of a history', async () => void (await kubeproof.record(maps('there'))).always(() => true));
  it('nothing', async () => void (await expect(maps('there')).to.have.count(1)));

  it('outlasts this.timeout()', async function () {
    this.timeout(1500);
    await kubeproof.waitUntilPodsAreReady(t.ns.pods('app=none'));
  });
  it('hangs', () => t.step('my step', forever)).timeout(200);
  it('has a default timeout', function () { note('timeout ' + this.timeout()); });
  it('calls done', (done) => void setTimeout(done, 1));
  it('throws from a timer', (done) => void setTimeout(() => { throw new Error('from a timer'); }, 1));
  it('shows a secret', async () => {
    await t.ns.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { k: 'hunter2-xyz' } });
    expect({ k: 'hunter2-xyz' }).to.deep.equal({});
  });
});

describe('clean-up', () => {
  const t = useCluster();
  describe('with hooks', () => {
    before(() => void t.defer(() => note('order suite')));
    beforeEach(() => void t.defer(() => note('order beforeEach')));
    afterEach(() => note('order afterEach'));
    after(() => note('order after'));
    it('fails with undos', () => {
      t.defer(() => note('order first'));
      t.defer(() => note('order second'));
      throw new Error('its own');
    });
  });
  describe('with an afterEach', () => {
    afterEach(() => {});
    it('is stuck after its hooks', () => void t.defer(() => { throw new Error('stuck'); }));
    it('follows', () => {});
  });
  describe('with a careless afterEach', () => {
    afterEach(() => void expect(t.cluster.pods('default', 'app=none')).to.have.count(0));
    it('passes itself', () => {});
  });
  it('cannot clean up', () => void t.defer(() => { throw new Error('stuck'); }));
  it('fails twice', () => { t.defer(() => { throw new Error('stuck'); }); throw new Error('its own'); });
  let attempts = 0;
  it('is retried', function () { t.defer(() => note('attempt ' + attempts)); expect(++attempts).to.equal(2); }).retries(1);
  describe('a broken hook', () => {
    before(() => { t.defer(() => note('undone after a broken hook')); throw new Error('broken'); });
    it('never runs', () => note('ran anyway'));
  });
});

describe('skips', () => {
  const t = useCluster();
  it('by version', async () => { t.skipUnless({ kubernetes: '<1.0' }); note('ran anyway'); });
  slow('by speed', () => note('ran anyway'));
  describe('a whole suite', () => {
    t.skipUnless({ nodes: 99 });
    it('by nodes', () => note('ran anyway'));
  });
});

concurrently('scenarios', (scenario) => {
  let arrived = 0, open;
  const together = new Promise((resolve) => (open = resolve));
  const meet = (t) => { note('ns ' + t.ns.name); if (++arrived === 2) open(); return together; };
  scenario('meets', { timeout: 20000 }, meet);
  scenario('meets and fails', { timeout: 20000 }, async (t) => { await meet(t); throw new Error('its own'); });
  scenario('forgets', (t) => void kubeproof.waitUntilPodsAreReady(t.ns.pods()));
  scenario('rejects unhandled', async () => { Promise.reject(new Error('stray')); await forever(); });
  scenario('waits too long', { timeout: 1500 }, (t) => kubeproof.waitUntilPodsAreReady(t.ns.pods()));
  scenario('needs more', { needs: { nodes: 99 } }, () => note('ran anyway'));
  scenario('is left out', () => note('ran anyway'));
});

const arbitrary = (fc) => fc.array(fc.constant('x'), { minLength: 1, maxLength: 8 });
concurrently('generated', (scenario) => generatedScenarios(scenario, 'items', { arbitrary, seeds: [7], slowRuns: 1 }, async (t, items) => {
  note('case ' + t.ns.name);
  assertNoFindings(t, items.length > 1 ? [{ rule: 'short', message: 'too long' }] : []);
}));
`;

describe('tests under kubeproof/mocha', () => {
  const startFake = useFakeClusters();
  let run;
  const messageOf = (title) => run.messageOf(title);

  before(async () => {
    const flags = ['--grep', 'is left out', '--invert'];
    run = await runWith(mocha.serial, projectFor(mocha, [TESTS]), { flags, env: (await startFake()).env });
  });

  it('fail for a forgotten await, and name what was forgotten', () => {
    expect(messageOf('a wait')).to.match(/without awaiting[^]*wait for pods in forgetting-/);
    expect(messageOf('a wait that fails meanwhile')).to.include('did not become ready');
    expect(messageOf('an assertion that passed')).to.match(/without awaiting[^]*configmap there in .*count/);
    expect(messageOf('the call of ready')).to.match(/without awaiting[^]*\.ready/);
    expect(messageOf('a check of a history')).to.match(/without awaiting[^]*always/);
    expect(messageOf('"after each" hook for "passes itself"')).to.include('without awaiting');
    expect(run.test('nothing').status).to.equal('passed');
  });

  it("show a wait's own message before mocha's timeout", () => {
    for (const title of ['outlasts this.timeout()', 'waits too long']) {
      expect(messageOf(title)).to.include("all that the test's timeout left");
    }
    expect(messageOf('hangs')).to.match(/^Timeout of 200ms[^]*still running:\s+my step/);
    expect(run.notes).to.include('timeout 300000');
  });

  it('may use done, and be retried with a fresh scope', () => {
    expect([run.test('calls done').status, run.test('is retried').status]).to.deep.equal(['passed', 'passed']);
    expect(messageOf('throws from a timer')).to.include('from a timer');
    expect(run.notes).to.include.members(['attempt 1', 'attempt 2']);
  });

  it("show no secret in chai's diff", () => {
    expect(run.test('shows a secret').status).to.equal('failed');
    expect(run.output).not.to.include('hunter2');
  });

  it("clean up in reverse order, after the user's hooks", () => {
    const order = run.notes.filter((note) => note.startsWith('order ')).map((note) => note.slice(6));
    expect(order).to.deep.equal(['afterEach', 'second', 'first', 'beforeEach', 'after', 'suite']);
    expect(run.notes).to.include('undone after a broken hook');
  });

  it('fail when clean-up does, without losing their own error', () => {
    expect(messageOf('cannot clean up')).to.include('stuck');
    expect(messageOf('is stuck after its hooks')).to.include('stuck');
    expect(run.test('follows').status).to.equal('passed');
    expect(messageOf('fails twice')).to.match(/^its own[^]*stuck/);
  });

  it('are skipped with a reason, and then do not run', () => {
    expect(run.test('by version').skipReason).to.include('needs Kubernetes <1.0');
    expect(run.test('by speed').skipReason).to.include('--slow');
    for (const title of ['by nodes', 'needs more']) expect(run.test(title).skipReason).to.include('needs 99 nodes');
    expect(run.notes).not.to.include('ran anyway');
  });

  it('run side by side as scenarios, each with its own namespace and verdict', () => {
    expect(new Set(run.notes.filter((note) => note.startsWith('ns '))).size).to.equal(2);
    expect(run.test('meets').status).to.equal('passed');
    expect(messageOf('meets and fails')).to.match(/^its own[^]*trace: /);
    expect(messageOf('forgets')).to.include('without awaiting');
    expect(messageOf('rejects unhandled')).to.match(/^stray/);
  });

  it('shrink a generated case in fresh namespaces, and print its seed', () => {
    expect(messageOf('items, seed 7')).to.match(/short: too long[^]*: \["x","x"\]\n *shrunk from[^]*KUBEPROOF_SEED=7/);
    const cases = run.notes.filter((note) => note.startsWith('case '));
    expect(new Set(cases).size).to.equal(cases.length).and.be.above(1);
    expect(run.test('items, random seed 1 of 1').skipReason).to.include('--slow');
  });

  it('have one result each', () => {
    expect(
      run.tests.map(({ fullTitle }) => fullTitle),
      run.output,
    ).to.have.length(32);
  });
});

describe('runs of mocha', () => {
  const startFake = useFakeClusters();

  it('report skip reasons and evidence from workers, in CommonJS', async () => {
    const source = `
      const { useNamespace, slow } = require('kubeproof/mocha');
      describe('a', () => {
        useNamespace();
        it('fails', () => { throw new Error('its own'); });
        slow('is slow', () => {});
      });`;
    const run = await runWith(mocha, makeProject({ 'test/a.cjs': source }), { env: (await startFake()).env });
    expect(run.test('is slow').skipReason).to.include('--slow');
    expect(run.test('fails').evidence).to.be.a('string');
  });

  it('run each test in exactly one shard', async () => {
    const { env } = await startFake();
    const project = projectFor(mocha, [
      `describe('a', () => { useCluster(); for (const n of [1, 2, 3]) it('a' + n, () => note('a' + n)); });`,
      `concurrently('b', (scenario) => { for (const n of [1, 2]) scenario('b' + n, () => note('b' + n)); });`,
    ]);
    const runShard = (KUBEPROOF_SHARD) => runWith(mocha.serial, project, { env: { ...env, KUBEPROOF_SHARD } });
    const shards = await Promise.all(['1/2', '2/2'].map(runShard));
    expect(shards.flatMap(({ notes }) => notes)).to.have.members(['a1', 'a2', 'a3', 'b1', 'b2']);
    expect(shards.map(({ tests }) => tests.length).sort()).to.deep.equal([2, 3]);
    expect(shards.map(({ code }) => code)).to.deep.equal([0, 0]);
  });

  it("are red under --parallel when setup cannot be undone, with mocha's own reporter too", async () => {
    const setup = `currentScope().defer('uninstall', () => new Promise((_, fail) => setTimeout(fail, 1500, new Error('stuck'))));`;
    const project = projectFor(mocha, [`check('passes', () => {});`], setup);
    const runner = { args: [mocha.args[0], '--parallel', '--jobs=2'] };
    const run = await runWith(runner, project, { env: (await startFake()).env });
    expect(run.code, run.output).not.to.equal(0);
    expect(run.output).to.match(/✔ passes[^]*setup could not be undone.*stuck/);
  });

  it('stay red when the test that met a dead cluster is retried', async () => {
    const fake = await startFake();
    fake.intercept = ({ path }) => path.endsWith('/fatal') && (fake.stop(), true);
    const tests = `${NEVER_SLOW_DOWN} timing.outage = 200;
      check('meets it', (t) => t.cluster.client.text({ path: '/fatal', timeout: 200 }));`;
    const run = await runWith(mocha.serial, projectFor(mocha, [tests]), { flags: ['--retries=1'], env: fake.env });
    expect(run.code, run.output).to.be.above(0);
    expect(run.output).to.include('has been down');
  });
});
