// Kubernetes does not order the events of different kinds, so a view may be wrong for a moment while the cluster is right.
// A finding therefore counts only once it has stood for `lag`. A starved machine makes healthy controllers late too, so
// that stretch must also be free of overload. A finding that outlasted the lag only under overload is doubtful: while it
// stands we wait for a calm stretch, and if none comes the check is inconclusive.
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { isPromise } from 'node:util/types';
import * as v from 'valibot';
import { abortable, type Deadline, DEFAULT_TIMEOUT, overloadDuring, type WaitOptions } from '../scope/index.js';
import {
  ArgumentError,
  checkArguments,
  fields,
  firstOf,
  formatDuration,
  indent,
  is,
  mapOf,
  optionalKeys,
} from '../text/index.js';
import { aFetch, type Fetch } from '../watch/index.js';
import {
  type Check,
  checkOptions,
  type CheckOptions,
  describeCheck,
  evaluate,
  type EventuallyOptions,
} from './check.js';
import { Cursor, InconclusiveError, Recording, recordOptions, type RecordOptions } from './recording.js';
import { beginRecording, eventuallyParameters, type State, Timeline, waitParameters } from './timeline.js';

/** The options of a check that allows for the delay between kinds. */
export interface LagOptions extends CheckOptions {
  /** How long a mismatch may last. Watches of different kinds are not ordered, so a short one proves nothing. */
  lag: number;
}

/** The objects that each of the joined fetches matches, under its name. */
export type Joined<F extends Record<string, Fetch>> = {
  [Name in keyof F]: F[Name] extends Fetch<infer T> ? T[] : never;
};

interface Sighting<F> {
  finding: F;
  /** When, and at which entry, it appeared. */
  since: number;
  index: number;
  /** No stretch of `lag` that starts earlier was free of overload. */
  calmFrom: number;
}

// How often an open finding is looked at again.
const GLANCE = 100;

/** Follows findings from state to state, by key, and sorts out those that outlast the lag. */
class FindingTracker<F> {
  readonly lasting = new Map<string, Sighting<F>>();
  readonly doubtful = new Map<string, Sighting<F>>();
  /** What was measured while the doubtful ones stood. */
  overload: string | undefined;
  private open = new Map<string, Sighting<F>>();

  constructor(
    private readonly lag: number,
    private readonly key: (finding: F) => string,
  ) {}

  see(findings: readonly F[], time: number, index: number): void {
    this.age(time);
    const sight = (finding: F): [string, Sighting<F>] => {
      const id = this.key(finding);
      // Findings that all had the key `undefined` would hide each other.
      if (id === undefined) throw new ArgumentError(`view.lasting(): key returned undefined for ${inspect(finding)}`);
      return [id, { since: time, calmFrom: time, index, ...this.open.get(id), finding }];
    };
    this.open = new Map(findings.map(sight));
  }

  /** The open findings are known to have stood until `now`. */
  age(now: number): void {
    for (const [id, one] of this.open) {
      if (now - one.since < this.lag || this.lasting.has(id)) continue;
      while (one.calmFrom + this.lag <= now && this.isOverloaded(one.calmFrom)) one.calmFrom += GLANCE;
      if (one.calmFrom + this.lag <= now) {
        this.lasting.set(id, one);
        this.doubtful.delete(id);
      } else {
        this.doubtful.set(id, one);
        this.overload = overloadDuring(one.since, now);
      }
    }
  }

  /** Those that appeared up to entry `index`, still stand, and have not been found to last. */
  undecided(index: number): [string, Sighting<F>][] {
    return [...this.open].filter(([id, one]) => one.index <= index && !this.lasting.has(id));
  }

  /** Whether knowing that it still stands at `now` would tell something new. */
  isDue([id, { since }]: [string, Sighting<F>], now: number): boolean {
    return now - since >= this.lag && !(this.doubtful.has(id) && this.isOverloaded(now - this.lag));
  }

  /** With no lag allowed, a finding does not rest on timing. */
  private isOverloaded(from: number): boolean {
    return this.lag > 0 && overloadDuring(from, from + this.lag) !== undefined;
  }
}
const lagOptions = (more = {}) => fields({ lag: is.duration, ...more, ...optionalKeys(checkOptions) });

const findingsOf = <F>(sightings: Map<string, Sighting<F>>): F[] =>
  Array.from(sightings.values(), ({ finding }) => finding);

/** A value derived from several kinds, with its past. */
export class View<V> extends Timeline<V> {
  /** The value once everything committed before the call has arrived. */
  async current(options: WaitOptions = {}): Promise<V> {
    checkArguments('view.current', arguments, waitParameters);
    return this.judge(
      'current',
      options,
      this.fromNow(() => true, { allowEmpty: true }),
    );
  }

  /** Like `eventually`, but only the present and the future count. */
  async until(check: Check<V>, options: EventuallyOptions = {}): Promise<V> {
    checkArguments('view.until', arguments, eventuallyParameters);
    return this.judgeForGood('until', options, this.fromNow(check, options), this.stillPasses(check, options));
  }

  /** `check` has never failed for longer than `lag`. It is inconclusive if it did so only under overload. */
  async always(check: Check<V>, options: LagOptions): Promise<void> {
    checkArguments('view.always', arguments, { check: is.callback, options: lagOptions() });
    const find = (value: V): string[] => {
      const { passed, detail } = evaluate(check, value, options.description);
      return passed ? [] : [detail];
    };
    const description = describeCheck(check, options.description);
    await this.outlasting('always', find, { ...options, description, key: () => '' }, ([worst]) => {
      const headline = `failed the check for more than ${formatDuration(options.lag)}`;
      if (worst) throw this.violation(headline, description, worst.finding, worst.index);
    });
  }

