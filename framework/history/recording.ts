import { EventEmitter, once } from 'node:events';
import type { KubernetesObject } from '@kubernetes/client-node';
import { abortable, currentScope, type Resource } from '../scope/index.js';
import { type Change, type Fetch, type Observation, observe } from '../watch/index.js';
import { InconclusiveError } from './errors.js';

/** One step from a state to the next. */
export interface Entry {
  time: number;
  source: string;
  changes: Change<KubernetesObject>[];
  /** Why states just before this one are missing. */
  gap?: string;
}

export interface RecordOptions {
  /** How much JSON may be kept: 256 MiB by default. Past it, every check rejects. */
  maxBytes?: number;
}

const DEFAULT_MAX_BYTES = 256 * 2 ** 20;

/** Every change to some named fetches, in the order of arrival. */
export class Recording {
  readonly entries: Entry[] = [];
  readonly resource: Resource;
  /** The index of the first entry after which every fetch has a state. */
  start = -1;
  private readonly observations: Observation<KubernetesObject>[] = [];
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
