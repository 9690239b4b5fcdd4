// Everything that follows one kind in one namespace shares one unfiltered watch, and filters its events locally. Each
// new subscriber starts from a list that is sent after it subscribed, so it never judges what a lagging watch held. Only
// the server knows what a field selector means for each kind, so a query with one has a watch of its own.
//
// `catchUp` is what lets a check see every change committed before it, without writing anything. It asks for the
// server's present version and reads up to it in one of two ways. A backfill reads each missing revision with an exact
// list, which is quick when they are few. A replay swaps the watch for a short one, whose bookmark comes after a second.
// When the server no longer has the events, as after its restart, a long backfill is tried. If that is too costly or
// the revisions are compacted, subscribers are told of the gap and start again from a list.
import { setMaxListeners } from 'node:events';
import type { KubernetesObject } from '@kubernetes/client-node';
import { type ApiClient, isApiError, isTransient } from '../api/index.js';
import { asError } from '../text/index.js';
import { type Change, ObjectSet } from './object-set.js';
import { type Collection, distance, isAfter, listAll, type Snapshot, watchEvents } from './protocol.js';
import { ReconnectPolicy } from './reconnect-policy.js';

export interface Subscriber<T> {
  /** Whether it is worth extra requests to spare this subscriber a gap. */
  readonly lossless: boolean;
  start(snapshot: Snapshot<T>): void;
  apply(changes: Change<T>[], version: string): void;
  /** The states before this one may have been missed. `rewound` means that the server's versions went back. */
  jump(snapshot: Snapshot<T>, why: string, rewound: boolean): void;
  fail(error: Error): void;
}

// Short enough to notice a dead connection, and the bookmark at the end keeps our version fresh.
const WATCH_SECONDS = 15;
// The server sends a bookmark two seconds before a watch ends, so this gives one after a second.
const REPLAY_SECONDS = 3;

// A list that fails is sent again, so it need not wait long.
const LIST_TIMEOUT = 20_000;

/** `quick` only saves the second that a replay takes. `long` is what it takes to avoid a gap. */
type Effort = 'quick' | 'long';

// In exact lists of a small collection.
const MOST_LISTS: Record<Effort, number> = { quick: 24, long: 2_000 };
const OBJECTS_PER_SMALL_LIST = 25;
const LISTS_AT_ONCE = 8;
// For one client's quick backfills. With many tests side by side, their lists would cost more time than they save.
const ALLOWANCE = { most: 100, perSecond: 3 };

const allowances = new WeakMap<ApiClient, { left: number; at: number }>();

function spendAllowance(api: ApiClient, lists: number): boolean {
  const now = performance.now();
  const { left, at } = allowances.get(api) ?? { left: ALLOWANCE.most, at: now };
  const available = Math.min(ALLOWANCE.most, left + ((now - at) / 1_000) * ALLOWANCE.perSecond);
  if (lists <= available) allowances.set(api, { left: available - lists, at: now });
  return lists <= available;
}

/** One watch on one kind in one namespace, shared by everything that follows them. */
export class SharedWatch<T extends KubernetesObject> {
  private objects = new ObjectSet<T>();
  /** Every change up to here has been passed on. */
  private version: string | undefined;
  private readonly subscribers = new Set<Subscriber<T>>();
  private readonly newcomers = new Set<Subscriber<T>>();
  /** Catch-ups, which look again whenever the version moves or a watch ends. */
  private readonly catchUps = new Set<(watchEnded: boolean) => void>();
  private readonly lifetime = new AbortController();
  private watch: { controller: AbortController; seconds: number } | undefined;
  private admitting = false;
  private readonly listing: ReconnectPolicy;
  private readonly watching: ReconnectPolicy;

  constructor(
    private readonly api: ApiClient,
    private readonly collection: Collection & { fieldSelector?: string },
    private readonly onEnd: () => void,
  ) {
    setMaxListeners(0, this.lifetime.signal);
    this.listing = new ReconnectPolicy(api);
    this.watching = new ReconnectPolicy(api);
  }

