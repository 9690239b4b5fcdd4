import { setTimeout as sleep } from 'node:timers/promises';
import { abortable, assertDuration, type WaitOptions } from '../scope/index.js';
import { formatDuration } from '../text/index.js';
import type { Fetch } from '../watch/index.js';
import { type Check, evaluate } from './check.js';
import { Cursor, Recording, type RecordOptions } from './recording.js';
import { beginRecording, DEFAULT_TIMEOUT, type State, Timeline } from './timeline.js';

export interface LagOptions extends WaitOptions {
  /** How long a mismatch may last. Watches of different kinds are not ordered, so a short one proves nothing. */
  lag: number;
}

export type Joined<F extends Record<string, Fetch>> = {
  [Name in keyof F]: F[Name] extends Fetch<infer T> ? T[] : never;
};

interface Sighting<F> {
  finding: F;
  since: number;
  index: number;
}

// How often an open finding is looked at again.
const GLANCE = 100;

/** A value derived from several kinds, with its past. */
export class View<V> extends Timeline<V> {
  /** The value once everything committed before the call has arrived. */
  current(options: WaitOptions = {}): Promise<V> {
    return this.judge('current', options, async (deadline) => {
      const latest = (await this.recording.catchUp(deadline.signal)) - 1;
      return (await this.seek(() => true, latest, deadline)).value;
    });
  }

  /** Like `eventually`, but only the present and the future count. */
  until(check: Check<V>, options: WaitOptions = {}): Promise<V> {
    return this.judge('until', options, async (deadline) => {
      const latest = (await this.recording.catchUp(deadline.signal)) - 1;
      return (await this.seek(check, latest, deadline)).value;
    });
  }

  /** `check` has never failed for longer than `lag`. */
  always(check: Check<V>, options: LagOptions): Promise<void> {
    const find = (value: V): string[] => {
      const { passed, detail } = evaluate(check, value);
      return passed ? [] : [detail];
    };
    return this.outlasting('always', find, { ...options, key: () => '' }, ([worst]) => {
      const headline = `failed the check for more than ${formatDuration(options.lag)}`;
      if (worst) throw this.violation(headline, check, worst.finding, worst.index);
    });
  }

  /** The findings that have stood for longer than `lag` at any time so far. Those still young are waited out. */
  lasting<F>(find: (value: V) => readonly F[], options: LagOptions & { key: (finding: F) => string }): Promise<F[]> {
    return this.outlasting('lasting', find, options, (sightings) => sightings.map(({ finding }) => finding));
  }

  private async outlasting<F, R>(
    name: string,
    find: (value: V) => readonly F[],
    { lag, key, signal, timeout = DEFAULT_TIMEOUT }: LagOptions & { key: (finding: F) => string },
    conclude: (lasting: Sighting<F>[]) => R,
  ): Promise<R> {
    assertDuration('lag', lag);
    return this.judge(name, { signal, timeout: timeout + lag }, async (deadline) => {
      const { recording } = this;
      const cursor = new Cursor(recording.entries);
      const lasting = new Map<string, Sighting<F>>();
      let open = new Map<string, Sighting<F>>();

      const age = (now: number): void => {
        for (const [id, sighting] of open)
          if (now - sighting.since >= lag && !lasting.has(id)) lasting.set(id, sighting);
      };
      const visit = ({ time, value, index }: State<V>): boolean => {
        age(time);
        const sight = (finding: F): [string, Sighting<F>] => [
          key(finding),
          { since: time, index, ...open.get(key(finding)), finding },
        ];
        open = new Map(find(value).map(sight));
        return false;
      };
      const readTo = (end: number): Promise<unknown> =>
        this.scan(this.between(cursor, Math.max(cursor.index + 1, recording.start), end), visit);
      const readAll = async (): Promise<void> => {
        const asked = Date.now();
        await readTo(await recording.catchUp(deadline.signal));
        age(asked);
      };

      await readAll();
      const atCall = cursor.index;
      const undecided = (): Sighting<F>[] =>
        [...open].flatMap(([id, one]) => (one.index <= atCall && !lasting.has(id) ? [one] : []));
      while (undecided().length > 0) {
        await abortable(sleep(GLANCE), deadline.signal);
        await readTo(recording.entries.length);
        // Only a view that is up to date may say that a finding still stands.
        if (undecided().some(({ since }) => Date.now() - since >= lag)) await readAll();
      }
      const result = conclude([...lasting.values()]);
      this.rejectGaps(0, cursor.index + 1);
      return result;
    });
  }
}

/** Records several fetches at once, and reads them through `derive`, which must be pure. */
export async function join<F extends Record<string, Fetch>, V>(
  fetches: F,
  derive: (sets: Joined<F>) => V,
  options: RecordOptions & WaitOptions = {},
): Promise<View<V>> {
  if (Object.keys(fetches).length === 0) throw new TypeError('join needs at least one fetch');
  const recording = new Recording(Object.values(fetches).join(' + '), fetches, options);
  await beginRecording(recording, options);
  return new View(recording, (sets) => derive(sets as Joined<F>));
}
