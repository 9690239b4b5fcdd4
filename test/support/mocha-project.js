import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { makeFolder, removeFolder } from './temporary-folder.js';

const root = join(import.meta.dirname, '../..');
// To try other versions of mocha and chai, install them somewhere and name that node_modules folder.
const modules = process.env.PEER_MODULES ?? join(root, 'node_modules');

/** A user's project in a temporary folder, with kubeproof, mocha and chai installed. */
export function makeProject(files) {
  const folder = makeFolder({ 'package.json': '{"type":"module"}', ...files });
  process.setMaxListeners(process.getMaxListeners() + 1);
  process.once('exit', () => removeFolder(folder));
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/kubeproof'));
  symlinkSync(join(modules, 'chai'), join(folder, 'node_modules/chai'));
  return folder;
}

/** Runs mocha on the project's test/ folder, with our reporter. */
export function startMocha(cwd, { flags = [], env = {} } = {}) {
  const artifacts = mkdtempSync(join(cwd, 'artifacts-'));
  const reporter = join(root, 'dist/framework/mocha/reporter.js');
  const child = spawn(process.execPath, [join(modules, 'mocha/bin/mocha.js'), '--reporter', reporter, ...flags], {
    cwd,
    env: {
      ...process.env,
      ...{ KUBEPROOF_ARTIFACTS: artifacts, KUBEPROOF_SLOW: '', KUBEPROOF_SHARD: '', GITHUB_ACTIONS: '' },
      ...{ GITHUB_STEP_SUMMARY: '', ...env },
    },
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (chunk) => child.emit('output', (output += chunk)));
  const ended = once(child, 'close').then(([code]) => {
    const path = join(artifacts, 'results.json');
    const { tests = [] } = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {};
    const test = (title) => {
      const found = tests.filter((each) => each.title.at(-1) === title);
      if (found.length !== 1) throw new Error(`${found.length} results are titled "${title}":\n${output}`);
      return found[0];
    };
    const notes = [...output.matchAll(/^NOTE (.*)$/gm)].map(([, note]) => note);
    return { code, output, tests, test, notes, artifacts };
  });
  async function printed(pattern) {
    while (!pattern.test(output)) {
      const result = await Promise.race([once(child, 'output'), ended]);
      if (result.tests && !pattern.test(output)) throw new Error(`mocha ended without printing ${pattern}:\n${output}`);
    }
    return pattern.exec(output);
  }
  return { child, ended, printed };
}

export const runMocha = (cwd, options) => startMocha(cwd, options).ended;

/** The head of a test file. What it gives to `note` comes back in the run's `notes`. */
export const PRELUDE = `
import { expect, use } from 'chai';
import * as kubeproof from 'kubeproof';
import { kubeproofChai } from 'kubeproof/chai';
import * as faults from 'kubeproof/faults';
import { concurrently, disruptive, slow, useCluster, useNamespace } from 'kubeproof/mocha';
use(kubeproofChai);
const note = (text) => console.log('NOTE ' + text);
const forever = () => new Promise(() => setInterval(() => {}, 1000).unref());
const configMap = (name, data = {}) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
`;
