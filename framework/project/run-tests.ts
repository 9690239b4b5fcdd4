import { resolve } from 'node:path';
import { finishRuns, parseShard } from '../harness/index.js';
import { type CommandOptions, type CommandRunner, openCommandRunner, withTools } from '../launch/index.js';
import { variables } from '../os/index.js';
import { artifactsFolder, clearReports, exitStatusOf, reportSetupError } from '../report/index.js';
import { wasInterrupted } from '../scope/index.js';
import { type Runner, testCommand } from './runner.js';

export interface RunFlags extends CommandOptions {
  grep?: string;
  slow?: boolean;
  repeat: number;
  shard?: string;
  seed?: string;
}

export interface TestFlags extends RunFlags {
  runner?: Runner;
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
export async function runRounds(cluster: CommandRunner, argv: string[], flags: RunFlags): Promise<number> {
  let runnerFailed = false;
  for (let round = 1; round <= flags.repeat; round++) {
    const env = { ...selectionEnv(flags), ...variables({ REPEAT: `${round}/${flags.repeat}` }) };
    if ((await cluster.run(argv, env)) !== 0) runnerFailed = true;
  }
  return exitStatusOf(artifactsOf(flags)) || (runnerFailed ? 1 : 0);
}

/** Runs the project's own tests, and resolves with the exit status. */
export async function runTests(args: string[], flags: TestFlags): Promise<number> {
  const { argv } = await testCommand(args, flags);
  return runRounds(await withTools(await openRun(flags), finishRuns), argv, flags);
}
