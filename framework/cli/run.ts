import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { InvalidArgumentError, type Command } from 'commander';
import { parseShard } from '../harness/index.js';
import { hasErrorCode, packagePath } from '../os/index.js';
import { artifactsFolder, clearReports, exitStatusOf, reportSetupError } from '../report/index.js';
import { wasInterrupted } from '../scope/index.js';
import { messageOf, SetupError } from '../text/index.js';
import { nonEmpty, type SessionFlags, withSessionFlags } from './flags.js';
import { openSession } from './session.js';

interface RunFlags extends SessionFlags {
  grep?: string;
  slow?: boolean;
  repeat: number;
  shard?: string;
  seed?: string;
}

const DEFAULT_SUITES = ['cni-race', 'endpoints', 'job-replacement'];
const SUITES = [...DEFAULT_SUITES, 'pod-contracts'];

function specsOf(suites: string[]): string[] {
  const unknown = suites.find((suite) => !SUITES.includes(suite));
  if (unknown !== undefined) throw new SetupError(`there is no suite "${unknown}"`, `choose from ${SUITES.join(', ')}`);
  return [...new Set(suites.length > 0 ? suites : DEFAULT_SUITES)].map((suite) =>
    packagePath('dist/suites', suite, 'run.js'),
  );
}

function findMocha(): string {
  try {
    return join(dirname(createRequire(import.meta.url).resolve('mocha/package.json')), 'bin', 'mocha.js');
  } catch (error) {
    if (!hasErrorCode(error, 'MODULE_NOT_FOUND')) throw error;
    throw new SetupError('the suites need mocha and chai', 'npm install --save-dev mocha chai');
  }
}

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('Give a whole number, 1 or more.');
  return Number(text);
}

function parseSeed(text: string): string {
  if (!/^-?\d{1,15}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return text;
}

function parsePattern(text: string): string {
  try {
    new RegExp(nonEmpty(text));
    return text;
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

async function runRounds(suites: string[], flags: RunFlags, artifacts: string): Promise<number> {
  const { grep, slow, repeat, shard, seed } = flags;
  parseShard(shard);
  const reporter = packagePath('dist/framework/mocha/reporter.js');
  const options = ['--no-config', '--no-package', '--reporter', reporter, ...(grep ? [`--grep=${grep}`] : [])];
  const argv = [process.execPath, findMocha(), ...options, ...specsOf(suites)];
  const env = {
    ...(slow ? { KUBEPROOF_SLOW: '1' } : {}),
    ...(shard ? { KUBEPROOF_SHARD: shard } : {}),
    ...(seed ? { KUBEPROOF_SEED: seed } : {}),
  };

  clearReports(artifacts);
  const session = await openSession({ ...flags, artifacts }).catch((error: unknown) => {
    if (!wasInterrupted()) reportSetupError(artifacts, error);
    throw error;
  });
  let mochaFailed = false;
  for (let round = 1; round <= repeat; round++) {
    if ((await session.run(argv, { ...env, KUBEPROOF_REPEAT: `${round}/${repeat}` })) !== 0) mochaFailed = true;
  }
  return exitStatusOf(artifacts) || (mochaFailed ? 1 : 0);
}

export function registerRun(program: Command): void {
  const run = program
    .command('run')
    .description('set up what is missing and run the bundled suites')
    .argument('[suite...]', `any of ${SUITES.join(', ')} (default: the first three)`)
    .option('--grep <pattern>', 'only the tests whose full title matches', parsePattern)
    .option('--slow', 'include the slow tests')
    .option('--repeat <n>', 'run everything n times', parseCount, 1)
    .option('--shard <i/n>', 'only the i-th of n shares of the tests', nonEmpty)
    .option('--seed <n>', 'repeat the random choices of an earlier run', parseSeed);
  withSessionFlags(run).action(async (suites: string[], flags: RunFlags) => {
    process.exitCode = await runRounds(suites, flags, resolve(flags.artifacts ?? artifactsFolder()));
  });
}
