// Time limits do not count the time that a program spends at a breakpoint. For another program, whoever knows of its
// pause stops this clock. This process cannot act while it is paused itself, so while its inspector is open it takes each
// long gap between two turns of its event loop for a pause. A limit's timer asks on firing how much it is owed.
import { runInThisContext } from 'node:vm';

/** A longer timer fires at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

const TICK = 100;
const SHORTEST_PAUSE = 500;

const stoppers = new Set<object>();
const listeners = new Set<() => void>();
let paused = 0;
let last = performance.now();
let ticker: NodeJS.Timeout | undefined;

/** Where a debugger can attach to this process, if it can. */
export function inspectorUrl(): string | undefined {
  // Jest's copy of `process` may lack these.
  const real = runInThisContext('process') as NodeJS.Process;
  return real.features.inspector ? real.getBuiltinModule('node:inspector').url() : undefined;
}

/** The milliseconds for which the clock has stood so far. */
export function pausedTime(): number {
  if (!ticker && stoppers.size === 0) return paused;
  const gap = performance.now() - last;
  last += gap;
  if (stoppers.size > 0 || gap >= SHORTEST_PAUSE) paused += gap;
  return paused;
}

export const isClockStopped = (): boolean => stoppers.size > 0;

/** Calls `listener` whenever the clock is stopped or let go, until the returned function is called. */
export function onClockChange(listener: () => void): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** A switch of the caller's own. The clock stands while any is set to true. */
export function clockStopper(): (isStopped: boolean) => void {
  const stopper = {};
  return (isStopped) => {
    if (isStopped === stoppers.has(stopper)) return;
    pausedTime();
    last = performance.now();
    if (isStopped) stoppers.add(stopper);
    else stoppers.delete(stopper);
    for (const listener of listeners) listener();
  };
}

/** As `setTimeout`, on this clock. The returned function cancels it. */
export function setLimit(expire: () => void, ms: number): () => void {
  if (!ticker && inspectorUrl()) [last, ticker] = [performance.now(), setInterval(pausedTime, TICK).unref()];
  let seen = pausedTime();
  const check = (): void => {
    const owed = -seen + (seen = pausedTime());
    if (owed > 0) timer = setTimeout(check, Math.max(owed, TICK));
    else expire();
  };
  let timer = setTimeout(check, Math.min(ms, LONGEST_TIMER));
  return () => clearTimeout(timer);
}
