import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { finishRuns } from '../harness/index.js';
import { removeClusters } from '../kind/index.js';
import {
  type ChoiceFlags,
  type CommandOptions,
  doctor,
  execCommand,
  keepCluster,
  kubeconfigOfChosen,
  loadIntoChosen,
  publishFixture,
} from '../launch/index.js';
import { type RunFlags, runSuites, SUITES } from '../matrix/index.js';
import { packagePath } from '../os/index.js';
import { nonEmpty, parseArchitectures, parseCount, parsePattern, parseRegistry, parseSeed } from './flags.js';
import { withCommandFlags, withStartFlags } from './flags.js';
import { registerMatrix } from './matrix.js';

async function exitWith(status: Promise<number>): Promise<void> {
  process.exitCode = await status;
}

export function createProgram(): Command {
  const { version } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string };
  const program = new Command('kubeproof')
    .description('Kubernetes integration tests on real kind clusters.')
    .version(version)
    .enablePositionalOptions()
    .showHelpAfterError('  fix: see the commands and flags with --help')
    .addHelpText(
      'after',
      '\nExit status: 0 passed, 1 a test failed, 2 bad usage or the environment could not be set up.',
    )
    .exitOverride();
  const run = program
    .command('run')
    .description('set up what is missing and run the bundled suites')
    .argument('[suite...]', `any of ${SUITES.join(', ')} (default: the first three)`)
    .option('--grep <pattern>', 'only the tests whose full title matches', parsePattern)
    .option('--slow', 'include the slow tests')
    .option('--repeat <n>', 'run everything n times', parseCount, 1)
    .option('--shard <i/n>', 'only the i-th of n shares of the tests', nonEmpty)
    .option('--seed <n>', 'repeat the random choices of an earlier run', parseSeed);
  withCommandFlags(run).action((suites: string[], flags: RunFlags) => exitWith(runSuites(suites, flags)));
  withCommandFlags(program.command('exec'))
    .description('run a command with KUBECONFIG naming the cluster, and kind, kubectl and helm on PATH')
    .usage('[options] -- <command...>')
    .argument('<command...>', 'a program and its arguments; no shell is involved')
    .passThroughOptions()
    .action((argv: string[], flags: CommandOptions) => exitWith(execCommand(argv, flags, finishRuns)));
  withStartFlags(program.command('up')).description('start a cluster and keep it, also in CI').action(keepCluster);

  const choice = ['--cluster <name>', "which cluster (default: this project's most recently used)", nonEmpty] as const;
  program
    .command('load')
    .description('load a local image into the cluster, and print a reference tagged by its content')
    .argument('<image>', 'an image that Docker has', nonEmpty)
    .option(...choice)
    .action(async (image: string, flags: ChoiceFlags) => console.log(await loadIntoChosen(image, flags)));
  program
    .command('fixture')
    .description('build the fixture image, and print its reference for --fixture-image')
    .option('--registry <prefix>', 'push it there', parseRegistry)
    .option(
      '--arch <list>',
      "the nodes' architectures, such as amd64,arm64 (default: the engine's)",
      parseArchitectures,
    )
    .action(async ({ registry, arch = [] }: { registry?: string; arch?: string[] }) =>
      console.log(await publishFixture({ registry }, arch)),
    );
  program
    .command('kubeconfig')
    .description("print the path of the cluster's kubeconfig")
    .option(...choice)
    .action(async (flags: ChoiceFlags) => console.log(await kubeconfigOfChosen(flags)));
  program
    .command('down')
    .description("remove this project's clusters, and stop the private engine once it has none")
    .option('--all', "remove every project's clusters")
    .action(removeClusters);
  program
    .command('doctor')
    .description('check this machine, and change nothing')
    .action(() => exitWith(doctor()));
  registerMatrix(program);
  return program;
}
