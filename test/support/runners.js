// Runs a user's project under each runner, and reads back what became of its tests. In every runner's prelude,
// `check(title, options?, fn)` defines a test whose function gets a `TestContext`, so that one source serves them all.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { FakeCluster } from './fake-cluster.js';
import { makeFolder, removeFolder } from './temporary-folder.js';

const root = join(import.meta.dirname, '../..');
// To try other versions of the runners, install them somewhere and name that node_modules folder.
const peers = process.env.PEER_MODULES ?? join(root, 'node_modules');

/** What a file gives to `note` comes back in the run's `notes`, from whichever process and at whatever time. */
const HELPERS = `
import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import * as kubeproof from 'kubeproof';
const note = (text) => appendFileSync(process.env.NOTES, JSON.stringify(text) + '\\n');
const forever = () => new Promise(() => setInterval(() => {}, 1000).unref());
const configMap = (name, data = {}) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
const shared = (t) => t.cluster.fetch({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'shared' });
const split = (rest) => (rest.length > 1 ? rest : [{}, rest[0]]);
`;

/** From a test file. */
export const INTERNALS = '../../node_modules/kubeproof/dist';

/** For a file whose tests wait for each other, and so must start together however busy the machine is. */
export const NEVER_SLOW_DOWN = `
import { timing } from '${INTERNALS}/framework/harness/health.js';
timing.calm = -1e9;
`;

const mocha = {
  args: [join(peers, 'mocha/bin/mocha.js'), '--reporter', '../node_modules/kubeproof/dist/framework/mocha/reporter.js'],
  prelude: `${HELPERS}
    import { concurrently, disruptive, slow, useCluster, useNamespace } from 'kubeproof/mocha';
    const check = (title, ...rest) => describe('contract', () => {
      const [{ disruptive: isDisruptive, slow: isSlow, needs, timeout }, fn] = split(rest);
      const t = useNamespace();
      if (needs) t.skipUnless(needs);
      const test = (isDisruptive ? disruptive : isSlow ? slow : it)(title, async () => fn(t));
      if (timeout) test.timeout(timeout);
    });
    const sideBySide = (define) => concurrently('contract', define);`,
};

const vitest = {
  args: [join(peers, 'vitest/vitest.mjs'), 'run', '--maxWorkers=2', '--reporter=kubeproof/vitest/reporter'],
  prelude: `${HELPERS}
    import { afterAll, afterEach, beforeAll, beforeEach, describe, expect } from 'vitest';
    import { test, useCluster, useNamespace } from 'kubeproof/vitest';
    const using = (test) => (title, ...rest) => test(title, split(rest)[0], ({ t }) => split(rest)[1](t));
    const check = (...args) => describe('contract', () => using(test)(...args));
    const sideBySide = (define) => describe('contract', () => define(using(test.concurrent)));`,
};

const nodeTest = {
  args: ['--test'],
  prelude: `${HELPERS}
    import { describe, it } from 'node:test';
    const check = (title, ...rest) => it(title, async ({ signal }) => {
      const [options, fn] = split(rest);
      const result = { title: [title], status: 'passed' };
      const onSkip = (skipReason) => Object.assign(result, { status: 'skipped', skipReason });
      await kubeproof.withTest({ ...options, title: ['contract', title], signal, onSkip }, fn).catch((error) => {
        Object.assign(result, { status: 'failed', error: { message: error.message } });
        throw error;
      }).finally(() => note(result));
    });
    const sideBySide = (define) => describe('contract', { concurrency: true }, () => define(check));`,
};

/** Each spreads its files over workers. */
export const RUNNERS = {
  mocha: { ...mocha, args: [...mocha.args, '--parallel', '--jobs=2'], serial: mocha },
  vitest,
  'node:test': nodeTest,
};

let installation;

