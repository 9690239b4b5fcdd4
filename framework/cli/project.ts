import { type Command, Option } from 'commander';
import { RUNNERS, runTests, type TestFlags } from '../project/index.js';
import { withRunFlags } from './flags.js';

/** Commander keeps a `--` that follows a flag which it does not know. */
const withoutSeparator = (args: string[]): string[] => args.filter((_, index) => index !== args.indexOf('--'));

export function registerProjectCommands(program: Command): void {
  const test = program
    .command('test')
    .description("set up what is missing and run this project's tests, with mocha or vitest")
    .argument('[args...]', "files and flags for the runner; put -- before one that has the name of one of kubeproof's")
    .addOption(new Option('--runner <name>', 'which, if the project has both').choices(RUNNERS))
    .allowUnknownOption();
  withRunFlags(test).action(async (args: string[], flags: TestFlags) => {
    process.exitCode = await runTests(withoutSeparator(args), flags);
  });
}
