// What every adapter promises, from one source. Each runner is started once for each `describe`.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { INTERNALS, NEVER_SLOW_DOWN, projectFor, RUNNERS, runWith, startRun } from '../../support/runners.js';
import { useFakeClusters } from '../../support/runners.js';

const SETUP = `
  await t.spawn(['sh', '-c', 'echo serving; sleep 200'], { ready: 'serving' });
  note('setup ' + (await cluster.createNamespace({ prefix: 'system' })).name);
  currentScope().defer('look', async () => {
    const namespaces = await cluster.fetch({ apiVersion: 'v1', kind: 'Namespace' }).list();
    note('undone beside ' + namespaces.filter(({ metadata }) => metadata.name.startsWith('contract-')).length);
  });`;

const LIFE = `${NEVER_SLOW_DOWN}
  check('patches and fails', async (t) => {
    t.defer(() => note('order first'));
    t.defer(() => note('order second'));
    note('own ' + t.ns.name);
    await shared(t).patch({ data: { v: 'changed' } });
    throw new Error('its own');
  });
  check('comes next', async (t) => {
    note('own ' + t.ns.name);
    assert.equal((await shared(t).get()).data.v, 'original');
  });
  check('waits too long', { timeout: 1500 }, (t) => kubeproof.waitUntilPodsAreReady(t.ns.pods('app=none')));
  check('hangs', { timeout: 300 }, (t) => t.step('my step', forever));
  check('forgets a wait', (t) => void kubeproof.waitUntilPodsAreReady(t.ns.pods()));
  check('forgets a read', (t) => void t.ns.fetch({ apiVersion: 'v1', kind: 'ConfigMap', name: 'absent' }).get());
  check('rejects unhandled', async () => { Promise.reject(new Error('stray')); await forever(); });
  check('shows a secret', async (t) => {
    await t.ns.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { k: 'hunter2-' + 'xyz' } });
    assert.deepEqual({ k: 'hunter2-' + 'xyz' }, {});
  });
  check('loses its process', async (t) => {
    await t.ns.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { k: 'hunter2-' + 'xyz' } });
    await t.spawn(['sh', '-c', 'echo "$K in $KUBECONFIG"; exit 3'], { env: { K: 'hunter2-' + 'xyz' } });
    await forever();
  });
  check('cannot clean up', (t) => void t.defer(() => { throw new Error('stuck'); }));
  check('fails twice', (t) => { t.defer(() => { throw new Error('stuck'); }); throw new Error('its own'); });
  check('has an undo that hangs', (t) => void t.defer(function unplug() { return forever(); }, { timeout: 50 }));
  check('skips itself', (t) => { t.skip('no mood'); note('ran anyway'); });
  check('needs more', { needs: { nodes: 99 } }, () => note('ran anyway'));
  check('is slow', { slow: true }, () => note('ran anyway'));

  let arrived = 0, open;
  const together = new Promise((resolve) => (open = resolve));
  const meet = (t) => { note('beside ' + t.ns.name); if (++arrived === 2) open(); return together; };
  sideBySide((check) => {
    check('meets', { timeout: 60_000 }, async (t) => {
      await meet(t);
      await t.ns.apply(configMap('mine'));
    });
    check('meets and forgets', { timeout: 60_000 }, async (t) => {
      await meet(t);
      void kubeproof.waitUntilPodsAreReady(t.ns.pods());
    });
  });`;

const SHOP = join(import.meta.dirname, '../../support/shop-controller.js');
const RACES = `
  import { exploreRaces } from 'kubeproof/races';
  check('searches', (t) => exploreRaces(t, { command: [process.execPath, ${JSON.stringify(SHOP)}], ready: 'watching' }, async (t) => {
    await t.ns.apply(configMap('o', { bug: 'bills late' }));
    await kubeproof.waitUntil(t.ns.all('Secret'), (invoices) => invoices.length === 1);
  }, { quietFor: 400, kinds: ['loseAnswer'], resources: ['secrets'] }));`;

