import type { Command } from 'commander';
import { type MatrixFlags, runMatrix } from '../matrix/index.js';
import { nonEmpty } from './flags.js';

export function registerMatrix(program: Command): void {
  const addToList = (value: string, list: string[] = []) => [...list, ...value.split(',').map(nonEmpty)];
  program
    .command('matrix')
    .description('run the suites, or a command, in each cell of the nightly matrix, and draw the grid of results')
    .argument('[command...]', 'a command to run instead of the suites; put -- before it')
    .option('--cell <names>', 'only these cells, separated by commas; * stands for anything', addToList)
    .option('--suite <names>', 'only these suites, separated by commas', addToList)
    .option('--grep <pattern>', 'only the tests whose titles match', nonEmpty)
    .option('--no-slow', 'leave out the slow cases')
    .option('--shard <I/N>', "only this share of each cell's tests", nonEmpty)
    .option('--file <path>', 'the matrix (default: kind-config/matrix.yaml, else the bundled one)', nonEmpty)
    .option('--from-packages', 'build the node images from packages')
    .option('--artifacts <dir>', 'where the reports go (default: artifacts)', nonEmpty)
    .option('--list', "print the cells and shards as JSON, for a workflow's matrix, and run nothing")
    .option('--merge', 'draw the grid from the results already in the artifacts folder, and run nothing')
    .action(async (command: string[], flags: MatrixFlags) => {
      process.exitCode = await runMatrix(command, flags);
    });
}
