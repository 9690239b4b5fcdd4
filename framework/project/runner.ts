// Which runner a project's cluster tests use, and its command line. `kubeproof init` gives those tests a folder and a
// runner config of their own, so that they and the unit tests stay apart. Without that config, the runner finds its
// tests as it does when it is started by hand.
import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { packageFolder, packagePath, runProgram } from '../os/index.js';
import { indent, SetupError } from '../text/index.js';
import { dependsOn, findInstalled, foldersInRepo, readPackage } from './package.js';

export const RUNNERS = ['mocha', 'vitest'] as const;
export type Runner = (typeof RUNNERS)[number];

export const TEST_FOLDER = 'cluster-tests';

/** In `TEST_FOLDER`. The first of each is the one that `init` writes. */
export const RUNNER_CONFIGS: Record<Runner, string[]> = {
  mocha: ['json', 'jsonc', 'yaml', 'yml', 'cjs', 'js', 'mjs'].map((extension) => `.mocharc.${extension}`),
  vitest: ['mjs', 'js', 'cjs', 'mts', 'ts', 'cts'].map((extension) => `vitest.config.${extension}`),
};

export interface TestCommand {
  runner: Runner;
  /** Node, the runner's script and its arguments. It runs the tests once, with our reporter. */
  argv: string[];
  /** The absolute paths of the test files that it runs. There is at least one. */
  files: string[];
}

export function runnerConfigOf(folder: string, runner: Runner): string | undefined {
  return RUNNER_CONFIGS[runner].map((name) => join(folder, TEST_FOLDER, name)).find((path) => existsSync(path));
}

/** Those with a config for cluster tests; else those of the nearest package.json that names any, as a monorepo's may. */
export function runnersOf(folder: string): Runner[] {
  const configured = RUNNERS.filter((runner) => runnerConfigOf(folder, runner));
  if (configured.length > 0) return configured;
  // That mocha is installed says nothing, since kubeproof brings it.
  for (const above of foldersInRepo(folder)) {
    const manifest = readPackage(above);
    const named = RUNNERS.filter((runner) => dependsOn(manifest, runner));
    if (named.length > 0) return named;
  }
  return [];
}

function chooseRunner(folder: string): Runner {
  const [runner, another] = runnersOf(folder);
  if (another) throw new SetupError(`${folder} has both mocha and vitest`, 'choose one with --runner');
  if (runner) return runner;
  throw new SetupError(
    `${folder} has neither mocha nor vitest`,
    'add one with `kubeproof init`, or start another runner with `kubeproof exec`',
  );
}

const OLDEST: Record<Runner, string> = { mocha: '10.0.0', vitest: '3.2.0' };

export function checkVersion(folder: string, runner: Runner): void {
  const home = findInstalled(folder, runner);
  const version = home && readPackage(home).version;
  if (version && version.localeCompare(OLDEST[runner], 'en', { numeric: true }) < 0) {
    const problem = `this project has ${runner} ${version}, and kubeproof needs ${OLDEST[runner]} or later`;
    throw new SetupError(problem, `upgrade ${runner}, or choose the other runner with --runner`);
  }
}

const hasFlag = (args: string[], ...names: string[]): boolean =>
  args.some((arg) => names.includes(arg.replace(/=.*/s, '')));

/** Runs a script that prints an indented JSON list, among whatever the runner's config file and plugins print. */
async function ask<T>(runner: Runner, args: string[]): Promise<T> {
  const { stdout, stderr, exitCode } = await runProgram(process.execPath, args, { check: false });
  const list = stdout.match(/^\[(\]|$[^]*?^\])$/gm)?.at(-1);
  if (exitCode === 0 && list) return JSON.parse(list) as T;
  const output = (stderr.trim() || stdout.trim()).replace(/\n\s+at .*/g, '');
  const problem = `${runner} cannot start:\n${indent(output)}`;
  throw new SetupError(problem, 'correct its arguments or its config file');
}

interface Request {
  folder: string;
  /** Where the runner is installed. */
  home: string;
  config: string | undefined;
  args: string[];
  grep: string | undefined;
}

async function mochaCommand({ folder, home, config, args, grep }: Request): Promise<Omit<TestCommand, 'runner'>> {
  if (hasFlag(args, '--reporter', '-R')) {
    const fix = 'leave --reporter out, or run `kubeproof exec -- mocha` with yours';
    throw new SetupError("mocha takes one reporter, and `kubeproof test` needs kubeproof's", fix);
  }
  const isOurs = config && !hasFlag(args, '--config');
  const options = [...(isOurs ? ['--config', config, '--no-package'] : []), ...args];
  // Relative, as the patterns of --ignore are.
  const fallback = isOurs ? relative(process.cwd(), join(folder, TEST_FOLDER)) || '.' : '';
  const script = packagePath('dist/framework/mocha/find-files.js');
  const [isNamed, files] = await ask<[boolean, string[]]>('mocha', [script, home, fallback, ...options]);
  const ours = ['--reporter', packagePath('dist/framework/mocha/reporter.js'), ...(grep ? [`--grep=${grep}`] : [])];
  // Mocha adds the files on its command line to a config's `spec`, so with the folder there, no file could run alone.
  return { argv: [join(home, 'bin/mocha.js'), ...(isOurs && !isNamed ? [fallback] : []), ...ours, ...options], files };
}

async function vitestCommand({ folder, home, config, args, grep }: Request): Promise<Omit<TestCommand, 'runner'>> {
  const script = join(home, 'vitest.mjs');
  const isOurs = config && !hasFlag(args, '--config', '-c');
  const root = isOurs && !hasFlag(args, '--root', '-r') ? ['--root', folder] : [];
  const options = [...args, ...(isOurs ? ['--config', config, ...root] : [])];
  const listed = await ask<{ file: string }[]>('vitest', [script, 'list', ...options, '--filesOnly', '--json']);
  const reporter = `--reporter=${packagePath('dist/framework/vitest/reporter.js')}`;
  const argv = [script, 'run', ...options, reporter, ...(grep ? [`--testNamePattern=${grep}`] : [])];
  return { argv, files: listed.map(({ file }) => file) };
}

/** Needs no cluster and loads no test. It rejects if there is no runner, or if the runner would find no test file. */
export async function testCommand(
  args: string[],
  flags: { runner?: Runner; grep?: string; config?: string },
): Promise<TestCommand> {
  if (flags.config && /(^|\/)\.mocharc|\.[cm]?[jt]s$/.test(flags.config)) {
    throw new SetupError('--config names a kind config here', `for the runner's, give \`-- --config ${flags.config}\``);
  }
  const folder = packageFolder();
  const runner = flags.runner ?? chooseRunner(folder);
  const home = findInstalled(folder, runner);
  if (!home) {
    const fix = `install the project's dependencies, or add it with \`kubeproof init --runner ${runner}\``;
    throw new SetupError(`${runner} is not in the node_modules of ${folder}`, fix);
  }
  checkVersion(folder, runner);
  const request = { folder, home, config: runnerConfigOf(folder, runner), args, grep: flags.grep };
  const { argv, files } = await (runner === 'mocha' ? mochaCommand : vitestCommand)(request);
  if (files.length > 0) return { runner, argv: [process.execPath, ...argv], files };
  if (args.length > 0) throw new SetupError(`${runner} finds no test file for ${args.join(' ')}`, 'check those names');
  const fix = request.config ? `add one that ${request.config} takes in` : 'add a first one with `kubeproof init`';
  throw new SetupError(`${runner} finds no test file`, fix);
}
