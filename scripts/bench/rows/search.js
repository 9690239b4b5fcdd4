import { join } from 'node:path';
import { readResults } from '#framework/report/index';
import { copyOperatorExample, kubeproofIn } from '../../../test/support/operator-example.js';

const TARGET = 120;

export default async function search() {
  const folder = await copyOperatorExample();
  const started = performance.now();
  const { all } = await kubeproofIn(folder, ['test', 'races', '--artifacts', 'artifacts']);
  const whole = (performance.now() - started) / 1_000;
  const [{ durationMs }] = readResults(join(folder, 'artifacts')).tests;
  const [, tried, trials] = /covered (\d+) of (\d+) trials/.exec(all).map(Number);
  const figures = {
    'the search (s)': durationMs / 1_000,
    'the whole command (s)': whole,
    trials,
    'of them covered': tried,
  };
  return { figures, ratio: whole / TARGET, met: whole <= TARGET && tried === trials };
}
