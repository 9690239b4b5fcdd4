import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { finishRuns, undoKeptSetups } from '../harness/index.js';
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
import { listSuites, runSuites, SUITES } from '../matrix/index.js';
import { packagePath } from '../os/index.js';
import type { RunFlags } from '../project/index.js';
import { nonEmpty, parseArchitectures, parseRegistry } from './flags.js';
import { withCommandFlags, withRunFlags, withStartFlags } from './flags.js';
import { registerMatrix } from './matrix.js';
import { registerProjectCommands } from './project.js';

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
  registerProjectCommands(program);
  const run = program
    .command('run')
    .description('set up what is missing and run the bundled suites')
    .argument('[suite...]', `any of ${SUITES.join(', ')} (default: the first three)`)
    .option('--list', 'print the tests that would run, and start no cluster');
  withRunFlags(run).action((suites: string[], flags: RunFlags & { list?: boolean }) =>
    exitWith((flags.list ? listSuites : runSuites)(suites, flags)),
  );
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
    .action((flags: { all?: boolean }) => removeClusters(flags).finally(() => undoKeptSetups(flags)));
  program
    .command('doctor')
    .description('check this machine, and change nothing')
    .action(() => exitWith(doctor()));
  registerMatrix(program);
  return program;
}
