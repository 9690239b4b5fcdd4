import { delimiter, dirname } from 'node:path';
import type { Command } from 'commander';
import { ensureTool, findOnPath, toolNames } from '../host/index.js';
import { SetupError } from '../text/index.js';
import { type SessionFlags, withSessionFlags } from './flags.js';
import { openSession } from './session.js';

async function exec(argv: string[], flags: SessionFlags): Promise<void> {
  const [program = ''] = argv;
  // On a machine with no engine, docker too is installed only by the set-up.
  if (![...toolNames, 'docker'].includes(program) && !findOnPath(program)) {
    throw new SetupError(`"${program}" is not a program on PATH`, "check its name; for a package's, put npx before it");
  }
  const session = await openSession(flags);
  const folders = new Set<string>();
  for (const name of toolNames.filter((tool) => session.isKind || tool !== 'kind')) {
    const tool = await ensureTool(name, session.engine);
    if (findOnPath(name) !== tool) folders.add(dirname(tool));
  }
  process.exitCode = await session.run(argv, { PATH: [...folders, process.env.PATH].join(delimiter) });
}

export function registerExec(program: Command): void {
  withSessionFlags(program.command('exec'))
    .description('run a command with KUBECONFIG naming the cluster, and kind, kubectl and helm on PATH')
    .usage('[options] -- <command...>')
    .argument('<command...>', 'a program and its arguments; no shell is involved')
    .passThroughOptions()
    .action(exec);
}
