import { setTimeout as sleep } from 'node:timers/promises';
import { type ApiClient, ConnectionError, isApiError, isTransient, UnknownKindError } from '../api/index.js';

const FIRST_PAUSE = 50;
const LONGEST_PAUSE = 1_000;
const DENIAL_PAUSE = 250;
// How long a 401 or 403 must last. A new binding takes a moment to count, and a starting server denies everybody,
// on a starved machine for more than 15 s.
const CONFIRMATION = { serverReady: 500, serverUnknown: 1_400, afterOutage: 60_000 };
const RECENT_OUTAGE = 30_000;

function mayHeal(error: unknown): boolean {
  // A 404 is a kind whose CRD is not served at the moment.
  return isTransient(error) || error instanceof UnknownKindError || isApiError(error, 404, 410);
}

/** Decides whether a failed list or watch is worth another try, and how soon. */
export class ReconnectPolicy {
  /** What went wrong last, until something goes right. */
  trouble: unknown;
  private failures = 0;
  private deniedSince: number | undefined;
  private lastOutage = -Infinity;

  constructor(private readonly api: ApiClient) {}

  succeeded(): void {
    this.trouble = this.deniedSince = undefined;
    this.failures = 0;
  }

  /** Resolves when it is time to try again, or throws `error` if that cannot help. */
  async failed(error: unknown, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.trouble = error;
    if (error instanceof ConnectionError) this.lastOutage = performance.now();
    if (isApiError(error, 401, 403)) {
      if (await this.isDenialConfirmed(signal)) throw error;
      return sleep(DENIAL_PAUSE, undefined, { signal, ref: false });
    }
    this.deniedSince = undefined;
    if (!mayHeal(error)) throw error;
    return this.pause(signal, isApiError(error) ? error.retryAfter : undefined);
  }

  pause(signal: AbortSignal, atLeast = 0): Promise<void> {
    const backOff = Math.min(FIRST_PAUSE * 2 ** this.failures++, LONGEST_PAUSE);
    return sleep(Math.max(backOff, atLeast), undefined, { signal, ref: false });
  }

  private async isDenialConfirmed(signal: AbortSignal): Promise<boolean> {
    const now = performance.now();
    const since = (this.deniedSince ??= now);
    const lasted = now - since;
    const health = await this.api.text({ path: '/readyz', signal, timeout: 2_000 }).catch((error: unknown) => error);
    if (isTransient(health)) {
      this.lastOutage = performance.now();
      this.deniedSince = undefined;
      return false;
    }
    if (since - this.lastOutage < RECENT_OUTAGE && typeof health !== 'string')
      return lasted >= CONFIRMATION.afterOutage;
    return lasted >= (typeof health === 'string' ? CONFIRMATION.serverReady : CONFIRMATION.serverUnknown);
  }
}
