import { rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import {
  appendJobSummary,
  clearReports,
  failureDetails,
  junitXml,
  readVersioned,
  setupErrorResult,
  type TestResult,
} from '../report/index.js';
import { painter, SetupError } from '../text/index.js';
import { type CellResults, type Column, readCell, type Shard } from './cell-results.js';
import { gridMarkdown, gridPage, gridText } from './drawings.js';

const matrixVersion = 1;

/** As tests of one run. A cell that did not run is an error there too, rather than nothing. */
function flatten({ name, tests, problems }: CellResults): TestResult[] {
  const gap =
    problems.length > 0 ? [setupErrorResult('the cell ran to its end', new SetupError(problems.join('; ')))] : [];
  return [...tests, ...gap].map((test) => ({ ...test, title: [name, ...test.title] }));
}

export function clearGrid(artifacts: string): void {
  const path = join(artifacts, 'matrix.json');
  if (readVersioned(path, matrixVersion, 'cells')) rmSync(path);
  clearReports(artifacts);
}

/** Prints the grid and writes it as matrix.json, index.html and junit.xml. Returns the exit status. */
export function publishGrid(artifacts: string, columns: Column[], shard?: Shard): 0 | 1 | 2 {
  const cells = columns.map((column) => readCell(artifacts, column, shard));
  console.log(gridText(cells, painter()));

  const tests = cells.flatMap(flatten);
  clearGrid(artifacts);
  writeFileSync(join(artifacts, 'matrix.json'), `${JSON.stringify({ version: matrixVersion, cells }, undefined, 2)}\n`);
  writeFileSync(join(artifacts, 'junit.xml'), junitXml(tests));
  writeFileSync(join(artifacts, 'index.html'), gridPage(cells));
  // A shard's run has written a summary of its own.
  if (!shard) appendJobSummary([gridMarkdown(cells), ...failureDetails(tests)].join('\n\n'));
  console.log(`Report: ${relative(process.cwd(), join(artifacts, 'index.html'))}`);

  if (cells.some(({ outcome }) => outcome === 'failed')) return 1;
  return cells.every(({ outcome }) => outcome === 'passed') ? 0 : 2;
}
