import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { parseShard } from '../harness/index.js';
import { type CommandOptions, openCommandRunner } from '../launch/index.js';
import { packagePath, variables } from '../os/index.js';
import { artifactsFolder, clearReports, exitStatusOf, reportSetupError } from '../report/index.js';
import { wasInterrupted } from '../scope/index.js';
import { SetupError } from '../text/index.js';

export interface RunFlags extends CommandOptions {
  grep?: string;
  slow?: boolean;
  repeat: number;
  shard?: string;
  seed?: string;
}

const DEFAULT_SUITES = ['cni-race', 'endpoints', 'job-replacement'];
export const SUITES = [...DEFAULT_SUITES, 'pod-contracts'];

function specsOf(suites: string[]): string[] {
  const unknown = suites.find((suite) => !SUITES.includes(suite));
  if (unknown !== undefined) throw new SetupError(`there is no suite "${unknown}"`, `choose from ${SUITES.join(', ')}`);
  return [...new Set(suites.length > 0 ? suites : DEFAULT_SUITES)].map((suite) =>
    packagePath('dist/suites', suite, 'run.js'),
  );
}

/** Runs the bundled suites on one cluster, and resolves with the exit status. */
export async function runSuites(suites: string[], flags: RunFlags): Promise<number> {
  const artifacts = resolve(flags.artifacts ?? artifactsFolder());
  const { grep, slow, repeat, shard, seed } = flags;
  parseShard(shard);
  const reporter = packagePath('dist/framework/mocha/reporter.js');
  const options = ['--no-config', '--no-package', '--reporter', reporter, ...(grep ? [`--grep=${grep}`] : [])];
  const mocha = join(dirname(createRequire(import.meta.url).resolve('mocha/package.json')), 'bin', 'mocha.js');
  const argv = [process.execPath, mocha, ...options, ...specsOf(suites)];
  const settings = { SLOW: slow ? '1' : undefined, SHARD: shard, SEED: seed };

  clearReports(artifacts);
  const runner = await openCommandRunner({ ...flags, artifacts }).catch((error: unknown) => {
    if (!wasInterrupted()) reportSetupError(artifacts, error);
    throw error;
  });
  let mochaFailed = false;
  for (let round = 1; round <= repeat; round++) {
    if ((await runner.run(argv, variables({ ...settings, REPEAT: `${round}/${repeat}` }))) !== 0) mochaFailed = true;
  }
  return exitStatusOf(artifacts) || (mochaFailed ? 1 : 0);
}
