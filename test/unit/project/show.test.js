import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { show } from '#framework/project/index';
import { printedIn } from '../../support/in-folder.js';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

const AWKWARD = 'a $(touch x) #1 b';
const TESTS = [
  ['web answers', 'answers'],
  ['web answers twice', 'twice'],
  ['web answers twice', 'twice-again', { round: 2 }],
  ['web starts', undefined, { status: 'passed' }],
  ['db \x1b[2Jclears (.*)', AWKWARD],
  ['db escapes', '../elsewhere'],
  ['twin', 'twin-1'],
  ['twin', 'twin-2'],
].map(([title, evidence, more]) => ({
  title: title.split(/(?<=^\w+) /),
  status: 'failed',
  round: 1,
  durationMs: 1,
  evidence,
  ...more,
}));

describe('kubeproof show', () => {
  const makeFolder = useFolders();
  let folder;
  before(() => {
    const results = { version: 1, outcome: 'failed', rounds: { done: 2, planned: 2 }, tests: TESTS };
    folder = makeFolder({
      'package.json': '{}',
      'src/a.js': '',
      'artifacts/index.html': '',
      'artifacts/results.json': JSON.stringify(results),
      ...Object.fromEntries(TESTS.map(({ evidence = 'none' }) => [`artifacts/${evidence}/trace.html`, ''])),
      browser: '#!/bin/sh\nprintf "%s\\n" "$@" > opened',
    });
    chmodSync(join(folder, 'browser'), 0o755);
  });
  const shown = (part, { cwd = '.', BROWSER = '/bin/true', ...flags } = {}) =>
    printedIn(join(folder, cwd), () => show(part, flags), { BROWSER });
  const refusal = async (...args) => (await rejectionOf(shown(...args))).message;
  const trace = (evidence) => join(folder, 'artifacts', evidence, 'trace.html');

  it("prints the report's path with no browser, from any folder of the package", async () => {
    expect(await shown(undefined, { cwd: 'src', BROWSER: 'absent' })).to.equal(join(folder, 'artifacts/index.html'));
  });

  it('gives the browser the trace as one address', async () => {
    expect(await shown('(.*)', { BROWSER: './browser' })).to.equal(trace(AWKWARD));
    const opened = () => fileURLToPath(readFileSync(join(folder, 'opened'), 'utf8').trim());
    await retry.untilSuccess(() => expect(opened()).to.equal(trace(AWKWARD)));
  });

  it('takes a whole title over a longer one, in any case', async () => {
    expect(await shown('Web > answers')).to.equal(trace('answers'));
  });

  it("takes a repeated test's first failure", async () => {
    expect(await shown('twice')).to.equal(trace('twice'));
  });

  it('lists the choices when several match, with their paths if the titles are alike', async () => {
    expect(await refusal('web')).to.match(/titles:\n +web answers\n +web answers twice\n +fix: give more/);
    expect(await refusal('twin'))
      .to.include(trace('twin-1'))
      .and.include(trace('twin-2'));
  });

  it('lists the traces when none matches, as plain text', async () => {
    expect(await refusal('cache'))
      .to.include('web answers twice')
      .and.include('clears (.*)')
      .and.not.include('\x1b');
  });

  it('says why a test has no trace, and opens none outside the folder', async () => {
    expect(await refusal('starts')).to.match(/when it fails:\n +web starts \(passed\)/);
    expect(await refusal('escapes')).to.include('there is no trace');
  });

  it('says so when there is no report', async () => {
    expect(await refusal(undefined, { artifacts: 'src' })).to.match(/src has no report\n.*kubeproof test/);
  });
});
