// Breaks the system on purpose, and passes only if the right tests go red with the expected finding.
// Each suite's controls are the default export of test/controls/<suite>.js, and the example's of operator.js. A control has:
//   name
//   suite     a bundled suite's name, or the path of a mocha file that registers it in a broken setting
//   edits     instead of `suite`: changes to a copy of the operator example, whose tests then run `repeat` times
//   grep      the tests to run
//   cluster   optional: the `kubernetes` version and kind `config` of a cluster of its own
//   expect    the tests that must fail, as patterns for their `title` and `finding`
//   passes    optional: patterns for the titles of tests that must pass
// Paths are from the repository's root.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command } from 'commander';
import { artifactsFolder, clearReports, readResults } from '#framework/report/index';
import { formatDuration, indent } from '#framework/text/index';
import { commandIn, copyOperatorExample } from '../support/operator-example.js';
import { judge } from './judge.js';

const root = join(import.meta.dirname, '../..');
const cli = join(root, 'dist/framework/cli/main.js');
const mocha = createRequire(import.meta.url).resolve('mocha/bin/mocha.js');

let interrupted = false;

async function loadControls() {
  const controls = [];
  for (const group of [...readdirSync(join(root, 'suites')), 'operator']) {
    const file = join(import.meta.dirname, `${group}.js`);
    if (existsSync(file))
      controls.push(...(await import(pathToFileURL(file))).default.map((row) => ({ ...row, group })));
  }
  return controls;
}

async function kubeproof(argv, log, env = {}, example = undefined) {
  const output = openSync(log, 'a');
  const options = {
    cwd: example ?? root,
    env: { KUBEPROOF_PROJECT: root, ...process.env, ...env },
    stdio: ['ignore', output, output],
  };
  const child = spawn(process.execPath, [example ? commandIn(example) : cli, ...argv], options);
  const stop = (signal) => (interrupted = child.kill(signal));
  process.on('SIGINT', stop).on('SIGTERM', stop);
  await once(child, 'close');
  closeSync(output);
  process.off('SIGINT', stop).off('SIGTERM', stop);
}

function commandOf({ suite, grep, cluster = {}, edits, repeat = 1 }, folder) {
  const flags = [
    ...['--artifacts', folder],
    ...(cluster.kubernetes ? ['--kubernetes', cluster.kubernetes] : []),
    ...(cluster.config ? ['--config', join(root, cluster.config)] : []),
  ];
  const filter = grep ? ['--grep', grep] : [];
  if (edits) return ['test', ...flags, ...filter, '--repeat', String(repeat)];
  if (!/\.[cm]?js$/.test(suite)) return ['run', suite, ...flags, ...filter];
  const reporter = join(root, 'dist/framework/mocha/reporter.js');
  const spec = [join(root, suite), '--no-config', '--no-package', '--reporter', reporter];
  return ['exec', ...flags, '--', process.execPath, mocha, ...spec, ...filter];
}

async function runControl(control) {
  const folder = join(artifactsFolder(), 'controls', control.name.replace(/[^\w.]+/g, '-'));
  clearReports(folder);
  const log = join(folder, 'output.log');
  writeFileSync(log, '');
  // A cluster that was made broken is of no use afterwards, and as its own project it can be removed alone.
  const own = control.cluster ? { KUBEPROOF_PROJECT: folder } : undefined;
  const example = control.edits && (await copyOperatorExample(control.edits));
  await kubeproof(commandOf(control, folder), log, { KUBEPROOF_SHARD: '', ...own }, example);
  if (own) await kubeproof(['down'], log, own);
  return { problems: judge(control, readResults(folder)), log };
}

const program = new Command('npm run e2e:controls --')
  .argument('[names...]', 'controls or suites; all by default')
  .option('--list', 'print the controls and run nothing')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const all = await loadControls();
const isNamed = ({ name, group }, wanted) => wanted === name || wanted === group;
const unknown = program.args.find((wanted) => !all.some((control) => isNamed(control, wanted)));
const listing = (controls) => controls.map(({ group, name }) => `${group}: ${name}`).join('\n');
if (unknown !== undefined) program.error(`there is no control or suite "${unknown}". There are:\n${listing(all)}`);
if (all.length === 0) program.error('there are no controls');
const chosen = all.filter(
  (control) => program.args.length === 0 || program.args.some((name) => isNamed(control, name)),
);

if (program.opts().list) {
  console.log(listing(chosen));
} else {
  let held = 0;
  for (const control of chosen) {
    const started = Date.now();
    const { problems, log } = await runControl(control);
    if (interrupted) process.exit(130);
    console.log(`${problems.length === 0 ? '✓' : '✗'} ${listing([control])} (${formatDuration(Date.now() - started)})`);
    if (problems.length === 0) held++;
    else console.log(indent([...problems, `output: ${log}`].join('\n'), 4));
  }
  console.log(`\n${held} of ${chosen.length} controls held`);
  process.exitCode = held === chosen.length ? 0 : 1;
}
