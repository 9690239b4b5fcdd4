import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { packagePath } from '../os/index.js';
import { openRun, type RunFlags, runRounds } from '../project/index.js';
import { SetupError } from '../text/index.js';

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
  const { grep } = flags;
  const reporter = packagePath('dist/framework/mocha/reporter.js');
  const options = ['--no-config', '--no-package', '--reporter', reporter, ...(grep ? [`--grep=${grep}`] : [])];
  const mocha = join(dirname(createRequire(import.meta.url).resolve('mocha/package.json')), 'bin', 'mocha.js');
  const argv = [process.execPath, mocha, ...options, ...specsOf(suites)];
  return runRounds(await openRun(flags), argv, flags);
}
