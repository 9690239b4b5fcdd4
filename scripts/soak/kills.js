import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { retry } from 'kubeproof';
import { signalGroup } from '#framework/os/index';
import { kubeproof, mochaOn } from '../kubeproof-command.js';
import { fractions } from './chance.js';

const KILLS = 20;
const RUN_LIMIT = 180_000;

const victim = ['exec', '--artifacts', 'artifacts/soak', '--', ...mochaOn(join(import.meta.dirname, 'victim.js'))];

async function footprint() {
  const argv = ['exec', '--', process.execPath, join(import.meta.dirname, 'footprint.js')];
  return (await kubeproof(argv, { lines: true, timeout: RUN_LIMIT })).stdout;
}

/** The cluster finishes a dead run's deletions in its own time. */
function returnTo(before) {
  async function compare() {
    const now = await footprint();
    const differences = [
      ...now.filter((line) => !before.includes(line)).map((line) => `left behind: ${line}`),
      ...before.filter((line) => !now.includes(line)).map((line) => `lost: ${line}`),
    ];
    if (differences.length > 0) throw new Error(differences.join('\n'));
  }
  return retry.untilSuccess(compare, { title: 'the cluster returning to how it was', timeout: 60_000, delay: 1_000 });
}

/** Signals the run's whole process group, as a terminal or a CI runner does. False if the run ended first. */
async function killRun(signal, delay) {
  const run = kubeproof(victim, { detached: true, reject: false, all: true, timeout: RUN_LIMIT });
  const early = await Promise.race([run, sleep(delay)]);
  if (early?.failed) throw new Error(`a run failed before it was killed:\n${early.all}`);
  if (early) return false;
  try {
    signalGroup(run.pid, signal);
    const { failed, timedOut, all } = await run;
    if (timedOut) throw new Error(`a run hung after ${signal}:\n${all}`);
    if (!failed && !/^ {2}4 passing/m.test(all)) throw new Error(`FALSE PASS: a run passed despite ${signal}:\n${all}`);
    if (/unhandled|uncaught/i.test(all)) throw new Error(`a run crashed after ${signal}:\n${all}`);
    await retry.until(() => !signalGroup(run.pid, 0), { title: `the processes ending after ${signal}` });
    return true;
  } finally {
    signalGroup(run.pid, 'SIGKILL');
  }
}

async function runWhole() {
  const started = performance.now();
  await kubeproof(victim, { timeout: RUN_LIMIT });
  return performance.now() - started;
}

async function killAndCheck(seed) {
  // The first run may have to replace the cluster, and moments drawn from its length would come too late.
  await runWhole();
  const length = await runWhole();
  const before = await footprint();
  let kills = 0;
  // A run that ends before its signal does not count, so there are spare moments.
  for (const fraction of fractions(seed, 2 * KILLS)) {
    // The order gives every pair of signals in turn.
    const signal = ['SIGINT', 'SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGINT', 'SIGINT', 'SIGINT'][kills % 8];
    if (!(await killRun(signal, fraction * length))) continue;
    console.log(`  run ${++kills}: ${signal} after ${((fraction * length) / 1_000).toFixed(1)} s`);
    // Every other victim is itself the next run, and may be killed while it recovers.
    if (kills % 2 === 1) continue;
    await runWhole();
    await returnTo(before);
    console.log(`    the next run passed, and all ${before.length} objects, files and containers are as they were`);
    if (kills === KILLS) return;
  }
  throw new Error(`only ${kills} runs lasted until their signal`);
}

/** Kills runs at random moments. Whether each ended, and the next run left nothing behind. */
export async function killRuns(seed) {
  try {
    await killAndCheck(seed);
    return true;
  } catch (error) {
    console.log(error.message);
    return false;
  }
}
