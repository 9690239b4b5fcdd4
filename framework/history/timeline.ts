// How the past is judged. A check first catches up with the cluster, and then walks the recording state by state. It has
// three outcomes: it passes, it names the state that broke it (`HistoryError`), or states are missing that could have
// changed the answer (`InconclusiveError`). A violation that was seen is reported even when there is a gap too.
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  beginCheck,
  captureCallSite,
  type Deadline,
  type Resource,
  startDeadline,
  step,
  type WaitOptions,
} from '../scope/index.js';
import { checkArguments, indent, is, messageOf, optionsOf, terminalText, waitOptions } from '../text/index.js';
import {
  type Check,
  checkOptions,
  type CheckOptions,
  describeCheck,
  evaluate,
  eventuallyOptions,
  type EventuallyOptions,
  type Outcome,
} from './check.js';
import { Cursor, HistoryError, InconclusiveError, type Recording, type Sets, statesAround } from './recording.js';

/** One state of a history or a view. */
export interface Moment<V> {
  /** When it was seen, in milliseconds since the epoch. */
  time: number;
  /** The matching objects, or a view's value. */
  value: V;
}

export interface State<V> extends Moment<V> {
  index: number;
}
// Judging a long history must not hold up the watches, or their events would be stamped late.
const LONGEST_TURN = 10;

const NOTHING_MATCHED: Outcome = {
  passed: false,
  detail: 'nothing has matched yet (that passes only with allowEmpty)',
  broken: false,
};

export const waitParameters = { options: optionsOf(waitOptions) };
export const checkParameters = { check: is.callback, options: optionsOf(checkOptions) };
export const eventuallyParameters = { check: is.callback, options: optionsOf(eventuallyOptions) };

/** What histories and views share: a recording, read as a sequence of values. */
export abstract class Timeline<V> implements Resource {
  /** @internal */
  constructor(
    /** @internal */
    protected readonly recording: Recording,
    private readonly derive: (sets: Sets) => V,
  ) {}

  /** Every state up to the call. Rejects as inconclusive if some are missing. */
  async states(options: WaitOptions = {}): Promise<Iterable<Moment<V>>> {
    checkArguments('states', arguments, waitParameters);
    return this.judge('states', options, async ({ signal }) => {
      const end = await this.recording.catchUp(signal);
      this.rejectGaps(0, end);
      const { entries, start } = this.recording;
      // With no key of its own, an assertion would take it for empty.
      return { length: end - start, [Symbol.iterator]: () => this.between(new Cursor(entries), start, end) };
    });
  }

  /** Resolves with the first state, past or future, that passes `check`. States before anything matched do not count. */
  async eventually(check: Check<V>, options: EventuallyOptions = {}): Promise<V> {
    checkArguments('eventually', arguments, eventuallyParameters);
    const seek = (deadline: Deadline) => this.seek(check, options, this.recording.start, deadline);
    return (await this.judgeForGood('eventually', options, seek, this.stillPasses(check, options))).value;
  }

  /** Stops recording. Checks reject from then on. */
  close(): Promise<void> {
    return this.recording.resource.close();
  }

  /** The same as `close()`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Such as `the history of pods app=web in shop`. */
  toString(): string {
    return `the history of ${this.recording.title}`;
  }

  /** @internal Runs a check as a step, under a deadline, with errors that point at the user's line. */
  protected judge<R>(name: string, options: WaitOptions, work: (deadline: Deadline) => Promise<R>): Promise<R> {
    return underDeadline(this.recording, name, options, work);
  }

  /**
   * @internal The same for a check that a search for races makes again at the end of a trial. That is `again`, or for a
   * check of the whole past, itself.
   */
  protected async judgeForGood<R>(
    name: string,
    options: WaitOptions,
    work: (deadline: Deadline) => Promise<R>,
    again?: (deadline: Deadline) => Promise<unknown>,
  ): Promise<R> {
    const leaveCheck = beginCheck(again ? 'earlier' : 'none');
    const result = await this.judge(name, options, work);
    const recheck = () => this.judge(`still true, ${name}`, again ? {} : { timeout: options.timeout }, again ?? work);
    leaveCheck(async () => this.recording.isClosed || recheck());
    return result;
  }

  /** @internal The work of requiring `check` of the present state. */
  protected stillPasses(check: Check<V>, { description }: CheckOptions): (deadline: Deadline) => Promise<void> {
    return async ({ signal }) => {
      const end = await this.recording.catchUp(signal);
      for (const { value, index } of this.between(new Cursor(this.recording.entries), end - 1, end)) {
        const { passed, detail } = evaluate(check, value, description);
        const headline = 'passed the check, but that did not last';
        if (!passed) throw this.violation(headline, describeCheck(check, description), detail, index);
      }
    };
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

  /** @internal Judges a state for a check that looks for one, and so must not be content with a misspelt selector. */
  protected outcomeAt({ index, value }: State<V>, check: Check<V>, options: EventuallyOptions): Outcome {
    const isVacuous = index < this.recording.firstMatch && !options.allowEmpty;
    return isVacuous ? NOTHING_MATCHED : evaluate(check, value, options.description);
  }

  /** @internal The first state from `from` on that passes, waiting for it if need be. */
  protected async seek(
    check: Check<V>,
    options: EventuallyOptions,
    from: number,
    deadline: Deadline,
  ): Promise<State<V>> {
    const { recording } = this;
    const cursor = new Cursor(recording.entries);
    let detail = '';
    const passes = (state: State<V>): boolean => {
      const outcome = this.outcomeAt(state, check, options);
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
      const causes = causesOfDelay(recording, deadline);
      const headline = `never passed the check in ${deadline.description}`;
      throw this.violation(
        headline,
        describeCheck(check, options.description),
        [detail, ...causes].join('\n'),
        recording.entries.length - 1,
        'last',
      );
    }
  }

  /** @internal */
  protected violation(
    headline: string,
    check: string,
    detail: string,
    index: number,
    label = 'VIOLATION',
  ): HistoryError {
    const body = [`check  ${check}`, detail, '', statesAround(this.recording, index, label)].join('\n');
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

function causesOfDelay({ trouble }: Recording, deadline: Deadline): string[] {
  return [trouble, deadline.overload()].filter(Boolean).map(messageOf);
}

async function underDeadline<R>(
  recording: Recording,
  name: string,
  options: WaitOptions,
  work: (deadline: Deadline) => Promise<R>,
): Promise<R> {
  const atCallSite = captureCallSite();
  const deadline = startDeadline(options);
  const run = async (): Promise<R> => {
    try {
      return await work(deadline);
    } catch (error) {
      if (error instanceof HistoryError) throw atCallSite(error);
      if (!deadline.expired) throw error;
      const causes = causesOfDelay(recording, deadline);
      const why = causes.length > 0 ? `: ${causes.join('\n')}` : '';
      const problem = `"${name}" could not be decided in ${deadline.description}${why}`;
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
