import { randomInt } from 'node:crypto';
import type { Arbitrary } from 'fast-check';
import { InconclusiveError, overloadDuring } from 'kubeproof';
import type { DefineScenario, Sandbox, TestContext, TestOptions } from 'kubeproof/mocha';
import { checkSettings, satisfying } from '#arguments';
import { FindingsError } from './findings.js';

export type FastCheck = typeof import('fast-check');

export interface ShrinkLimits {
  /** How many smaller cases may be tried. */
  runs: number;
  /** Milliseconds after which no further one is started. */
  time: number;
}

export interface Counterexample<T> {
  original: T;
  smallest: T;
  error: unknown;
  tried: number;
  /** Whether a limit or an inconclusive run ended the search. */
  cutShort: boolean;
}

/** A smaller case counts only if it breaks a rule that the first one broke; else shrinking drifts to another failure. */
function failsAlike(first: unknown, later: unknown): boolean {
  if (!(first instanceof FindingsError))
    return first instanceof Error && later instanceof Error && first.name === later.name;
  const rules = new Set(first.findings.map(({ rule }) => rule));
  return later instanceof FindingsError && later.findings.some(({ rule }) => rules.has(rule));
}

/** Whether a run that began at `started` says nothing about its case. Smaller ones would only add to the load. */
function isInconclusive(error: unknown, started: number): boolean {
  if (error instanceof FindingsError) return false;
  return error instanceof InconclusiveError || overloadDuring(started, Date.now()) !== undefined;
}

/** Runs the one case that `seed` gives and, if it fails, looks for a smaller one within the limits. */
export async function findCounterexample<T>(
  fc: FastCheck,
  arbitrary: Arbitrary<T>,
  seed: number,
  limits: ShrinkLimits,
  run: (value: T) => Promise<void>,
): Promise<Counterexample<T> | undefined> {
  let found: Counterexample<T> | undefined;
  let deadline = Infinity;
  const property = fc.asyncProperty(arbitrary, async (value) => {
    if (found) {
      found.cutShort = found.tried >= limits.runs || Date.now() >= deadline;
      // With `true`, fast-check stops instead of going on to the next candidate.
      if (found.cutShort) throw new fc.PreconditionFailure(true);
      found.tried++;
    }
    const started = Date.now();
    try {
      await run(value);
      return true;
    } catch (error) {
      if (isInconclusive(error, started)) {
        found = { original: value, smallest: value, error, tried: 0, ...found, cutShort: true };
        throw new fc.PreconditionFailure(true);
      }
      if (found && !failsAlike(found.error, error)) return true;
      if (!found) deadline = Date.now() + limits.time;
      found = { original: value, tried: 0, cutShort: false, ...found, smallest: value, error };
      return false;
    }
  });
  // Unbiased, since fast-check makes its first runs small and each seed has only one.
  await fc.check(property, { seed, numRuns: 1, unbiased: true });
  return found;
}

interface GeneratedOptions<T> extends Pick<TestOptions, 'needs'> {
  /** Gets fast-check, which is loaded only if one of these tests runs. */
  arbitrary(fc: FastCheck): Arbitrary<T>;
  /** The seeds of the default run. */
  seeds: readonly number[];
  /** How many random seeds `--slow` adds: 20 by default. */
  slowRuns?: number;
  /** How to print a case. */
  describe?(value: T): string;
}

type Play<T> = (t: TestContext, value: T) => Promise<unknown>;

const SHRINK_LIMITS: ShrinkLimits = { runs: 15, time: 180_000 };
const CASE_TIMEOUT = 300_000;
// The first case, the time for shrinking, and the case that was started last.
const TIMEOUT = 2 * CASE_TIMEOUT + SHRINK_LIMITS.time;

function seedToReplay(): number | undefined {
  const text = process.env.KUBEPROOF_SEED?.trim();
  if (!text) return undefined;
  const seed = satisfying(() => /^-?\d{1,15}$/.test(text), 'the whole number that the failure printed');
  checkSettings('the environment', text, seed, 'KUBEPROOF_SEED');
  return Number(text);
}

function explain<T>(found: Counterexample<T>, seed: number, show: (value: T) => string): Error {
  const error = found.error instanceof Error ? found.error : new Error(String(found.error));
  const [smallest, original] = [found.smallest, found.original].map((value) => show(value).replaceAll('\n', '\n    '));
  const lines = [
    found.tried === 0
      ? `the case: ${smallest}`
      : `smallest failing case (${found.tried} tried${found.cutShort ? ', then the search was cut short' : ''}): ${smallest}`,
    ...(smallest === original ? [] : [`shrunk from: ${original}`]),
    `seed ${seed}; replay it with KUBEPROOF_SEED=${seed}`,
  ];
  const message = `${error.message.trimEnd()}\n\n  ${lines.join('\n  ')}`;
  error.stack = error.stack?.replace(error.message, () => message);
  return Object.defineProperty(error, 'message', { value: message, writable: true, configurable: true });
}

async function playSeed<T>(t: TestContext, seed: number, options: GeneratedOptions<T>, play: Play<T>): Promise<void> {
  const fc = await import('fast-check');
  const show = (value: T): string => options.describe?.(value) ?? fc.stringify(value);
  let isFirst = true;
  let lastFailed: Sandbox | undefined;

  async function shrinkStep(value: T): Promise<void> {
    const sandbox = await t.sandbox();
    try {
      await sandbox.run((inner) => inner.step(`shrinking: ${show(value)}`, () => play(inner, value)));
    } catch (error) {
      // The newest failure stays, for the evidence and for --keep.
      await lastFailed?.close();
      lastFailed = sandbox;
      throw error;
    }
    await sandbox.close();
  }

  const found = await findCounterexample(fc, options.arbitrary(fc), seed, SHRINK_LIMITS, async (value) => {
    if (!isFirst) return shrinkStep(value);
    isFirst = false;
    await t.step(`seed ${seed}: ${show(value)}`, () => play(t, value));
  });
  if (found) throw explain(found, seed, show);
}

/** Adds one scenario per seed. Each plays the generated case in a namespace of its own, and shrinks it on failure. */
export function generatedScenarios<T>(
  scenario: DefineScenario,
  title: string,
  options: GeneratedOptions<T>,
  play: Play<T>,
): void {
  const { seeds, needs, slowRuns = 20 } = options;
  const replay = seedToReplay();
  for (const seed of replay === undefined ? seeds : [replay]) {
    scenario(`${title}, seed ${seed}`, { needs, timeout: TIMEOUT }, (t) => playSeed(t, seed, options, play));
  }
  // Titles are the same in every run and shard, so the seed is printed instead.
  for (let run = 1; replay === undefined && run <= slowRuns; run++) {
    scenario(`${title}, random seed ${run} of ${slowRuns}`, { needs, timeout: TIMEOUT, slow: true }, (t) => {
      const seed = randomInt(2 ** 31);
      process.stderr.write(`kubeproof: ${title}: random seed ${run} is ${seed}\n`);
      return playSeed(t, seed, options, play);
    });
  }
}