  /** Why this watch may be behind the cluster at the moment. */
  get trouble(): unknown {
    return this.listing.trouble ?? this.watching.trouble;
  }

  /** The subscriber starts from a list that is sent after this call. */
  subscribe(subscriber: Subscriber<T>): void {
    this.newcomers.add(subscriber);
    if (this.admitting) return;
    this.admitting = true;
    queueMicrotask(() => void this.admitNewcomers().catch((error: unknown) => this.end(error)));
  }

  unsubscribe(subscriber: Subscriber<T>): void {
    this.newcomers.delete(subscriber);
    this.subscribers.delete(subscriber);
    if (this.newcomers.size + this.subscribers.size === 0) this.end(new Error('the watch was closed'));
  }

  /** Resolves once every change committed before this call has been passed on, or a gap has. */
  async catchUp(caller: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([caller, this.lifetime.signal]);
    setMaxListeners(0, signal);
    const query = { fieldSelector: 'metadata.name=only-the-version-is-needed' };
    const { version: goal } = await this.list(this.listing, query, signal);
    for (let effort: Effort = 'quick'; isAfter(goal, this.version ?? ''); effort = 'long') {
      if (distance(this.version ?? '', goal) === undefined) {
        return this.jump(await this.list(this.listing, {}, signal), "the server's resource versions are not numbers");
      }
      // A kind with no watch cache, such as Event, has no bookmarks: after one replay, the long backfill gets its turn.
      if (!(await this.backfill(goal, effort, signal))) await this.replay(goal, signal);
    }
  }

  private async admitNewcomers(): Promise<void> {
    while (this.newcomers.size > 0) {
      const batch = [...this.newcomers];
      const snapshot = await this.list(this.listing);
      if (this.version === undefined) {
        this.jump(snapshot, '');
        this.follow().catch((error: unknown) => this.end(error));
      } else if (distance(this.version, snapshot.version) === undefined) {
        this.jump(snapshot, "the server's resource versions are not numbers");
      }
      const { version = '' } = this;
      const start = isAfter(snapshot.version, version) ? snapshot : { items: this.objects.toArray(), version };
      for (const subscriber of batch) {
        if (!this.newcomers.delete(subscriber)) continue;
        this.subscribers.add(subscriber);
        subscriber.start(start);
      }
    }
    this.admitting = false;
  }

  private async list(policy: ReconnectPolicy, query = {}, signal = this.lifetime.signal): Promise<Snapshot<T>> {
    for (;;) {
      try {
        const snapshot = await this.listOnce(query, signal);
        if (policy === this.listing) policy.succeeded();
        return snapshot;
      } catch (error) {
        await policy.failed(error, signal);
      }
    }
  }

  private listOnce(more: object, signal: AbortSignal): Promise<Snapshot<T>> {
    const query = { fieldSelector: this.collection.fieldSelector, ...more };
    return listAll<T>(this.api, this.collection, { query, signal, timeout: LIST_TIMEOUT });
  }

  private async follow(): Promise<void> {
    while (!this.lifetime.signal.aborted) {
      const watch = {
        controller: new AbortController(),
        seconds: this.catchUps.size > 0 ? REPLAY_SECONDS : WATCH_SECONDS,
      };
      this.watch = watch;
      try {
        await this.watchOnce(watch.seconds, watch.controller.signal);
      } catch (error) {
        if (watch.controller.signal.aborted) continue;
        await this.watching.failed(error, this.lifetime.signal);
        if (isApiError(error, 410, 504)) await this.recover(error.message);
      }
      if (watch.seconds === REPLAY_SECONDS) this.wake(true);
    }
  }

  private async watchOnce(seconds: number, signal: AbortSignal): Promise<void> {
    const started = performance.now();
    let heard = false;
    const request = { after: this.version ?? '', seconds, signal };
    for await (const { type, object } of watchEvents<T>(this.api, this.collection, request)) {
      if (signal.aborted) return;
      heard = true;
      this.watching.succeeded();
      const change: Change<T> = { time: Date.now(), type: type === 'DELETED' ? 'deleted' : 'modified', object };
      this.advance(type === 'BOOKMARK' ? [] : [change], object.metadata?.resourceVersion ?? '');
    }
    if (heard || performance.now() - started > 1_000) this.watching.succeeded();
    else await this.watching.pause(signal);
  }

