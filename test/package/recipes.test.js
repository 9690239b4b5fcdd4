// The recipes of examples/runners, as they are: each with its own test on the cluster, and with tests that go wrong in
// every way on the fake one.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { FakeCluster } from '../support/fake-cluster.js';
import { installed, root, run } from './outside.js';
import { sideBySide, startEarly, waiting } from './side-by-side.js';

const NOTE = `const note = (text) =>
  process.getBuiltinModule('node:fs').appendFileSync(process.env.NOTES, text + '\\n');`;

const SHARED = `const shared = (t) =>
  t.cluster.fetch({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'shared' });`;

const CONFIG = `${NOTE}
  export default { async setup(cluster) { note('setup ' + (await cluster.createNamespace({ prefix: 'system' })).name); } };`;

// `same(a, b)` is replaced by the runner's own assertion.
const LIFE = `
  check('patches and fails', async (t) => {
    await shared(t).patch({ data: { v: 'changed' } });
    same((await shared(t).get()).data.v, 'something else');
  });
  check('comes next', async (t) => same((await shared(t).get()).data.v, 'original'));
  check('waits too long', (t, k) => k.waitUntilPodsAreReady(t.ns.pods('app=none')), { timeout: 3000 });
  check('forgets a wait', (t, k) => void k.waitUntilPodsAreReady(t.ns.pods()));
  check('forgets a read', (t) => void shared(t).get());
  check('rejects unhandled', () => new Promise(() => void Promise.reject(new Error('stray'))), { timeout: 60_000 });
  check('skips itself', (t) => { t.skip('no mood'); note('ran anyway'); });
  check('needs more', () => note('ran anyway'), { needs: { nodes: 99 } });`;

// The wait meets a false assertion first, and then a true one.
const WAIT = `
  check('waits for an assertion', async (t, k) => {
    const map = (v) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'm' }, data: { v } });
    const fetch = t.ns.get('ConfigMap', 'm');
    await t.ns.apply(map('early'));
    const seen = [];
    const waiting = k.waitUntil(fetch, ([{ data }]) => { seen.push(data.v); same(data.v, 'late'); });
    await k.retry.until(() => seen.length > 0);
    await t.ns.apply(map('late'));
    await waiting;
    same(seen.at(-1), 'late');
  });`;

// Whichever of two such files comes second hangs, so that one process may have run another file before it.
const HANGING = `
  check('hangs', async (t) => {
    if (process.getBuiltinModule('node:fs').mkdirSync('begun', { recursive: true })) return;
    await shared(t).patch({ data: { v: 'changed' } });
    note('hangs');
    await new Promise(() => {});
  });`;

const esm = (runner) => (folder) =>
  `${runner}
  import * as kubeproof from 'kubeproof';
  import { inCluster } from '../../${folder}/in-cluster.js';
  const check = (title, fn, options) => test(title, inCluster((t) => fn(t, kubeproof), options));`;

const jest = {
  same: 'expect($1).toBe($2)',
  env: { NODE_OPTIONS: '--experimental-vm-modules' },
  // A short timeout shows sooner than the default that the recipe lifts it.
  args: ['jest', '--config={"testTimeout":1000}', '--json'],
  passed: /Tests: +1 passed, 1 total/,
  // Jest cannot skip a test that has begun.
  skipped: 'passed',
  read: (stdout) =>
    JSON.parse(stdout)
      .testResults.flatMap(({ assertionResults }) => assertionResults)
      .map(({ title, status, failureMessages }) => ({ title, status, message: failureMessages.join('\n') })),
};

const RECIPES = {
  jest: {
    ...jest,
    args: [...jest.args, '--maxWorkers=2'],
    prelude: esm("import { expect, test } from '@jest/globals';"),
  },
  'jest-commonjs': {
    ...jest,
    args: [...jest.args, '--runInBand'],
    extension: 'cjs',
    prelude: (folder) => `const { inCluster } = require('../../${folder}/in-cluster.cjs');
      const check = (title, fn, options) => test(title, inCluster(fn, options));`,
  },
  node: {
    same: 'assert.equal($1, $2)',
    args: ['node', '--test', `--test-reporter=${join(import.meta.dirname, 'node-reporter.js')}`],
    passed: /pass 1\b/,
    prelude: esm("import assert from 'node:assert/strict'; import { test } from 'node:test';"),
    read: (stdout) => stdout.split('\n').map((line) => JSON.parse(line)),
  },
  playwright: {
    same: 'expect($1).toBe($2)',
    args: ['playwright', 'test', '--workers=2', '--timeout=1000', '--reporter=json'],
    passed: /\b1 passed/,
    prelude: (folder) => `import { expect } from '@playwright/test';
      import * as kubeproof from 'kubeproof';
      import { test } from '../../${folder}/in-cluster.js';
      const check = (title, fn, options) => test(title, ({ inCluster }) => inCluster((t) => fn(t, kubeproof), options));`,
    read: (stdout) =>
      JSON.parse(stdout)
        .suites.flatMap(({ specs }) => specs)
        .map(({ title, tests: [{ results, annotations }] }) => ({
          title,
          status: results[0].status,
          message: [...results[0].errors.map(({ message }) => message), ...annotations.map((a) => a.description)].join(
            '\n',
          ),
        })),
  },
};

async function startFake() {
  const fake = await FakeCluster.start();
  fake.put({ kind: 'ConfigMap', metadata: { name: 'shared', namespace: 'default' }, data: { v: 'original' } });
  return fake;
}

