import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { packagePath } from '../os/index.js';
import { registerClusterCommands } from './clusters.js';
import { registerDoctor } from './doctor.js';
import { registerDown } from './down.js';
import { registerExec } from './exec.js';
import { registerMatrix } from './matrix.js';
import { registerRun } from './run.js';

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
  registerRun(program);
  registerExec(program);
  registerClusterCommands(program);
  registerDown(program);
  registerDoctor(program);
  registerMatrix(program);
  return program;
}
