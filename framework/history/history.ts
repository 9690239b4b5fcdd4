import type { KubernetesObject } from '@kubernetes/client-node';
import { type Deadline, DEFAULT_TIMEOUT, LONGEST_TIMER, type WaitOptions } from '../scope/index.js';
import { checkArguments, formatDuration, is } from '../text/index.js';
import { aFetch, type Change, type Fetch } from '../watch/index.js';
import { type Check, type CheckOptions, describeCheck, evaluate, type EventuallyOptions } from './check.js';
import { Cursor, Recording, recordOptions, type RecordOptions } from './recording.js';
import { beginRecording, checkParameters, eventuallyParameters, Timeline, waitParameters } from './timeline.js';

/** Every state of a matching set since `record`. A check first catches up with all that was committed before it. */
export class History<T extends KubernetesObject> extends Timeline<T[]> {
  /** Every state so far passes `check`. */
  async always(check: Check<T[]>, options: CheckOptions = {}): Promise<void> {
    checkArguments('history.always', arguments, checkParameters);
    return this.judgeForGood('always', options, async ({ signal }) => {
      await this.requireOfAll(check, options, true, this.recording.start, await this.recording.catchUp(signal));
    });
  }

  /** No state so far passes `check`. */
  async never(check: Check<T[]>, options: CheckOptions = {}): Promise<void> {
    checkArguments('history.never', arguments, checkParameters);
    return this.judgeForGood('never', options, async ({ signal }) => {
      await this.requireOfAll(check, options, false, this.recording.start, await this.recording.catchUp(signal));
    });
  }

  /** The present state, and every state of the next `duration` milliseconds, passes `check`. Fails at the first that does not. */
  async holdsFor(duration: number, check: Check<T[]>, options: CheckOptions = {}): Promise<void> {
    checkArguments('history.holdsFor', arguments, { duration: is.duration, ...checkParameters });
    const timeout = duration + (options.timeout ?? DEFAULT_TIMEOUT);
    const hold = async ({ signal }: Deadline): Promise<void> => {
      const { recording } = this;
      const cursor = new Cursor(recording.entries);
      let judged = (await recording.catchUp(signal)) - 1;
      const judgeUpTo = async (end: number): Promise<void> => {
        await this.requireOfAll(check, options, true, judged, end, cursor);
        judged = end - 1;
      };
      const over = new AbortController();
      const period = AbortSignal.any([signal, over.signal]);
      const timer = setTimeout(() => over.abort(), Math.min(duration, LONGEST_TIMER));
      try {
        for (;;) {
          await judgeUpTo(recording.entries.length);
          await recording.growthPast(judged + 1, period);
        }
      } catch (error) {
        if (error !== over.signal.reason) throw error;
      } finally {
        clearTimeout(timer);
      }
      await judgeUpTo(await recording.catchUp(signal));
    };
    const name = `holds for ${formatDuration(duration)}`;
    return this.judgeForGood(name, { ...options, timeout }, hold, this.stillPasses(check, options));
  }

  /** `first` passed at an earlier state than `second` ever did. Waits for `second` if it has not passed yet. */
  async inOrder(first: Check<T[]>, second: Check<T[]>, options: EventuallyOptions = {}): Promise<void> {
    checkArguments('history.inOrder', arguments, {
      first: is.callback,
      second: is.callback,
      options: eventuallyParameters.options,
    });
    return this.judge('in order', options, async (deadline) => {
      const { entries, start } = this.recording;
      const { index } = await this.seek(second, options, start, deadline);
      const earlier = await this.scan(
        this.between(new Cursor(entries), start, index),
        (state) => this.outcomeAt(state, first, options).passed,
      );
      this.rejectGaps(start, (earlier?.index ?? index) + 1);
      if (earlier) return;
      const skipped =
        this.recording.firstMatch > start && !options.allowEmpty
          ? ' (states before anything matched count only with allowEmpty)'
          : '';
      throw this.violation(
        'changed in the wrong order',
        describeCheck(first, options.description),
        `the first check had not passed before the second did${skipped}`,
        index,
      );
    });
  }

  /** Every change up to the call, starting with the first objects as `added`. Rejects if some are missing. */
  async changes(options: WaitOptions = {}): Promise<Change<T>[]> {
    checkArguments('history.changes', arguments, waitParameters);
    return this.judge('changes', options, async ({ signal }) => {
      const end = await this.recording.catchUp(signal);
      this.rejectGaps(0, end);
      return this.recording.entries.slice(0, end).flatMap(({ changes }) => changes as Change<T>[]);
    });
  }

  private async requireOfAll(
    check: Check<T[]>,
    { description }: CheckOptions,
    wanted: boolean,
    from: number,
    to: number,
    cursor = new Cursor(this.recording.entries),
  ): Promise<void> {
    let detail = '';
    const offender = await this.scan(this.between(cursor, from, to), ({ value }) => {
      const outcome = evaluate(check, value, description);
      detail = outcome.passed ? 'the check passed' : outcome.detail;
      return outcome.broken || outcome.passed !== wanted;
    });
    const headline = wanted ? 'did not always pass the check' : 'must never pass the check';
    if (offender) throw this.violation(headline, describeCheck(check, description), detail, offender.index);
    this.rejectGaps(from, to);
  }
}

/** Starts a history. It ends with the test, or at `close()`. */
export async function record<T extends KubernetesObject>(
  fetch: Fetch<T>,
  options: RecordOptions & WaitOptions = {},
): Promise<History<T>> {
  checkArguments('record', arguments, { fetch: aFetch(), options: recordOptions });
  const recording = new Recording(fetch.toString(), { objects: fetch }, options);
  await beginRecording(recording, options);
  return new History<T>(recording, ({ objects }) => objects as T[]);
}