  /**
   * The findings that have stood for longer than `lag` at any time so far. Those still young are waited out. If some
   * did so only under overload, it rejects with an `InconclusiveError` that carries them.
   */
  async lasting<F>(
    find: (value: V) => readonly F[],
    options: LagOptions & { key: (finding: F) => string },
  ): Promise<F[]> {
    checkArguments('view.lasting', arguments, { find: is.callback, options: lagOptions({ key: is.callback }) });
    const findList = (value: V): readonly F[] => {
      const found: unknown = find(value);
      if (Array.isArray(found)) return found as F[];
      throw new ArgumentError(
        `view.lasting(): find must return a list of findings, not ${inspect(found, { depth: 0 })}`,
      );
    };
    return this.outlasting('lasting', findList, options);
  }

  private fromNow(check: Check<V>, options: EventuallyOptions): (deadline: Deadline) => Promise<V> {
    return async (deadline) => {
      const latest = (await this.recording.catchUp(deadline.signal)) - 1;
      return (await this.seek(check, options, latest, deadline)).value;
    };
  }

  /** `accuse` may throw for the lasting findings, which are certain whatever else is in doubt. */
  private outlasting<F>(
    name: string,
    find: (value: V) => readonly F[],
    { lag, key, signal, timeout = DEFAULT_TIMEOUT, description }: LagOptions & { key: (finding: F) => string },
    accuse?: (lasting: Sighting<F>[]) => void,
  ): Promise<F[]> {
    // Findings that are handed to the caller cannot be judged again without it.
    const judge = accuse ? this.judgeForGood.bind(this) : this.judge.bind(this);
    return judge(name, { signal, timeout: timeout + lag }, async (deadline) => {
      const tracker = new FindingTracker(lag, key);
      const end = await this.track(find, tracker, deadline);
      accuse?.([...tracker.lasting.values()]);
      this.rejectGaps(0, end);
      const [findings, confirmed] = [findingsOf(tracker.doubtful), findingsOf(tracker.lasting)];
      if (findings.length === 0) return confirmed;

      const list = (some: F[]): string =>
        firstOf(
          some.map((one) => (typeof one === 'string' ? one : inspect(one, { breakLength: 100 }))),
          8,
        ).join('\n');
      const body = [
        ...(description ? [`check  ${description}`] : []),
        list(findings),
        tracker.overload,
        ...(confirmed.length > 0 ? [`\nthese lasted with no overload:\n${list(confirmed)}`] : []),
        'fix: run it again on a machine that is less busy',
      ];
      const headline = `${this.toString()} is inconclusive: this lasted for more than ${formatDuration(lag)}, but only under overload`;
      throw Object.assign(new InconclusiveError(`${headline}\n\n${indent(body.join('\n'))}\n`), {
        findings,
        confirmed,
      });
    });
  }

  /** Reads on until the findings that are open at the call are decided, and resolves with how many entries it read. */
  private async track<F>(
    find: (value: V) => readonly F[],
    tracker: FindingTracker<F>,
    deadline: Deadline,
  ): Promise<number> {
    const { recording } = this;
    const cursor = new Cursor(recording.entries);
    const visit = ({ time, value, index }: State<V>): boolean => {
      tracker.see(find(value), time, index);
      return false;
    };
    const readTo = (end: number): Promise<unknown> =>
      this.scan(this.between(cursor, Math.max(cursor.index + 1, recording.start), end), visit);
    const readAll = async (): Promise<void> => {
      const asked = Date.now();
      await readTo(await recording.catchUp(deadline.signal));
      tracker.age(asked);
    };

    await readAll();
    const atCall = cursor.index;
    try {
      while (tracker.undecided(atCall).length > 0) {
        await abortable(sleep(GLANCE), deadline.signal);
        await readTo(recording.entries.length);
        // Only a view that is up to date may say that a finding still stands.
        if (tracker.undecided(atCall).some((one) => tracker.isDue(one, Date.now()))) await readAll();
      }
    } catch (error) {
      const allInDoubt = tracker.undecided(atCall).every(([id]) => tracker.doubtful.has(id));
      if (!deadline.expired || !allInDoubt) throw error;
    }
    return cursor.index + 1;
  }
}

const someFetches = v.pipe(
  mapOf(aFetch()),
  v.check((fetches) => Object.keys(fetches as object).length > 0, 'must have at least one fetch'),
);

/** Records several fetches at once, and reads them through `derive`, which must be pure. */
export async function join<F extends Record<string, Fetch>, V>(
  fetches: F,
  derive: (sets: Joined<F>) => V,
  options: RecordOptions & WaitOptions = {},
): Promise<View<V>> {
  checkArguments('join', arguments, { fetches: someFetches, derive: is.callback, options: recordOptions });
  const recording = new Recording(Object.values(fetches).join(' + '), fetches, options);
  await beginRecording(recording, options);
  return new View(recording, (sets) => {
    const value = derive(sets as Joined<F>);
    if (!isPromise(value)) return value;
    value.catch(() => undefined);
    throw new ArgumentError(
      'join(): derive returned a promise, in which a check would find nothing\n  fix: remove `async`',
    );
  });
}
