// A recording keeps changes, not states, so its size grows with what happened and not with how many objects there are.
// A `Cursor` rebuilds the states from them, and `statesAround` prints the few that a failure shows.
import { EventEmitter, once } from 'node:events';
import type { KubernetesObject } from '@kubernetes/client-node';
import * as v from 'valibot';
import { summarize, uidOf } from '../objects/index.js';
import { abortable, currentScope, type Resource } from '../scope/index.js';
import { firstOf, formatDuration, indent, optionsOf, waitOptions, wholeNumber } from '../text/index.js';
import { type Change, type Fetch, ObjectSet, type Observation, observe } from '../watch/index.js';

/** A recorded state broke a rule, or an awaited one never came. */
export class HistoryError extends Error {
  override readonly name: string = 'HistoryError';
}

/** The check can neither pass nor accuse: states are missing, or what it found may be due to an overloaded machine. */
export class InconclusiveError extends HistoryError {
  override readonly name = 'InconclusiveError';
  /** From `view.lasting`, the findings that overload may explain. It is empty when the cause is another. */
  findings: unknown[] = [];
  /** Beside `findings`, those that lasted with no overload. */
  confirmed: unknown[] = [];
}

/** One step from a state to the next. */
export interface Entry {
  time: number;
  source: string;
  changes: Change<KubernetesObject>[];
  /** Why states just before this one are missing. */
  gap?: string;
}

/** The limits of a history or a view. */
export interface RecordOptions {
  /** How much JSON may be kept: 256 MiB by default. Past it, every check rejects. */
  maxBytes?: number;
}

export const recordOptions = optionsOf({
  ...waitOptions,
  maxBytes: v.union([wholeNumber(1), v.literal(Infinity)], 'must be a number of bytes'),
});

const DEFAULT_MAX_BYTES = 256 * 2 ** 20;

/** Every change to some named fetches, in the order of arrival. */
export class Recording {
  readonly entries: Entry[] = [];
  readonly resource: Resource;
  /** The index of the first entry after which every fetch has a state. */
  start = -1;
  /** The index of the first entry in which anything matched. */
  firstMatch = Infinity;
  isClosed = false;
  private readonly observations: Observation[] = [];
  private readonly news = new EventEmitter().setMaxListeners(0);
  private readonly silent: Set<string>;
  private failure: Error | undefined;
  private bytes = 0;

  constructor(
    readonly title: string,
    private readonly fetches: Record<string, Fetch>,
    private readonly options: RecordOptions,
  ) {
    this.silent = new Set(Object.keys(fetches));
    this.resource = currentScope().defer(`stop recording ${title}`, () => {
      this.isClosed = true;
      this.stop(new Error(`the history of ${title} is closed\n  fix: check it before close(), and await the check`));
    });
  }

  get trouble(): unknown {
    return this.observations.find(({ trouble }) => trouble)?.trouble;
  }

  async begin(signal: AbortSignal): Promise<void> {
    for (const [source, fetch] of Object.entries(this.fetches)) {
      let gap: string | undefined;
      const observation = observe(fetch, {
        onGap: (why) => (gap = why),
        onError: (error) => this.stop(error),
        onChanges: (changes) => {
          this.add({ time: Date.now(), source, changes, gap });
          gap = undefined;
        },
      });
      this.observations.push(observation);
    }
    while (this.start < 0) await this.growthPast(this.entries.length, signal);
  }

  /** Resolves with how many entries cover everything committed before the call. */
  async catchUp(signal: AbortSignal): Promise<number> {
    this.throwIfStopped();
    try {
      await Promise.all(this.observations.map((observation) => observation.catchUp(signal)));
    } finally {
      this.throwIfStopped();
    }
    return this.entries.length;
  }

  async growthPast(length: number, signal: AbortSignal): Promise<void> {
    if (!this.failure && this.entries.length <= length) await abortable(once(this.news, 'change', { signal }), signal);
    this.throwIfStopped();
  }

  private throwIfStopped(): void {
    if (this.failure) throw this.failure;
  }

  private add(entry: Entry): void {
    const { maxBytes = DEFAULT_MAX_BYTES } = this.options;
    for (const { object } of entry.changes) this.bytes += JSON.stringify(object).length;
    if (this.bytes > maxBytes) {
      const problem = `the history of ${this.title} passed its limit of ${maxBytes} bytes`;
      return this.stop(new InconclusiveError(`${problem}\n  fix: narrow the selector, or raise maxBytes`));
    }
    if (entry.changes.length > 0) this.firstMatch = Math.min(this.firstMatch, this.entries.length);
    this.entries.push(entry);
    if (this.silent.delete(entry.source) && this.silent.size === 0) this.start = this.entries.length - 1;
    this.news.emit('change');
  }

  private stop(failure: Error): void {
    this.failure ??= failure;
    for (const observation of this.observations) observation.close();
    this.news.emit('change');
  }
}

export type Sets = Record<string, KubernetesObject[]>;

/** Walks through a recording, rebuilding the sets as they stood after each entry. */
export class Cursor {
  /** The entry that was applied last. */
  index = -1;
  private readonly bySource = new Map<string, ObjectSet<KubernetesObject>>();

  constructor(private readonly entries: readonly Entry[]) {}

  sets(): Sets {
    return Object.fromEntries(Array.from(this.bySource, ([source, objects]) => [source, objects.toArray()]));
  }

  moveTo(index: number): Entry {
    for (const { source, changes } of this.entries.slice(this.index + 1, index + 1)) {
      const objects = this.bySource.get(source) ?? new ObjectSet();
      this.bySource.set(source, objects);
      for (const change of changes) objects.apply(change);
    }
    this.index = index;
    return this.entries[index] as Entry;
  }
}

const OBJECTS_SHOWN = 8;
const MARKS = { added: '+', modified: '~', deleted: '-' };

function stateAt(recording: Recording, cursor: Cursor, index: number, label: string): string {
  const { time, changes, gap } = cursor.moveTo(index);
  const isFirst = index === recording.start;
  const changed = isFirst ? [] : changes;
  const changedUids = new Set(changed.map(({ object }) => uidOf(object)));
  const sets = Object.values(cursor.sets());
  const kind = (object: { kind?: string }): string => (sets.length > 1 ? `${object.kind} ` : '');
  const lines = [
    ...changed.map(({ type, object }) => `${MARKS[type]} ${kind(object)}${summarize(object)}`),
    ...sets
      .flat()
      .flatMap((object) => (changedUids.has(uidOf(object)) ? [] : [`  ${kind(object)}${summarize(object)}`])),
  ];
  const since = time - (recording.entries[recording.start]?.time ?? time);
  const heading = `${label}, ${isFirst ? 'at the start' : `${formatDuration(since)} in`}${gap ? ', after a gap' : ''}`;
  return `${heading}\n${indent(lines.length > 0 ? firstOf(lines, OBJECTS_SHOWN).join('\n') : '  nothing matched')}`;
}

/** The state at `index` between its neighbours, each with the change that led to it. */
export function statesAround(recording: Recording, index: number, label: string): string {
  const cursor = new Cursor(recording.entries);
  return ['before', label, 'after']
    .map((name, offset) => ({ name, at: index + offset - 1 }))
    .filter(({ at }) => at >= recording.start && at < recording.entries.length)
    .map(({ name, at }) => stateAt(recording, cursor, at, name))
    .join('\n');
}
