import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { stringify } from 'yaml';
import type { Shard } from '../harness/index.js';
import { readResults, reportSetupError } from '../report/index.js';
import { currentScope } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { clearCell, reportCommand } from './cell-results.js';
import { type Cell, kindConfigOf } from './file.js';

export interface Ended {
  exitCode: number;
  /** The last lines of stderr. */
  complaint: string;
}

/** Runs the kubeproof command with these arguments. */
export type Kubeproof = (args: string[], env: Record<string, string>) => Promise<Ended>;

export interface CellWork {
  artifacts: string;
  /** When empty, the suites run. */
  command: string[];
  suites: string[];
  slow: boolean;
  grep?: string;
  shard?: Shard;
  fromPackages?: boolean;
}

function clusterFlags({ image, kubernetes }: Cell, config: string, { fromPackages }: CellWork): string[] {
  // By version, the official image is used where it can be had, and the package-built one elsewhere.
  const byVersion = fromPackages || image === `kindest/node:v${kubernetes}`;
  return [
    '--config',
    config,
    ...(byVersion ? ['--kubernetes', kubernetes] : ['--node-image', image]),
    ...(fromPackages ? ['--from-packages'] : []),
  ];
}

function couldNotRun(folder: string, { exitCode, complaint }: Ended): void {
  reportSetupError(folder, new SetupError(complaint || `kubeproof exited with status ${exitCode}`));
}

/** Runs one cell on a cluster of its own, leaves its reports in its folder, and removes the cluster. */
export async function runCell(cell: Cell, work: CellWork, kubeproof: Kubeproof): Promise<void> {
  const { command, grep, slow } = work;
  const shard = work.shard && `${work.shard.index}/${work.shard.count}`;
  const folder = clearCell(work.artifacts, cell.name, work.shard);
  const config = join(folder, 'kind.yaml');
  await writeFile(config, stringify(kindConfigOf(cell)));
  const cluster = clusterFlags(cell, config, work);

  // To `down`, the cell is a project of its own, so the user's clusters are safe from it.
  const project = { KUBEPROOF_PROJECT: resolve(folder) };
  async function runSuites(): Promise<void> {
    const flags = [
      ...(slow ? ['--slow'] : []),
      ...(grep ? [`--grep=${grep}`] : []),
      ...(shard ? ['--shard', shard] : []),
    ];
    const ended = await kubeproof(['run', ...cluster, '--artifacts', folder, ...flags, '--', ...work.suites], project);
    if (!readResults(folder)) couldNotRun(folder, ended);
    else reportCommand(folder, 'kubeproof run', ended.exitCode);
  }
  async function runCommand(): Promise<void> {
    // Apart, since `exec` exits 2 for want of a cluster, and mocha for two failed tests.
    const started = await kubeproof(['up', ...cluster], project);
    if (started.exitCode !== 0) return couldNotRun(folder, started);
    const env = { ...project, KUBEPROOF_SLOW: slow ? '1' : '', KUBEPROOF_SHARD: shard ?? '' };
    const { exitCode } = await kubeproof(['exec', ...cluster, '--artifacts', folder, '--', ...command], env);
    reportCommand(folder, command.join(' '), exitCode);
  }

  const removal = currentScope().defer(`remove the cluster of cell ${cell.name}`, async () => {
    // After Ctrl-C, the tests first undo their own work.
    await Promise.allSettled([running]);
    const { exitCode, complaint } = await kubeproof(['down'], project);
    if (exitCode !== 0)
      throw new SetupError(
        `the cluster of cell ${cell.name} could not be removed: ${complaint}`,
        'run kubeproof down --all',
      );
  });
  const running = command.length > 0 ? runCommand() : runSuites();
  await running.finally(() => removal.close());
}
