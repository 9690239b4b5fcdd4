import { describeCounts, groupRuns, statuses, type TestRuns } from '../report/index.js';
import type { CellResults } from './cell-results.js';

export interface GridRow {
  title: string[];
  /** One for each cell; `undefined` where the test has no result. */
  results: (TestRuns | undefined)[];
}

export const cellLabels: Record<CellResults['outcome'], string> = {
  passed: 'passed',
  failed: 'failed',
  incomplete: 'incomplete',
  'not-run': 'could not run',
};

export const noResult = '·';
export const legend = [...Object.values(statuses), { symbol: noResult, label: 'no result' }]
  .map(({ symbol, label }) => `${symbol} ${label}`)
  .join(', ');

/** Tests × cells. A cell that could not run adds no rows, and has no result in any. */
export function gridOf(cells: CellResults[]): GridRow[] {
  const rows = new Map<string, GridRow>();
  cells.forEach(({ tests, outcome }, column) => {
    for (const test of outcome === 'not-run' ? [] : groupRuns(tests)) {
      const row = rows.get(test.key) ?? { title: test.title, results: cells.map(() => undefined) };
      row.results[column] = test;
      rows.set(test.key, row);
    }
  });
  // Shards deal a suite's tests out in turn, so bring them together again.
  const suiteOf = ({ title }: GridRow) => title.slice(0, -1).join('\n');
  return [...rows.values()].sort((a, b) => suiteOf(a).localeCompare(suiteOf(b)));
}

export function verdictOf({ outcome, tests, problems }: CellResults): string {
  return [...(outcome === 'not-run' ? [] : [describeCounts(tests)]), ...problems].join('; ');
}

export function headlineOf(cells: CellResults[]): string {
  const counts = Object.entries(cellLabels).flatMap(([outcome, label]) => {
    const count = cells.filter((cell) => cell.outcome === outcome).length;
    return count > 0 ? [`${count} ${label}`] : [];
  });
  return `Cells: ${counts.join(', ')}`;
}