/** A copy, since vitest treats a linked package as source. Everything else is linked. */
function install() {
  const folder = makeFolder();
  process.once('exit', () => removeFolder(folder));
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  const modules = join(folder, 'projects/node_modules');
  for (const name of ['package.json', 'dist', 'kind-config', 'images', 'scripts/engine'])
    cpSync(join(root, name), join(modules, 'kubeproof', name), { recursive: true });
  for (const name of ['mocha', 'chai', 'vitest'].filter((one) => existsSync(join(peers, one))))
    symlinkSync(join(peers, name), join(modules, name));
  return dirname(modules);
}

/** A user's project in a temporary folder, with kubeproof and the runners installed. */
export function makeProject(files) {
  const folder = mkdtempSync(join((installation ??= install()), 'project-'));
  for (const [name, content] of Object.entries({ 'package.json': '{"type":"module"}', ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Runs the files in the project's test/ folder, in a process group of their own. */
export function startRun({ args }, cwd, { flags = [], env = {} } = {}) {
  const artifacts = mkdtempSync(join(cwd, 'artifacts-'));
  const notesFile = `${artifacts}.notes`;
  writeFileSync(notesFile, '');
  const files = readdirSync(join(cwd, 'test')).map((name) => join('test', name));
  const unset = ['KUBEPROOF_SLOW', 'KUBEPROOF_SHARD', 'GITHUB_ACTIONS', 'GITHUB_STEP_SUMMARY', 'MOCHA_WORKER_ID'];
  const child = spawn(process.execPath, [...args, ...flags, ...files], {
    cwd,
    detached: true,
    timeout: 110_000,
    killSignal: 'SIGKILL',
    env: {
      ...process.env,
      ...Object.fromEntries(unset.map((name) => [name, undefined])),
      ...{ KUBEPROOF_ARTIFACTS: artifacts, NOTES: notesFile, NO_COLOR: '1', ...env },
    },
  });
  const entries = () => readFileSync(notesFile, 'utf8').split('\n').slice(0, -1).map(JSON.parse);
  const run = {
    child,
    artifacts,
    output: '',
    get notes() {
      return entries().filter((entry) => typeof entry === 'string');
    },
    /** The rest of each note that starts with this word. */
    noted: (word) => run.notes.filter((note) => note.startsWith(`${word} `)).map((note) => note.slice(word.length + 1)),
    get tests() {
      const path = join(artifacts, 'results.json');
      return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).tests : entries().filter(({ title }) => title);
    },
    test(title) {
      const found = run.tests.filter((each) => each.title.at(-1) === title);
      if (found.length !== 1) throw new Error(`${found.length} results are titled "${title}":\n${run.output}`);
      return found[0];
    },
    messageOf: (title) => run.test(title).error?.message ?? `"${title}" is ${run.test(title).status}`,
  };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (run.output += chunk));
  run.ended = once(child, 'close').then(([code, signal]) => Object.assign(run, { code, signal }));
  return run;
}

/** Call it in a `describe`. The function it returns starts a server, which is closed afterwards. */
export function useFakeClusters() {
  const fakes = [];
  after(() => fakes.forEach((fake) => fake.close()));
  return async () => {
    const fake = await FakeCluster.start();
    fake.put({ kind: 'ConfigMap', metadata: { name: 'shared', namespace: 'default' }, data: { v: 'original' } });
    fakes.push(fake);
    return fake;
  };
}

/** A project with one file for each source, after the runner's prelude. `setup` is the body of that function. */
export function projectFor({ prelude }, sources, setup, settings = '') {
  const files = sources.map((source, index) => [`test/${index}.test.js`, prelude + source]);
  const config = `${HELPERS}
    import { currentScope } from '../node_modules/kubeproof/dist/framework/scope/index.js';
    export default { ${settings} async setup(cluster, t) { ${setup} } };`;
  return makeProject({ ...Object.fromEntries(files), ...(setup && { 'kubeproof.config.mjs': config }) });
}

export const runWith = (...args) => startRun(...args).ended;
