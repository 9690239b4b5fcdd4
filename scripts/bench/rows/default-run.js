import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { kubeproof } from '../../kubeproof-command.js';
import { inTurn, timed } from '../sampling.js';

/** The last release before the suites had races. */
const BASELINE = 'c538471';
const root = join(import.meta.dirname, '../../..');

/** On a cluster that is up already, with no other beside it. A red run ends the benchmark. */
async function secondsIn(cwd) {
  const run = execa({ cwd, env: { CI: '', KUBEPROOF_PROJECT: cwd } });
  await run`node dist/framework/cli/main.js up`;
  try {
    const seconds = (await timed(() => run`npm run e2e`)) / 1_000;
    console.error(`${cwd === root ? 'this checkout' : BASELINE}: ${Math.round(seconds)} s`);
    return seconds;
  } finally {
    await run`node dist/framework/cli/main.js down`;
  }
}

export default async function defaultRun() {
  const old = await mkdtemp(join(tmpdir(), 'kubeproof-baseline-'));
  try {
    await execa`git clone --quiet ${root} ${old}`;
    await execa({ cwd: old })`git checkout --quiet ${BASELINE}`;
    await execa({ cwd: old })`npm run build`;
    const figures = await inTurn(2, {
      'this checkout (s)': () => secondsIn(root),
      [`${BASELINE} (s)`]: () => secondsIn(old),
    });
    const [ours, baseline] = Object.values(figures);
    return { figures, ratio: ours / baseline, met: ours / baseline <= 1.15 };
  } finally {
    await rm(old, { recursive: true });
    await kubeproof(['up']);
  }
}
