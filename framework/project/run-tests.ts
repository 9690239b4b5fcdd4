import { resolve } from 'node:path';
import { finishRuns, KeptSetup, parseShard } from '../harness/index.js';
import { type CommandOptions, type CommandRunner, openCommandRunner, withTools } from '../launch/index.js';
import { variables } from '../os/index.js';
import { artifactsFolder, clearReports, exitStatusOf, readResults, reportSetupError } from '../report/index.js';
import { wasInterrupted } from '../scope/index.js';
import { progress } from '../text/index.js';
import { type Runner, testCommand } from './runner.js';
import { watchTests } from './watch.js';

export interface RunFlags extends CommandOptions {
  grep?: string;
  slow?: boolean;
  repeat: number;
  shard?: string;
  seed?: string;
}

export interface TestFlags extends RunFlags {
  runner?: Runner;
  watch?: boolean;
  reuseSetup?: boolean;
}

export const artifactsOf = (flags: { artifacts?: string }): string => resolve(flags.artifacts ?? artifactsFolder());

/** The variables by which the tests learn of these flags. */
export function selectionEnv({ slow, shard, seed }: RunFlags): Record<string, string> {
  parseShard(shard);
  return variables({ SLOW: slow ? '1' : undefined, SHARD: shard, SEED: seed });
}

/** Clears the last run's reports and gets the cluster. If there is none to be had, the new reports say why. */
export async function openRun(flags: RunFlags): Promise<CommandRunner> {
  const artifacts = artifactsOf(flags);
  parseShard(flags.shard);
  clearReports(artifacts);
  return openCommandRunner({ ...flags, artifacts }).catch((error: unknown) => {
    if (!wasInterrupted()) reportSetupError(artifacts, error);
    throw error;
  });
}

/** Runs a runner that has our reporter, once for each round, and resolves with the exit status. */
export async function runRounds(cluster: CommandRunner, argv: string[], flags: TestFlags): Promise<number> {
  let runnerFailed = false;
  for (let round = 1; round <= flags.repeat; round++) {
    const env = { ...selectionEnv(flags), ...variables({ REPEAT: `${round}/${flags.repeat}` }) };
    if ((await cluster.run(argv, env)) !== 0) runnerFailed = true;
  }
  const artifacts = artifactsOf(flags);
  // Under --watch, a runner that was started ahead of time and dismissed is content too.
  if (!runnerFailed && !flags.watch && !readResults(artifacts)) {
    progress(`${artifacts} has no results.json; if another command runs at the same time, give it its own --artifacts`);
  }
  return exitStatusOf(artifacts) || (runnerFailed ? 1 : 0);
}

/** Runs the project's own tests, and resolves with the exit status. */
export async function runTests(args: string[], flags: TestFlags): Promise<number> {
  const command = await testCommand(args, flags);
  const cluster = await withTools(await openRun(flags), finishRuns);
  if (!flags.watch && !flags.reuseSetup) return runRounds(cluster, command.argv, flags);

  const setup = new KeptSetup(cluster, flags.reuseSetup ?? false);
  const run = (on: CommandRunner, argv: string[]): Promise<number> =>
    runRounds({ ...on, run: (all, env) => on.run(all, { ...env, ...setup.env }) }, argv, flags);
  if (flags.watch) return watchTests({ cluster, setup, command, artifacts: artifactsOf(flags), keep: flags.keep, run });
  await setup.prepare();
  const status = await run(cluster, command.argv);
  return (await setup.close()) ? status || 1 : status;
}
