// Runs the matrix. Each cell is this command again, in a child process, with a kind config and an artifacts folder of its
// own, and its cluster is removed before the next cell starts. A cell is judged only by the results that it leaves on
// disk, so shards from other machines merge in the same way, and a cell that left none is never green.
import { join, resolve } from 'node:path';
import { stringify } from 'yaml';
import { parseShard, type Shard } from '../harness/index.js';
import { packagePath, variables } from '../os/index.js';
import { artifactsFolder, readResults, reportSetupError, writeArtifact } from '../report/index.js';
import { currentScope } from '../scope/index.js';
import { endOf, progress, SetupError } from '../text/index.js';
import { type Cell, describeCell, kindConfigOf, readMatrix, selectCells } from './file.js';
import { clearCell, clearGrid, publishGrid, reportCommand } from './grid.js';

export interface Ended {
  exitCode: number;
  /** The last lines of stderr. */
  complaint: string;
}

/** Runs the kubeproof command with these arguments. */
export type Kubeproof = (args: string[], env: Record<string, string>) => Promise<Ended>;

interface CellWork extends Pick<MatrixFlags, 'slow' | 'grep' | 'fromPackages'> {
  artifacts: string;
  /** When empty, the suites run. */
  command: string[];
  suites: string[];
  shard?: Shard;
}

const OWN_KIND_CONFIG = /^kind: Cluster\napiVersion: \S+\nnetworking:\n {2}ipFamily: \w+\n {2}kubeProxyMode: [^#]*$/;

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
async function runCell(cell: Cell, work: CellWork, kubeproof: Kubeproof): Promise<void> {
  const { command, grep, slow } = work;
  const shard = work.shard && `${work.shard.index}/${work.shard.count}`;
  const folder = clearCell(work.artifacts, cell.name, work.shard);
  const config = join(folder, 'kind.yaml');
  writeArtifact(config, OWN_KIND_CONFIG, stringify(kindConfigOf(cell)));
  const cluster = clusterFlags(cell, config, work);

  // To `down`, the cell is a project of its own, so the user's clusters are safe from it.
  const project = variables({ PROJECT: resolve(folder) });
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
    const env = { ...project, ...variables({ SLOW: slow ? '1' : '', SHARD: shard ?? '' }) };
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

export interface MatrixFlags {
  file?: string;
  cell?: string[];
  suite?: string[];
  grep?: string;
  slow: boolean;
  shard?: string;
  fromPackages?: boolean;
  artifacts?: string;
  list?: boolean;
  merge?: boolean;
}

async function spawnKubeproof(args: string[], env: Record<string, string>): Promise<Ended> {
  const { execa } = await import('execa');
  const { signal } = currentScope();
  const child = execa(process.execPath, [packagePath('dist/framework/cli/main.js'), ...args], {
    env,
    stdio: ['ignore', 'inherit', ['inherit', 'pipe']],
    buffer: false,
    reject: false,
    cancelSignal: signal,
    forceKillAfterDelay: false,
  });
  let tail = '';
  child.stderr.setEncoding('utf8').on('data', (chunk: string) => (tail = endOf(tail + chunk, 4_000)));
  const { exitCode = 1 } = await child;
  signal.throwIfAborted();
  return { exitCode, complaint: tail.slice(Math.max(0, tail.lastIndexOf('\nkubeproof: '))).trim() };
}

/** Resolves with the exit status. */
export async function runMatrix(
  command: string[],
  flags: MatrixFlags,
  kubeproof: Kubeproof = spawnKubeproof,
): Promise<number> {
  const matrix = await readMatrix(flags.file);
  const cells = selectCells(matrix.cells, flags.cell ?? []);
  const shard = parseShard(flags.shard);
  if (command.length > 0 && (flags.suite ?? flags.grep)) {
    throw new SetupError(
      '--suite and --grep select among the bundled suites, not within a command',
      "pass the command's own flags after --",
    );
  }
  if (flags.list) {
    const shards = Array.from({ length: matrix.shards }, (_, index) => `${index + 1}/${matrix.shards}`);
    console.log(JSON.stringify(cells.flatMap(({ name }) => shards.map((shard) => ({ cell: name, shard })))));
    return 0;
  }

  const artifacts = flags.artifacts ? resolve(flags.artifacts) : artifactsFolder();
  const columns = cells.map((cell) => ({ name: cell.name, description: describeCell(cell) }));
  if (flags.merge) return publishGrid(artifacts, columns);

  // Should this run be cut short, no older result may stand in for a cell that it never reached.
  clearGrid(artifacts);
  for (const { name } of cells) clearCell(artifacts, name, shard);
  const work = { ...flags, artifacts, command, shard, suites: flags.suite ?? matrix.suites };
  let status = 2;
  // As an undo, so that Ctrl-C too leaves the grid of the cells so far.
  const drawing = currentScope().defer('draw the grid', () => (status = publishGrid(artifacts, columns, shard)));
  try {
    for (const [index, cell] of cells.entries()) {
      progress(`cell ${index + 1} of ${cells.length}: ${cell.name} (${describeCell(cell)})`);
      await runCell(cell, work, kubeproof);
    }
  } finally {
    await drawing.close();
  }
  return status;
}
