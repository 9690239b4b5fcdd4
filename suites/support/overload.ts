// A starved machine makes healthy controllers late. So what rests only on lateness accuses them only if it stood through
// a whole lag in which nothing was overloaded. Otherwise it is inconclusive, which fails the test and blames nobody.
import { InconclusiveError, overloadDuring, retry } from 'kubeproof';
import type { Finding } from './findings.js';

/** How much longer a finding that still stands is watched, in the hope of a stretch without overload. */
export const WAIT_FOR_CALM = 30_000;

const STEP = 250;
const LONGEST_LOOK = 60_000;

/** The overload between two times, unless some `lag` in between was free of it. */
export function overloadThroughout(from: number, to: number, lag: number, during = overloadDuring): string | undefined {
  const overload = during(from, to);
  for (let start = from; overload && start + lag <= to; start += STEP) {
    if (!during(start, start + lag)) return undefined;
  }
  return overload;
}

/** Runs a check that only lateness can fail. If it fails after an overload that came `since`, it is inconclusive. */
export async function unlessOverloaded<T>(check: () => T | Promise<T>, since = Date.now()): Promise<T> {
  try {
    return await check();
  } catch (cause) {
    const overload = overloadDuring(since, Date.now());
    const isVerdict = cause instanceof Error && ['AssertionError', 'HistoryError', 'WaitError'].includes(cause.name);
    if (!overload || !isVerdict) throw cause;
    throw new InconclusiveError(`inconclusive, since ${overload}\n\n  ${cause.message}`, { cause });
  }
}

interface PollOptions {
  title: string;
  lag: number;
  /** Which findings may still come right. By default all may. */
  mayLag?: (finding: Finding) => boolean;
  waitForCalm?: number;
}

/**
 * For what cannot be watched, such as routes and counters: looks until nothing lags, or until that is certain. Only a
 * look that began after `lag` can accuse, since on a busy machine one look may take longer than that.
 */
export function pollFindings(look: () => Promise<Finding[]>, options: PollOptions): Promise<Finding[]> {
  const { title, lag, mayLag = () => true, waitForCalm = WAIT_FOR_CALM } = options;
  const started = Date.now();
  const decide = async (): Promise<Finding[]> => {
    const began = Date.now();
    const findings = await look();
    const lagging = findings.find(mayLag);
    if (!lagging) return findings;
    const overload = overloadThroughout(started, began, lag) ?? overloadDuring(began, Date.now());
    if (began < started + lag + (overload ? waitForCalm : 0)) throw new Error(lagging.message);
    return findings.map((finding) => (overload && mayLag(finding) ? { ...finding, overload } : finding));
  };
  return retry.untilSuccess(decide, { title, timeout: lag + waitForCalm + LONGEST_LOOK, delay: 200 });
}