// It looks at the lock's queue, in which it must be the first.
const ALONE = `
  import { readdirSync, readlinkSync } from 'node:fs';
  check('is alone', { disruptive: true }, (t) => {
    const lock = t.cluster.stateDir + '/tests.lock/';
    note('holder ' + readlinkSync(lock + Math.min(...readdirSync(lock))) + ' ' + process.pid);
  });`;

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
const eventually = (check) => retry.untilSuccess(check, { timeout: 60_000 });

for (const [name, runner] of Object.entries(RUNNERS)) {
  describe(`the contract under ${name}`, () => {
    const startFake = useFakeClusters();
    const projectOf = (...args) => projectFor(runner, ...args);

    describe('a test', () => {
      let fake, run;
      before(async () => {
        fake = await startFake();
        run = await runWith(runner, projectOf([LIFE, ALONE + RACES], SETUP), { env: fake.env });
      });

      it('has a namespace of its own', () => {
        expect(new Set(run.noted('own')).size, run.output).to.equal(2);
      });

      it('is undone, newest first, before the next one starts', () => {
        expect(run.noted('order')).to.deep.equal(['second', 'first']);
        expect(run.messageOf('comes next')).to.equal('"comes next" is passed');
      });

      it("shows a wait's own message before the timeout, and names the step that hangs", () => {
        expect(run.messageOf('waits too long')).to.match(/app=none[^]*all that the test's timeout left/);
        expect(run.messageOf('hangs')).to.match(/300 ?ms[^]*still running:\s+my step/);
      });

      it('fails for a forgotten await, and for its own unhandled rejection', () => {
        expect(run.messageOf('forgets a wait')).to.match(/without awaiting[^]*wait for pods in contract-/);
        expect(run.messageOf('forgets a read')).to.match(/without awaiting|absent/);
        expect(run.messageOf('rejects unhandled')).to.match(/^stray/);
      });

      it('fails with the trial that a search found, and leaves that one’s evidence', () => {
        expect(run.messageOf('searches')).to.match(
          /^with the answer to its POST of secrets\/o-invoice lost: .*did not last[^]*replay: KUBEPROOF_RACE=\w+-1\/loseAnswer:create:secrets:1:o-invoice\n[^]*covered 1 of 1/,
        );
        expect(readdirSync(join(run.artifacts, 'contract')).filter((one) => one.startsWith('searches'))).to.eql([
          'searches',
        ]);
        expect(readFileSync(join(run.artifacts, 'contract/searches/trace.html'), 'utf8')).to.include('answer lost');
      });

      it('leaves evidence and a trace when it fails, and names them', () => {
        const folder = join(run.artifacts, 'contract/patches-and-fails');
        expect(run.messageOf('patches and fails')).to.match(/^its own[^]*trace: .*patches-and-fails\/trace.html/);
        expect(existsSync(join(folder, 'trace.html'))).to.equal(true);
        expect(readdirSync(join(folder, 'namespaces'))).to.include.members([
          run.noted('own')[0],
          ...run.noted('setup'),
        ]);
      });

      it("fails at once when its process exits, with that one's output and setup's in the evidence", () => {
        expect(run.messageOf('loses its process')).to.match(/exited 3 while[^]*\[redacted\] in \/\S+/);
        const folder = join(run.artifacts, 'contract/loses-its-process');
        const logs = readdirSync(join(folder, 'processes')).map((name) => join(folder, 'processes', name));
        for (const files of [logs, [join(folder, 'trace.html')]]) {
          const text = files.map((file) => readFileSync(file, 'utf8')).join('');
          expect(text).to.include('Z serving').and.include('Z [redacted] in /').and.not.include('hunter2-xyz');
        }
      });

      it('shows no secret', () => {
        expect(run.test('shows a secret').status).to.equal('failed');
        expect(run.output).not.to.include('hunter2-xyz');
      });

      it('fails when its clean-up does, without losing its own error', () => {
        expect(run.messageOf('cannot clean up')).to.include('stuck');
        expect(run.messageOf('fails twice')).to.match(/^its own/);
        expect(JSON.stringify(run.test('fails twice').error)).to.include('stuck');
      });

      it('gives up an undo that hangs, and names it', () => {
        expect(run.messageOf('has an undo that hangs')).to.match(/unplug[^]*50 ms/);
      });

      it('is skipped with a reason, and then does not run', () => {
        expect(run.test('skips itself')).to.include({ status: 'skipped', skipReason: 'no mood' });
        expect(run.test('needs more').skipReason).to.include('needs 99 nodes');
        expect(run.test('is slow').skipReason).to.include('--slow');
        expect(run.notes).not.to.include('ran anyway');
      });

      it('runs beside others, with its own namespace and verdict', () => {
        expect(new Set(run.noted('beside')).size).to.equal(2);
        expect(run.messageOf('meets')).to.equal('"meets" is passed');
        expect(run.messageOf('meets and forgets')).to.include('without awaiting');
      });

      it('holds the cluster alone if it is disruptive', () => {
        const [, ticket, pid] = /(.*) (\d+)$/.exec(run.noted('holder')[0]);
        expect(JSON.parse(ticket)).to.include({ mode: 'exclusive', pid: Number(pid) });
      });

      it("shares one setup with all files, which is undone after the tests' namespaces are gone", async () => {
        expect(run.noted('setup'), run.output).to.have.length(1);
        await eventually(() => expect(namesOf(fake.list('Namespace'))).to.deep.equal(['default', 'kube-system']));
        expect(run.noted('undone beside')).to.deep.equal(['0']);
      });

      it('has one result, in a run that exits by itself and warns of nothing', () => {
        expect(run.tests, run.output).to.have.length(19);
        expect(run.code).to.be.above(0);
        expect(run.output).not.to.match(/Warning|interrupted/);
      });
    });

    it("keeps a failed test's objects and the setup under --keep, until the next run", async () => {
      const fake = await startFake();
      const failing = `check('fails', async (t) => {
        note('in ' + t.ns.name);
        await t.ns.apply(configMap('clue'));
        throw new Error('its own');
      });`;
      const passing = `check('passes', () => {});`;
      const env = { ...fake.env, KUBEPROOF_KEEP: '1' };
      const kept = await runWith(runner, projectOf([failing, passing, passing], SETUP), { env });
      await eventually(() => expect(kept.noted('undone beside')).to.deep.equal(['1']));
      expect(fake.get('ConfigMap', 'clue', kept.noted('in')[0]), kept.output).to.be.an('object');
      for (const namespace of [...kept.noted('in'), ...kept.noted('setup')]) {
        expect(namesOf(fake.list('Namespace'))).to.include(namespace);
        expect(kept.output).to.match(new RegExp(`kubectl .*-n ${namespace} get all`));
      }

      const next = await runWith(runner, projectOf([passing]), { env: fake.env });
      expect(next.code, next.output).to.equal(0);
      expect(namesOf(fake.list('Namespace'))).to.deep.equal(['default', 'kube-system']);
    });

    it('ends a setup that hangs at its limit, and names it', async () => {
      const { env } = await startFake();
      const setup = `await kubeproof.step('install the operator', forever);`;
      const project = projectOf([`check('needs it', () => note('ran anyway'));`], setup, 'setupTimeout: 200,');
      const run = await runWith(runner, project, { env });
      expect(run.code, run.output).to.be.above(0);
      expect(run.output).to.match(/setup timed out after 200 ms[^]*setupTimeout[^]*install the operator/);
      expect(run.notes).to.deep.equal([]);
    });

    it('reports a setup that cannot be undone: in its own run, or else in the next', async () => {
      const { env } = await startFake();
      const setup = `currentScope().defer('uninstall', () => { throw new Error('stuck'); });`;
      const project = projectOf([`check('passes', () => {});`], setup);
      let run = await runWith(runner, project, { env });
      // Nothing of ours runs in the main process of node:test.
      if (name === 'node:test') run = await runWith(runner, project, { env });
      else expect(run.code, run.output).to.be.above(0);
      expect(run.output).to.match(/setup could not be undone.*uninstall.*stuck/);
    });

    it('cleans up on Ctrl-C, setup last, and starts no other test', async () => {
      const fake = await startFake();
      const tests = `
        check('is interrupted', async (t) => {
          await shared(t).patch({ data: { v: 'changed' } });
          // Longer than a runner waits before it sends a signal of its own.
          t.defer(() => new Promise((resolve) => setTimeout(resolve, 1500)).then(() => note('undone test')));
          note('ready now');
          await kubeproof.waitUntilPodsAreReady(t.ns.pods());
        });
        check('comes next', () => note('ran anyway'));`;
      const run = startRun(runner, projectOf([tests], SETUP), { env: fake.env });
      await eventually(() => expect(run.notes, run.output).to.include('ready now'));
      process.kill(-run.child.pid, 'SIGINT');
      expect((await run.ended).code).not.to.equal(0);
      await eventually(() => expect(namesOf(fake.list('Namespace'))).to.deep.equal(['default', 'kube-system']));
      expect(fake.get('ConfigMap', 'shared', 'default').data).to.deep.equal({ v: 'original' });
      expect(run.notes.slice(2)).to.deep.equal(['undone test', 'undone beside 0']);
    });

    it('ends with one error when the cluster dies', async () => {
      const fake = await startFake();
      fake.intercept = ({ path }) => path.endsWith('/fatal') && (fake.stop(), true);
      const tests = `${NEVER_SLOW_DOWN}
        timing.outage = 200;
        let arrive;
        const arrived = new Promise((resolve) => (arrive = resolve));
        sideBySide((check) => {
          check('meets it', async (t) => { await arrived; await t.cluster.client.text({ path: '/fatal', timeout: 200 }); });
          check('is in flight', () => (arrive(), forever()));
        });
        check('comes next', () => note('ran anyway'));`;
      const flags = { mocha: ['--jobs=1'], vitest: ['--no-file-parallelism'], 'node:test': ['--test-concurrency=1'] };
      const project = projectOf([tests, `check('is in another file', () => note('ran anyway'));`]);
      const run = await runWith(runner.serial ?? runner, project, { env: fake.env, flags: flags[name] });
      expect(run.code, run.output).to.be.above(0);
      expect(run.messageOf('meets it')).to.match(/the cluster fake has been down/);
      for (const title of ['is in flight', 'comes next', 'is in another file'])
        expect(run.test(title).skipReason, run.output).to.match(/the cluster is down; see ".*meets it"/);
      expect(run.tests).to.have.length(4);
      expect(run.notes).to.deep.equal([]);
    });

    it('runs one test at a time on an overloaded control plane, and names the overload in each failure', async () => {
      const { env } = await startFake();
      const tests = `
        import { noteStrain } from '${INTERNALS}/framework/scope/index.js';
        noteStrain({ from: 0, to: Infinity, measure: 'API latency', severity: 1e9, description: 'no answer for 9 s' });
        sideBySide((check) => {
          for (const title of ['a', 'b']) check(title, async (t) => {
            note('starts');
            await t.ns.apply(configMap('mine'));
            t.defer(() => note('ends'));
          });
        });
        check('fails', () => assert.fail('its own'));
        check('cannot clean up', (t) => void t.defer(() => { throw new Error('stuck'); }));
        check('waits', (t) => kubeproof.waitUntilPodsAreReady(t.ns.pods(), { timeout: 100 }));`;
      const run = await runWith(runner, projectOf([tests]), { env });
      expect(run.notes, run.output).to.deep.equal(['starts', 'ends', 'starts', 'ends']);
      for (const title of ['fails', 'cannot clean up', 'waits'])
        expect(run.messageOf(title).match(/overloaded meanwhile: .*no answer for 9 s/g), title).to.have.length(1);
    });
  });
}
