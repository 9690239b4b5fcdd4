import { join } from 'node:path';
import type { NodeAccess } from '../nodes/index.js';
import { holdLock, type LockMode } from '../os/index.js';
import { abortable, currentScope, type Resource } from '../scope/index.js';
import { recoverFaults } from './recovery.js';

/** This process's one place in a cluster's lock, as strong as its strongest holder needs. */
class ProcessLock {
  private readonly holders = new Set<{ mode: LockMode }>();
  private held: { mode: LockMode; lock: Resource } | undefined;
  private queued: { mode: LockMode; cancel: AbortController } | undefined;
  private changes: Promise<void> = Promise.resolve();

  constructor(private readonly path: string) {}

  add(holder: { mode: LockMode }): Promise<void> {
    this.holders.add(holder);
    return this.adjust();
  }

  remove(holder: { mode: LockMode }): Promise<void> {
    this.holders.delete(holder);
    return this.adjust();
  }

  private get wanted(): LockMode | undefined {
    if (this.holders.size === 0) return undefined;
    return [...this.holders].some(({ mode }) => mode === 'exclusive') ? 'exclusive' : 'shared';
  }

  private adjust(): Promise<void> {
    if (this.queued && this.queued.mode !== this.wanted) this.queued.cancel.abort();
    const change = (): Promise<void> => this.change();
    return (this.changes = this.changes.then(change, change));
  }

  // Letting go before queueing again is what keeps two processes that both want more from waiting for each other.
  private async change(): Promise<void> {
    for (let mode; (mode = this.wanted) !== this.held?.mode;) {
      await this.held?.lock.close();
      this.held = undefined;
      if (!mode || mode !== this.wanted) continue;
      const { cancel } = (this.queued = { mode, cancel: new AbortController() });
      const waitingFor = mode === 'shared' ? 'a disruptive test to end' : 'the other tests on the cluster to end';
      try {
        this.held = { mode, lock: await holdLock(this.path, mode, { signal: cancel.signal, waitingFor }) };
      } catch (error) {
        if (!cancel.signal.aborted) throw error;
      } finally {
        this.queued = undefined;
      }
    }
  }
}

const locks = new Map<string, ProcessLock>();

/**
 * Holds the cluster's lock until the current scope ends, and first undoes the faults that a killed holder left.
 * It keeps processes apart; holders in one process never wait for each other.
 */
export async function holdCluster(cluster: NodeAccess, mode: LockMode): Promise<Resource> {
  const lock = locks.get(cluster.stateDir) ?? new ProcessLock(join(cluster.stateDir, 'tests.lock'));
  locks.set(cluster.stateDir, lock);
  const scope = currentScope();
  const holder = { mode };
  // Going back from alone to shared queues behind other processes' disruptive tests, which have their own limits.
  const release = scope.defer("the cluster's lock", () => lock.remove(holder), { timeout: Infinity });
  try {
    await abortable(lock.add(holder), scope.signal);
    await recoverFaults(cluster);
    return release;
  } catch (error) {
    await release.close();
    throw error;
  }
}
