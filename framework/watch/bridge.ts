import type { KubernetesObject } from '@kubernetes/client-node';
import { type ApiClient, isApiError, isTransient } from '../api/index.js';
import { type Collection, LIST_TIMEOUT, listAll, type Snapshot } from './list.js';
import { Patience } from './patience.js';
import { distance } from './versions.js';

/** A feed, as far as reading revisions one by one concerns it. */
export interface Follower<T> {
  api: ApiClient;
  collection: Collection;
  version(): string;
  size(): number;
  moveTo(snapshot: Snapshot<T>): void;
}

/** `quick` only saves the second that a replay takes. `long` is what it takes to avoid a gap. */
export type Effort = 'quick' | 'long';

// In exact lists of a small collection.
const MOST_LISTS: Record<Effort, number> = { quick: 24, long: 2_000 };
const OBJECTS_PER_SMALL_LIST = 25;
const LISTS_AT_ONCE = 8;
// For one client's quick bridges. With many tests side by side, their lists would cost more time than they save.
const ALLOWANCE = { most: 100, perSecond: 3 };

const allowances = new WeakMap<ApiClient, { left: number; at: number }>();

function spendAllowance(api: ApiClient, lists: number): boolean {
  const now = performance.now();
  const { left, at } = allowances.get(api) ?? { left: ALLOWANCE.most, at: now };
  const available = Math.min(ALLOWANCE.most, left + ((now - at) / 1_000) * ALLOWANCE.perSecond);
  if (lists <= available) allowances.set(api, { left: available - lists, at: now });
  return lists <= available;
}

/** Reads each revision up to `goal` with an exact list. False if that would cost too much, or they are compacted. */
export async function bridge<T extends KubernetesObject>(
  follower: Follower<T>,
  goal: string,
  effort: Effort,
  signal: AbortSignal,
): Promise<boolean> {
  const missing = (): number => distance(follower.version(), goal) ?? Infinity;
  const cost = missing() * (1 + follower.size() / OBJECTS_PER_SMALL_LIST);
  if (cost > MOST_LISTS[effort] || (effort === 'quick' && !spendAllowance(follower.api, cost))) return false;

  const listAt = (resourceVersion: string): Promise<Snapshot<T>> => {
    const query = { resourceVersion, resourceVersionMatch: 'Exact' };
    return listAll<T>(follower.api, follower.collection, { query, signal, timeout: LIST_TIMEOUT });
  };
  const patience = new Patience(follower.api);
  while (missing() > 0) {
    const first = BigInt(follower.version()) + 1n;
    const revisions = Array.from({ length: Math.min(missing(), LISTS_AT_ONCE) }, (_, index) =>
      String(first + BigInt(index)),
    );
    try {
      const snapshots = await Promise.all(revisions.map(listAt));
      if (snapshots.some(({ version }, index) => version !== revisions[index])) return false;
      for (const snapshot of snapshots) follower.moveTo(snapshot);
    } catch (error) {
      if (isApiError(error, 504) || (isApiError(error) && !isTransient(error) && error.code !== 403)) return false;
      await patience.failed(error, signal);
    }
  }
  return true;
}
