import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { kubeproof } from '../../kubeproof-command.js';
import { timed } from '../sampling.js';

const ARTIFACTS = resolve('artifacts/bench');
const DISRUPTIVE = 'cni-race the reference system alone |(endpoints|job-replacement) races ';

async function secondsOf(args, concurrency) {
  const env = { KUBEPROOF_CONCURRENCY: concurrency };
  return (await timed(() => kubeproof(['run', '--artifacts', ARTIFACTS, ...args], { env }))) / 1_000;
}

async function secondsOfDisruptiveTests() {
  const { tests } = JSON.parse(await readFile(join(ARTIFACTS, 'results.json'), 'utf8'));
  const disruptive = tests.filter(({ fullTitle }) => new RegExp(`^(${DISRUPTIVE})`).test(fullTitle));
  return disruptive.reduce((sum, { durationMs }) => sum + durationMs / 1_000, 0);
}

/** Each is run once, since that takes 20 minutes. */
export default async function sideBySide() {
  const whole = await secondsOf([], '');
  const ours = whole - (await secondsOfDisruptiveTests());
  const baseline = await secondsOf(['--grep', `^(?!${DISRUPTIVE})`], '1');
  const figures = {
    'the whole default run (s)': whole,
    'side by side: that, less its disruptive tests (s)': ours,
    'one after another (s)': baseline,
  };
  return { figures, ratio: ours / baseline, met: ours / baseline <= 0.35 };
}