/** Starts the runner on these tests, in a process group of its own. */
async function startOnFake(name, fake, sources, config) {
  const { prelude, same, args, env, extension = 'js' } = RECIPES[name];
  const cwd = join(await installed('runners'), 'on-fake', `${name}-${Object.keys(sources)[0]}`);
  const files = { 'package.json': '{ "type": "module" }', notes: '', ...(config && { 'kubeproof.config.js': config }) };
  for (const [file, source] of Object.entries(sources)) {
    const tests = source.replaceAll(/same\((.*), ('.*')\)(?=[;)])/g, same);
    files[`${file}.test.${extension}`] = [prelude(name), NOTE, SHARED, tests].join('\n');
  }
  mkdirSync(cwd, { recursive: true });
  for (const [file, text] of Object.entries(files)) writeFileSync(join(cwd, file), text);
  const NOTES = join(cwd, 'notes');
  const child = run(cwd, args[0], args.slice(1), {
    ...{ reject: false, preferLocal: true, detached: true, timeout: 200_000 },
    env: { ...fake.env, ...env, NOTES, FORCE_COLOR: '0' },
  });
  return { cwd, child, readNotes: () => readFileSync(NOTES, 'utf8').split('\n').slice(0, -1) };
}

const eventually = (check) => retry.untilSuccess(check, { timeout: 100_000 });

const runners = () => installed('runners');

describe('docs/runners.md', () => {
  it("shows the example's files as they are", () => {
    const read = (path) => readFileSync(join(root, path), 'utf8');
    const blocks = Array.from(read('docs/runners.md').matchAll(/^```js\n(.*?)^```$/gms), ([, code]) => code);
    const recipes = Object.entries(RECIPES).map(([name, { extension = 'js' }]) => `${name}/in-cluster.${extension}`);
    const files = [...recipes, 'jest/web.test.js', 'jest-commonjs/web.test.cjs', 'playwright/web.test.js'];
    expect(blocks).to.have.members(files.map((file) => read(`examples/runners/${file}`)));
  });
});

for (const [name, { passed, read, skipped = 'skipped' }] of Object.entries(RECIPES)) {
  describe(`the recipe for ${name}`, () => {
    sideBySide('runs a pod on the cluster', waiting, runners, async (folder) => {
      expect((await run(folder, 'npm', ['run', `test:${name}`])).all).to.match(passed);
    });

    describe('on the fake cluster', function () {
      let fake, cwd, all, exitCode, results, notes;
      async function runAll() {
        fake = await startFake();
        const started = await startOnFake(name, fake, { life: LIFE, wait: WAIT }, CONFIG);
        const ended = await started.child;
        ({ cwd, all, exitCode } = { ...started, ...ended });
        results = Object.fromEntries(read(ended.stdout).map(({ title, ...result }) => [title, result]));
        notes = started.readNotes();
      }
      before(startEarly(this, () => runners().then(() => waiting(runAll))));
      after(() => fake?.close());

      it('leaves the trace of a failing test, and names it', () => {
        const [, trace] =
          /something else[^]*trace: (\S*patches-and-fails\/trace.html)/.exec(results['patches and fails'].message) ??
          [];
        expect(trace, results['patches and fails'].message).to.be.a('string');
        expect(existsSync(join(cwd, trace))).to.equal(true);
      });

      it('undoes a patch before the next test', () => {
        expect(results['comes next']).to.eql({ status: 'passed', message: '' });
      });

      it("shows a wait's own message, whatever the runner's timeout", () => {
        expect(results['waits too long'].message).to.match(/app=none[^]*all that the test's timeout left/);
        expect(results['waits too long'].message).not.to.match(/timeout of 1000 ?ms/i);
      });

      it('fails for a forgotten await, and for an unhandled rejection', () => {
        expect(results['forgets a wait'].message).to.match(/without awaiting[^]*wait for pods/);
        expect(results['forgets a read'].message).to.match(/without awaiting/);
        expect(results['rejects unhandled'].message).to.match(/stray[^]*trace: /);
      });

      it("passes a wait by the runner's own assertion", () => {
        expect(results['waits for an assertion']).to.eql({ status: 'passed', message: '' });
      });

      it('skips, with the reason', () => {
        expect([results['skips itself'].status, results['needs more'].status]).to.eql([skipped, skipped]);
        expect(all).to.include('no mood').and.include('needs 99 nodes');
        expect(notes).not.to.include('ran anyway');
      });

      it('runs setup once for both files', () => {
        expect(notes.filter((note) => note.startsWith('setup '))).to.have.length(1);
      });

      it('exits by itself, and leaves no namespace', async () => {
        expect(exitCode, all).to.equal(1);
        expect(all).not.to.match(/did not exit|failed to exit|torn down|MaxListeners/);
        const names = () => fake.list('Namespace').map(({ metadata }) => metadata.name);
        await eventually(() => expect(names()).to.eql(['default', 'kube-system']));
      });
    });

    sideBySide('undoes a patch on the fake cluster after Ctrl-C', waiting, runners, async () => {
      const fake = await startFake();
      const value = () => fake.get('ConfigMap', 'shared', 'default').data.v;
      const { child, readNotes } = await startOnFake(name, fake, { first: HANGING, second: HANGING });
      try {
        await eventually(() => expect(readNotes()).to.include('hangs'));
        expect(value()).to.equal('changed');
        process.kill(-child.pid, 'SIGINT');
        expect((await child).timedOut).to.equal(false);
        await eventually(() => expect(value()).to.equal('original'));
      } finally {
        child.kill();
        fake.close();
      }
    });
  });
}
