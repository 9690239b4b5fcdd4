import { type Command, Option } from 'commander';
import { initProject, printStatus, RUNNERS, runTests, show, type ShowFlags, type TestFlags } from '../project/index.js';
import { nonEmpty, withRunFlags } from './flags.js';

/** Commander keeps a `--` that follows a flag which it does not know. */
const withoutSeparator = (args: string[]): string[] => args.filter((_, index) => index !== args.indexOf('--'));

export function registerProjectCommands(program: Command): void {
  program
    .command('init')
    .description('add a runner, a config, a first test, a script and ignore entries, and overwrite nothing')
    .addOption(new Option('--runner <name>', "which (default: the project's own, or else vitest)").choices(RUNNERS))
    .option('--typescript', 'write TypeScript (default: if the project has it)')
    .option('--no-typescript', 'write JavaScript')
    .option('--no-install', 'do not run the package manager')
    .action(initProject);
  const test = program
    .command('test')
    .description("set up what is missing and run this project's tests, with mocha or vitest")
    .argument('[args...]', "files and flags for the runner; put -- before one that has the name of one of kubeproof's")
    .addOption(new Option('--runner <name>', 'which, if the project has both').choices(RUNNERS))
    .option('--watch', 'run again whenever a file is saved, and keep the setup in between')
    .option('--reuse-setup', 'leave the setup in place, and reuse it while it is not stale')
    .allowUnknownOption();
  withRunFlags(test).action(async (args: string[], flags: TestFlags) => {
    process.exitCode = await runTests(withoutSeparator(args), flags);
  });
  program
    .command('show')
    .description("open the last report, or a test's trace, and print its path")
    .argument('[test...]', "a part of the test's title")
    .option('--artifacts <dir>', 'where the reports are (default: artifacts)', nonEmpty)
    .action((words: string[], flags: ShowFlags) => show(words.length > 0 ? words.join(' ') : undefined, flags));
  program
    .command('status')
    .description('show the clusters, who uses them and what is kept in them, and change nothing')
    .action(printStatus);
}
