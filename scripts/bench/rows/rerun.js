import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { packagePath } from '#framework/os/index';
import { commandIn, copyOperatorExample } from '../../../test/support/operator-example.js';
import { median } from '../sampling.js';

const TEST = "test('began', ({ ns }) => console.log(`began in ${ns.name} at ${Date.now()}`));";
/** A person takes longer than this over an edit, and the next runner starts meanwhile. */
const EDITING_TIME = 3_000;

const beganAt = (output) => Number(/began in \S+ at (\d+)/.exec(output)[1]);

export default async function rerun(rounds = 3) {
  const folder = await copyOperatorExample();
  const file = join(folder, 'test/orders.test.ts');
  const original = readFileSync(file, 'utf8');
  const save = () => writeFileSync(file, `${original}\n${TEST} // ${Date.now()}\n`);
  const command = [commandIn(folder), 'test', 'orders', '--grep=began'];
  // It borrows this checkout's cluster.
  const env = { CI: '', KUBEPROOF_PROJECT: process.env.KUBEPROOF_PROJECT ?? packagePath() };
  const options = { cwd: folder, env, all: true, stdin: 'ignore', reject: false };
  const start = (...flags) => execa(process.execPath, [...command, ...flags], options);
  const [cold, saved] = [[], []];

  save();
  for (let round = 0; round < rounds; round++) {
    const started = Date.now();
    const { all, failed } = await start();
    if (failed) throw new Error(all);
    cold.push((beganAt(all) - started) / 1_000);
  }

  const watch = start('--watch');
  let [savedAt, output] = [undefined, ''];
  for await (const line of watch.iterable({ from: 'all' })) {
    output += `${line}\n`;
    if (!line.includes('waiting for a change')) continue;
    if (savedAt) saved.push((beganAt(output) - savedAt) / 1_000);
    await sleep(EDITING_TIME);
    [savedAt, output] = [Date.now(), ''];
    if (saved.length < 2 * rounds + 1) save();
    else watch.kill('SIGINT');
  }
  writeFileSync(file, original);
  if (saved.length === 0) throw new Error(output);

  const figures = { 'after a save, under --watch (s)': median(saved), 'cold, on a kept cluster (s)': median(cold) };
  const ratio = median(saved) / median(cold);
  return { figures, ratio, met: median(saved) <= 1.5 && ratio <= 0.15 };
}
