// How the past is judged. A check first catches up with the cluster, and then walks the recording state by state. It has
// three outcomes: it passes, it names the state that broke it (`HistoryError`), or states are missing that could have
// changed the answer (`InconclusiveError`). A violation that was seen is reported even when there is a gap too.
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  captureCallSite,
  type Deadline,
  describeLimit,
  type Resource,
  startDeadline,
  step,
  type WaitOptions,
} from '../scope/index.js';
import { indent, messageOf, terminalText } from '../text/index.js';
import { type Check, describeCheck, evaluate } from './check.js';
import { Cursor, HistoryError, InconclusiveError, type Recording, type Sets, statesAround } from './recording.js';

export interface Moment<V> {
  /** When it was seen, in milliseconds since the epoch. */
  time: number;
  value: V;
}

export interface State<V> extends Moment<V> {
  index: number;
}

export const DEFAULT_TIMEOUT = 60_000;
// Judging a long history must not hold up the watches, or their events would be stamped late.
const LONGEST_TURN = 10;

/** What histories and views share: a recording, read as a sequence of values. */
export abstract class Timeline<V> implements Resource {
  /** @internal */
  constructor(
    /** @internal */
    protected readonly recording: Recording,
    private readonly derive: (sets: Sets) => V,
  ) {}

  /** Every state up to the call. Rejects as inconclusive if some are missing. */
  states(options: WaitOptions = {}): Promise<Iterable<Moment<V>>> {
    return this.judge('states', options, async ({ signal }) => {
      const end = await this.recording.catchUp(signal);
      this.rejectGaps(0, end);
      return { [Symbol.iterator]: () => this.between(new Cursor(this.recording.entries), this.recording.start, end) };
    });
  }

  /** Passes on the first state, past or future, that passes `check`, and resolves with it. */
  eventually(check: Check<V>, options: WaitOptions = {}): Promise<V> {
    return this.judge(
      'eventually',
      options,
      async (deadline) => (await this.seek(check, this.recording.start, deadline)).value,
    );
  }

  close(): Promise<void> {
    return this.recording.resource.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  toString(): string {
    return `the history of ${this.recording.title}`;
  }

  /** @internal Runs a check as a step, under a deadline, with errors that point at the user's line. */
  protected judge<R>(name: string, options: WaitOptions, work: (deadline: Deadline) => Promise<R>): Promise<R> {
    return underDeadline(this.recording, name, options, work);
  }

  /** @internal */
  protected *between(cursor: Cursor, from: number, to: number): Generator<State<V>> {
    for (let index = from; index < to; index++) {
      const { time } = cursor.moveTo(index);
      yield { index, time, value: this.derive(cursor.sets()) };
    }
  }

  /** @internal Calls `visit` with each state until it returns true, and resolves with that state. */
  protected async scan(states: Iterable<State<V>>, visit: (state: State<V>) => boolean): Promise<State<V> | undefined> {
    let turnStarted = performance.now();
    for (const state of states) {
      if (visit(state)) return state;
      if (performance.now() - turnStarted < LONGEST_TURN) continue;
      await nextTurn();
      turnStarted = performance.now();
    }
    return undefined;
  }

  /** @internal The first state from `from` on that passes, waiting for it if need be. */
  protected async seek(check: Check<V>, from: number, deadline: Deadline): Promise<State<V>> {
    const { recording } = this;
    const cursor = new Cursor(recording.entries);
    let detail = '';
    const passes = ({ value }: State<V>): boolean => {
      const outcome = evaluate(check, value);
      detail = outcome.detail;
      return outcome.passed;
    };
    try {
      for (let next = from; ; next = cursor.index + 1) {
        await recording.growthPast(next, deadline.signal);
        const found = await this.scan(this.between(cursor, next, recording.entries.length), passes);
        if (found) return found;
        deadline.signal.throwIfAborted();
      }
    } catch (error) {
      if (!deadline.expired) throw error;
      this.rejectGaps(from, recording.entries.length);
      const trouble = recording.trouble ? `\n${messageOf(recording.trouble)}` : '';
      const headline = `never passed the check in ${describeLimit(deadline)}`;
      throw this.violation(headline, check, detail + trouble, recording.entries.length - 1, 'last');
    }
  }

  /** @internal */
  protected violation(
    headline: string,
    check: Check<V>,
    detail: string,
    index: number,
    label = 'VIOLATION',
  ): HistoryError {
    const body = [`check  ${describeCheck(check)}`, detail, '', statesAround(this.recording, index, label)].join('\n');
    return new HistoryError(terminalText(`${this.recording.title} ${headline}\n\n${indent(body)}\n`));
  }

  /** @internal */
  protected rejectGaps(from: number, to: number): void {
    const { entries, title } = this.recording;
    const index = entries.findIndex(({ gap }, at) => gap !== undefined && at > from && at < to);
    if (index < 0) return;
    const states = indent(statesAround(this.recording, index, 'next seen'));
    throw new InconclusiveError(
      terminalText(`the history of ${title} is inconclusive: it has a gap (${entries[index]?.gap})\n\n${states}\n`),
    );
  }
}

export async function underDeadline<R>(
  recording: Recording,
  name: string,
  options: WaitOptions,
  work: (deadline: Deadline) => Promise<R>,
): Promise<R> {
  const atCallSite = captureCallSite();
  const deadline = startDeadline(options, DEFAULT_TIMEOUT);
  const run = async (): Promise<R> => {
    try {
      return await work(deadline);
    } catch (error) {
      if (error instanceof HistoryError) throw atCallSite(error);
      if (!deadline.expired) throw error;
      const why = recording.trouble ? `: ${messageOf(recording.trouble)}` : '';
      const problem = `"${name}" could not be decided in ${describeLimit(deadline)}${why}`;
      throw atCallSite(new InconclusiveError(`the history of ${recording.title} is inconclusive: ${problem}`));
    } finally {
      deadline.cancel();
    }
  };
  return step(`${name}: ${recording.title}`, run, 'wait');
}

/** Resolves when every fetch has its first state. */
export async function beginRecording(recording: Recording, options: WaitOptions): Promise<void> {
  try {
    await underDeadline(recording, 'record', options, ({ signal }) => recording.begin(signal));
  } catch (error) {
    await recording.resource.close();
    throw error;
  }
}
