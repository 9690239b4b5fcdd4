// The cluster's lock keeps processes apart. Within a process, the tests that run side by side queue here, in order.
// They slow down in two steps: while the cores are short, few run at once, and once the control plane or this process
// falls behind, a test starts only if no other is running.
import { variable } from '../os/index.js';
import { abortable, type Scope, strainsDuring } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { timing } from './health.js';

export interface TurnOptions {
  disruptive?: boolean;
  /** It starts only while fewer than this many are running. */
  limit?: number;
  /** Once it aborts, the runner has moved on, and the next test must wait for this one's clean-up. */
  signal?: AbortSignal;
}

const RECHECK = 500;
// Tests mostly wait, so fewer than this would lengthen the run without freeing the cores.
const MOST_ON_BUSY_CORES = 4;

let recheck: NodeJS.Timeout | undefined;
const running = new Set<TurnOptions>();
const waiting = new Map<TurnOptions, () => void>();

/** The most tests that may run at once, whatever a suite asks for. */
export function concurrencyCap(): number {
  const text = variable('CONCURRENCY')?.trim();
  if (!text || /^[1-9]\d*$/.test(text)) return Number(text || Infinity);
  throw new SetupError(`KUBEPROOF_CONCURRENCY is "${text}"`, 'give a whole number of at least 1');
}

function mostUnderStrain(): number {
  const strains = strainsDuring(Date.now() - timing.calm, Date.now());
  if (strains.length === 0) return Infinity;
  return strains.every(({ measure }) => measure === 'CPU') ? MOST_ON_BUSY_CORES : 1;
}

function admit(): void {
  clearTimeout(recheck);
  for (const [turn, start] of waiting) {
    const needsQuiet = [turn, ...running].some(({ disruptive, signal }) => disruptive || signal?.aborted);
    if (running.size >= (needsQuiet ? 1 : (turn.limit ?? Infinity))) return;
    if (running.size >= mostUnderStrain()) {
      recheck = setTimeout(admit, RECHECK).unref();
      return;
    }
    waiting.delete(turn);
    running.add(turn);
    start();
  }
}

/** Resolves when the test may start. Its turn ends with `scope`. */
export function takeTurn(scope: Scope, { limit = Infinity, ...options }: TurnOptions): Promise<void> {
  const turn = { ...options, limit: Math.min(limit, concurrencyCap()) };
  scope.defer("the test's turn", () => {
    waiting.delete(turn);
    running.delete(turn);
    admit();
  });
  const started = new Promise<void>((start) => waiting.set(turn, start));
  admit();
  return abortable(started, scope.signal);
}
