import type { KubernetesObject } from '@kubernetes/client-node';
import type { ApiClient } from '../api/index.js';
import { nameOf, parseSelector, uidOf } from '../objects/index.js';
import { currentScope } from '../scope/index.js';
import { asError } from '../text/index.js';
import type { Fetch, Query } from './fetch.js';
import { type Change, ObjectSet } from './object-set.js';
import { isAfter, type Snapshot } from './protocol.js';
import { SharedWatch, type Subscriber } from './shared-watch.js';

export interface Observer<T> {
  /** The whole matching set: at the start, and after every change. The objects are shared, so leave them as they are. */
  onState?(objects: T[]): void;
  /** The same without building the set each time. The first call has the starting objects, as `added`. */
  onChanges?(changes: Change<T>[]): void;
  /** States before the next one were missed. Having this makes the watch try harder to miss none. */
  onGap?(why: string): void;
  /** The observation has ended. Passing faults are not reported: see `trouble`. */
  onError(error: Error): void;
}

export interface Observation {
  /** Why it may be behind the cluster at the moment. */
  readonly trouble: unknown;
  /** Resolves once every change committed before the call has been reported. */
  catchUp(signal?: AbortSignal): Promise<void>;
  close(): void;
}

const watchesOf = new WeakMap<ApiClient, Map<string, SharedWatch<KubernetesObject>>>();

function watchOf<T extends KubernetesObject>(
  api: ApiClient,
  { apiVersion, kind, namespace, fieldSelector }: Query,
): SharedWatch<T> {
  const watches = watchesOf.get(api) ?? new Map<string, SharedWatch<KubernetesObject>>();
  watchesOf.set(api, watches);
  const key = [apiVersion, kind, namespace, fieldSelector].join(' ');
  if (!watches.has(key))
    watches.set(key, new SharedWatch(api, { apiVersion, kind, namespace, fieldSelector }, () => watches.delete(key)));
  return watches.get(key) as SharedWatch<T>;
}

export function matcherOf({ name, selector }: Query): (object: KubernetesObject) => boolean {
  const requirements = parseSelector(selector);
  return (object) =>
    (name === undefined || nameOf(object) === name) &&
    requirements.every((holds) => holds(object.metadata?.labels ?? {}));
}

/** The part of a watch that one query matches. */
class Subscription<T extends KubernetesObject> implements Subscriber<T>, Observation {
  readonly lossless: boolean;
  private readonly matches: (object: T) => boolean;
  private readonly watch: SharedWatch<T>;
  private matching: ObjectSet<T> | undefined;
  /** The version of the list that it started from, which may be ahead of the watch. */
  private since = '';

  constructor(
    { api, query }: Fetch<T>,
    private readonly observer: Observer<T>,
  ) {
    this.lossless = observer.onGap !== undefined;
    this.matches = matcherOf(query);
    this.watch = watchOf(api, query);
    this.watch.subscribe(this);
  }

  get trouble(): unknown {
    return this.watch.trouble;
  }

  catchUp(signal = currentScope().signal): Promise<void> {
    return this.watch.catchUp(signal);
  }

  close(): void {
    this.watch.unsubscribe(this);
  }

  start({ items, version }: Snapshot<T>): void {
    const matching = items.filter(this.matches);
    const changes = (this.matching ?? new ObjectSet<T>()).changesTo(matching);
    this.matching = new ObjectSet(matching);
    this.since = version;
    this.report(changes);
  }

  jump(snapshot: Snapshot<T>, why: string, rewound: boolean): void {
    if (!rewound && !isAfter(snapshot.version, this.since)) return;
    this.observer.onGap?.(why);
    this.start(snapshot);
  }

  apply(changes: Change<T>[], version: string): void {
    const { matching } = this;
    if (!matching || !isAfter(version, this.since)) return;
    const mine: Change<T>[] = [];
    for (const { time, type, object } of changes) {
      const previous = matching.get(uidOf(object));
      const stays = type !== 'deleted' && this.matches(object);
      if (stays || previous)
        mine.push({ time, type: !stays ? 'deleted' : previous ? 'modified' : 'added', object, previous });
    }
    for (const change of mine) matching.apply(change);
    if (mine.length > 0) this.report(mine);
  }

  fail(error: Error): void {
    this.close();
    this.observer.onError(error);
  }

  private report(changes: Change<T>[]): void {
    try {
      this.observer.onChanges?.(changes);
      this.observer.onState?.(this.matching?.toArray() ?? []);
    } catch (error) {
      this.fail(asError(error));
    }
  }
}

/** Follows what `fetch` matches, from a list sent after this call. A bad selector throws. */
export function observe<T extends KubernetesObject>(fetch: Fetch<T>, observer: Observer<T>): Observation {
  return new Subscription(fetch, observer);
}
