import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { packagePath, runProgram } from '../os/index.js';
import { openRun, type RunFlags, runRounds, selectionEnv } from '../project/index.js';
import { plural, progress, SetupError, terminalLine } from '../text/index.js';

const DEFAULT_SUITES = ['cni-race', 'endpoints', 'job-replacement'];
export const SUITES = [...DEFAULT_SUITES, 'pod-contracts'];

function specsOf(suites: string[]): string[] {
  const unknown = suites.find((suite) => !SUITES.includes(suite));
  if (unknown !== undefined) throw new SetupError(`there is no suite "${unknown}"`, `choose from ${SUITES.join(', ')}`);
  return [...new Set(suites.length > 0 ? suites : DEFAULT_SUITES)].map((suite) =>
    packagePath('dist/suites', suite, 'run.js'),
  );
}

function mochaArgs(suites: string[], { grep }: RunFlags): string[] {
  const mocha = join(dirname(createRequire(import.meta.url).resolve('mocha/package.json')), 'bin', 'mocha.js');
  return [mocha, '--no-config', '--no-package', ...(grep ? [`--grep=${grep}`] : []), ...specsOf(suites)];
}

/** Runs the bundled suites on one cluster, and resolves with the exit status. */
export async function runSuites(suites: string[], flags: RunFlags): Promise<number> {
  const reporter = packagePath('dist/framework/mocha/reporter.js');
  const argv = [process.execPath, ...mochaArgs(suites, flags), '--reporter', reporter];
  return runRounds(await openRun(flags), argv, flags);
}

/** Prints the titles that `runSuites` would run. Which of them a cluster would skip for their needs is not known. */
export async function listSuites(suites: string[], flags: RunFlags): Promise<number> {
  const args = [...mochaArgs(suites, flags), '--dry-run', '--reporter', 'json'];
  const { stdout } = await runProgram(process.execPath, args, { env: selectionEnv(flags) });
  const { passes, pending } = JSON.parse(stdout) as Record<'passes' | 'pending', { fullTitle: string }[]>;
  for (const { fullTitle } of passes) console.log(terminalLine(fullTitle));
  const slow = pending.length > 0 ? `; --slow adds ${pending.length}` : '';
  progress(`${passes.length > 0 ? plural(passes.length, 'test') : 'no test'} would run${slow}`);
  return passes.length > 0 ? 0 : 2;
}
