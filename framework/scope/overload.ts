// A starved machine makes healthy controllers late, and a test that does not know it blames them. While tests run,
// samplers note each stretch in which this process, the machine or the control plane was badly behind. Whoever is about
// to report a timeout or a lag asks `overloadDuring` about its own stretch of time.
import { existsSync, readFileSync } from 'node:fs';
import { cpus, loadavg } from 'node:os';
import { checkArguments, formatDuration, plural, satisfying } from '../text/index.js';
import { type Resource, resourceOf } from './resource.js';

/** A stretch of time, in milliseconds since the epoch, in which one measure was past its threshold. */
export interface Strain {
  from: number;
  to: number;
  /** What was measured. Of each measure's strains, only the most severe is reported. */
  measure: string;
  severity: number;
  description: string;
}

const TICK = 250;
const LONGEST_STALL = 1_000;
/** A burst of starting pods fills the run queue too, so it is averaged over five seconds. */
const TICKS_AVERAGED = 20;
/** The bundled suites alone keep four or five threads waiting for each of two cores, and nothing is late. */
const MOST_RUNNABLE_PER_CORE = 6;
const MOST_KEPT = 10_000;

const strains: Strain[] = [];

export function noteStrain(strain: Strain): void {
  if (strains.push(strain) > MOST_KEPT) strains.shift();
}

export function strainsDuring(from: number, to: number): Strain[] {
  return strains.filter((strain) => strain.to >= from && strain.from <= to);
}

const aTime = satisfying(Number.isFinite, 'a time in milliseconds since the epoch, such as Date.now()');

/** A sentence with the measurements, if the machine or the control plane was overloaded between these two times. */
export function overloadDuring(from: number, to: number): string | undefined {
  checkArguments('overloadDuring', arguments, { from: aTime, to: aTime });
  const during = strainsDuring(from, to);
  if (during.length === 0) return undefined;
  const worst = new Map(during.sort((a, b) => a.severity - b.severity).map((one) => [one.measure, one.description]));
  return `the machine or the control plane was overloaded meanwhile: ${[...worst.values()].join('; ')}`;
}

/** Linux says how many threads want a core at this moment. Elsewhere there is only the last minute's average. */
function runnableThreads(): number {
  if (!existsSync('/proc/loadavg')) return loadavg()[0] ?? 0;
  // This thread is one of them.
  return parseInt(readFileSync('/proc/loadavg', 'utf8').split(' ')[3] ?? '1') - 1;
}

/** Measures this process's event loop and the machine's run queue until it is closed. */
export function watchMachine(runnable = runnableThreads): Resource {
  const queue: { time: number; length: number }[] = [];
  // The run queue is the whole machine's, also where a container may use only some of its cores.
  let cores: number | undefined;
  let last = Date.now();
  const timer = setInterval(() => {
    const [from, to] = [last, (last = Date.now())];
    const stall = to - from - TICK;
    if (stall >= LONGEST_STALL) {
      const description = `the test's process stalled for ${formatDuration(stall)}`;
      noteStrain({ from, to, measure: 'event loop', severity: stall, description });
    }
    if (queue.push({ time: to, length: runnable() }) > TICKS_AVERAGED) queue.shift();
    const load = queue.reduce((sum, { length }) => sum + length, 0) / TICKS_AVERAGED;
    cores ??= cpus().length || 1;
    if (load >= MOST_RUNNABLE_PER_CORE * cores) {
      const description = `CPU load ${Math.round(load)} on ${plural(cores, 'core')}`;
      noteStrain({ from: queue[0]?.time ?? from, to: to + TICK, measure: 'CPU', severity: load, description });
    }
  }, TICK).unref();
  return resourceOf(() => clearInterval(timer));
}

/** An operation, an undo or a fault ran out of time. The message says so if the machine was overloaded meanwhile. */
export class TimeLimitError extends Error {
  override readonly name: string = 'TimeLimitError';

  constructor(headline: string, elapsed: number, seen?: string, options?: ErrorOptions) {
    const details = [seen, overloadDuring(Date.now() - elapsed, Date.now())].filter(Boolean);
    super(details.length > 0 ? `${headline}\n\n${details.join('\n\n')}\n` : headline, options);
  }
}