  private advance(changes: Change<T>[], version: string): void {
    if (!isAfter(version, this.version ?? '')) return;
    this.version = version;
    for (const change of changes) this.objects.apply(change);
    if (changes.length > 0) for (const subscriber of this.subscribers) subscriber.apply(changes, version);
    this.wake(false);
  }

  /** The server no longer has the events after our version, as is usual after its restart. */
  private async recover(why: string): Promise<void> {
    const { signal } = this.lifetime;
    const snapshot = await this.list(this.watching);
    const wentBack = (distance(this.version ?? '', snapshot.version) ?? 0) < 0 && /too large/i.test(why);
    const needsEveryState = [...this.subscribers].some(({ lossless }) => lossless);
    const backfilled = needsEveryState && (await this.backfill(snapshot.version, 'long', signal));
    if (wentBack || (!backfilled && isAfter(snapshot.version, this.version ?? ''))) this.jump(snapshot, why);
    this.watching.trouble = undefined;
  }

  private jump(snapshot: Snapshot<T>, why: string): void {
    const rewound = !isAfter(snapshot.version, this.version ?? '');
    this.objects = new ObjectSet(snapshot.items);
    this.version = snapshot.version;
    this.watch?.controller.abort();
    for (const subscriber of this.subscribers) subscriber.jump(snapshot, why, rewound);
    this.wake(false);
  }

  /** Reads each revision up to `goal` with an exact list. False if that would cost too much, or they are compacted. */
  private async backfill(goal: string, effort: Effort, signal: AbortSignal): Promise<boolean> {
    const missing = (): number => distance(this.version ?? '', goal) ?? Infinity;
    const cost = missing() * (1 + this.objects.size / OBJECTS_PER_SMALL_LIST);
    if (cost > MOST_LISTS[effort] || (effort === 'quick' && !spendAllowance(this.api, cost))) return false;

    const listAt = (resourceVersion: string): Promise<Snapshot<T>> =>
      this.listOnce({ resourceVersion, resourceVersionMatch: 'Exact' }, signal);
    const policy = new ReconnectPolicy(this.api);
    while (missing() > 0) {
      const first = BigInt(this.version ?? '') + 1n;
      const length = Math.min(missing(), LISTS_AT_ONCE);
      const revisions = Array.from({ length }, (_, index) => String(first + BigInt(index)));
      try {
        const snapshots = await Promise.all(revisions.map(listAt));
        if (snapshots.some(({ version }, index) => version !== revisions[index])) return false;
        for (const { items, version } of snapshots) this.advance(this.objects.changesTo(items), version);
      } catch (error) {
        if (isApiError(error, 504) || (isApiError(error) && !isTransient(error) && error.code !== 403)) return false;
        await policy.failed(error, signal);
      }
    }
    return true;
  }

  /** Swaps the watch for a short one, whose bookmark says that nothing up to `goal` is missing. */
  private replay(goal: string, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const look = (watchEnded: boolean): void => {
        if (!signal.aborted && !watchEnded && isAfter(goal, this.version ?? '')) return;
        this.catchUps.delete(look);
        signal.removeEventListener('abort', onAbort);
        if (signal.aborted) reject(asError(signal.reason));
        else resolve();
      };
      const onAbort = (): void => look(false);
      signal.addEventListener('abort', onAbort);
      this.catchUps.add(look);
      this.watch?.controller.abort();
      look(false);
    });
  }

  private wake(watchEnded: boolean): void {
    for (const look of this.catchUps) look(watchEnded);
  }

  private end(reason: unknown): void {
    if (this.lifetime.signal.aborted) return;
    this.lifetime.abort(reason);
    this.watch?.controller.abort();
    this.onEnd();
    for (const subscriber of [...this.newcomers, ...this.subscribers]) subscriber.fail(asError(reason));
  }
}
