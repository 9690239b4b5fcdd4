import { resolve } from 'node:path';
import type { Command } from 'commander';
import { parseShard } from '../harness/index.js';
import {
  clearCell,
  clearGrid,
  describeCell,
  type Ended,
  type Kubeproof,
  publishGrid,
  readMatrix,
  runCell,
  selectCells,
} from '../matrix/index.js';
import { packagePath } from '../os/index.js';
import { artifactsFolder } from '../report/index.js';
import { currentScope } from '../scope/index.js';
import { progress, SetupError } from '../text/index.js';
import { nonEmpty } from './flags.js';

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
  child.stderr.setEncoding('utf8').on('data', (chunk: string) => (tail = (tail + chunk).slice(-4_000)));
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

export function registerMatrix(program: Command): void {
  const addToList = (value: string, list: string[] = []) => [...list, ...value.split(',')];
  program
    .command('matrix')
    .description('run the suites, or a command, in each cell of the nightly matrix, and draw the grid of results')
    .argument('[command...]', 'a command to run instead of the suites; put -- before it')
    .option('--cell <names>', 'only these cells, separated by commas; * stands for anything', addToList)
    .option('--suite <names>', 'only these suites, separated by commas', addToList)
    .option('--grep <pattern>', 'only the tests whose titles match', nonEmpty)
    .option('--no-slow', 'leave out the slow cases')
    .option('--shard <I/N>', "only this share of each cell's tests", nonEmpty)
    .option('--file <path>', 'the matrix (default: kind-config/matrix.yaml, else the bundled one)')
    .option('--from-packages', 'build the node images from packages')
    .option('--artifacts <dir>', 'where the reports go (default: artifacts)', nonEmpty)
    .option('--list', "print the cells and shards as JSON, for a workflow's matrix, and run nothing")
    .option('--merge', 'draw the grid from the results already in the artifacts folder, and run nothing')
    .action(async (command: string[], flags: MatrixFlags) => {
      process.exitCode = await runMatrix(command, flags);
    });
}
