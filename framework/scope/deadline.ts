import { setMaxListeners } from 'node:events';
import { checkArguments, formatDuration, is } from '../text/index.js';
import { LONGEST_TIMER, setLimit } from './clock.js';
import { overloadDuring, TimeLimitError } from './overload.js';
import { currentScope, type Scope } from './scope.js';
import { step } from './step.js';

/** The options of anything that waits. */
export interface WaitOptions {
  /** How long to wait, in milliseconds. */
  timeout?: number;
  /** Ends the wait early, with the signal's reason. */
  signal?: AbortSignal;
}

export interface Deadline {
  /** Aborts when time is up, or when the caller's or the scope's signal does. */
  readonly signal: AbortSignal;
  readonly limit: number;
  /** Names the scope's deadline, if that left less than was asked for. */
  readonly shortenedBy: string | undefined;
  /** The limit in words, with whatever shortened it. */
  readonly description: string;
  /** How long there is to explain a timeout before the runner gives up. */
  readonly spare: number;
  readonly expired: boolean;
  elapsed(): number;
  /** As `overloadDuring`, for the time since it started. */
  overload(): string | undefined;
  cancel(): void;
}

export const DEFAULT_TIMEOUT = 60_000;

/** Waits end this long before their scope's deadline, or halfway to it if that is later. */
export const TIME_TO_EXPLAIN = 3_000;

function nearestWithDeadline(scope: Scope | undefined): Scope | undefined {
  return !scope || scope.deadline !== undefined ? scope : nearestWithDeadline(scope.parent);
}

/** How many milliseconds the current scope has before its deadline. */
export const timeLeft = (): number =>
  Math.max(0, (nearestWithDeadline(currentScope())?.deadline ?? Infinity) - Date.now());

/** Its timer keeps the process alive, so always `cancel()` it. */
export function startDeadline(options: WaitOptions, defaultTimeout = DEFAULT_TIMEOUT): Deadline {
  const asked = options.timeout ?? defaultTimeout;
  checkArguments('wait', [asked], { timeout: is.duration });
  const scope = currentScope();
  const limiting = nearestWithDeadline(scope);
  const left = timeLeft();
  const available = left - Math.min(TIME_TO_EXPLAIN, left / 2);
  const limit = Math.min(asked, available, LONGEST_TIMER);
  const started = performance.now();
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  let expired = false;

  const cancelLimit = setLimit(() => {
    expired = !controller.signal.aborted;
    controller.abort(new DOMException(`timed out after ${formatDuration(limit)}`, 'TimeoutError'));
  }, limit);
  const sources = options.signal ? [options.signal, scope.signal] : [scope.signal];
  const follow = (): void => {
    const aborted = sources.find((source) => source.aborted);
    if (aborted) controller.abort(aborted.reason);
  };
  // A caller may give one signal to any number of waits.
  setMaxListeners(0, ...sources);
  for (const source of sources) source.addEventListener('abort', follow);
  follow();

  const shortenedBy = available < asked ? limiting?.deadlineName : undefined;
  const elapsed = (): number => performance.now() - started;
  return {
    signal: controller.signal,
    limit,
    shortenedBy,
    description: formatDuration(limit) + (shortenedBy ? `, all that ${shortenedBy} left` : ''),
    spare: left - limit,
    get expired() {
      return expired;
    },
    elapsed,
    overload: () => overloadDuring(Date.now() - elapsed(), Date.now()),
    cancel() {
      cancelLimit();
      for (const source of sources) source.removeEventListener('abort', follow);
    },
  };
}

/** Settles as `work` does, or rejects as soon as `signal` aborts, even if the work ignores it. */
export function abortable<T>(work: T | PromiseLike<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    void Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Runs `work` as a step with a deadline. On timeout, `explain` adds what was seen until then. */
export function within<T>(
  title: string,
  options: WaitOptions,
  work: (signal: AbortSignal) => Promise<T>,
  explain?: () => string,
): Promise<T> {
  return step(title, async () => {
    const deadline = startDeadline(options);
    try {
      return await abortable(work(deadline.signal), deadline.signal);
    } catch (error) {
      if (!deadline.expired) throw error;
      const headline = `${title} timed out after ${formatDuration(deadline.limit)}`;
      throw new TimeLimitError(headline, deadline.limit, explain?.(), { cause: error });
    } finally {
      deadline.cancel();
    }
  });
}

/**
 * Runs `work` in a scope with a deadline, so that the waits inside it share that time and need no timeouts of their
 * own. Unlike `within`, it lets the work end first. `title` completes "could not".
 */
export async function withDeadline<T>(
  { title, deadlineName }: { title: string; deadlineName: string },
  options: WaitOptions,
  work: () => Promise<T>,
): Promise<T> {
  const deadline = startDeadline(options);
  const scope = currentScope().child(title);
  // The waits end at the limit and explain themselves; the abort that follows is for a command that hangs.
  const grace = Math.min(TIME_TO_EXPLAIN, deadline.limit);
  if (!deadline.shortenedBy) {
    scope.deadline = Date.now() + deadline.limit + grace;
    scope.deadlineName = deadlineName;
  }
  const giveUp = (): void =>
    scope.abort(new TimeLimitError(`could not ${title} in ${formatDuration(deadline.limit)}`, deadline.elapsed()));
  let cancelGrace: (() => void) | undefined;
  const onAbort = (): void => {
    if (deadline.expired) cancelGrace = setLimit(giveUp, grace / 2);
    else scope.abort(deadline.signal.reason);
  };
  if (deadline.signal.aborted) onAbort();
  deadline.signal.addEventListener('abort', onAbort);
  try {
    return await scope.run(work);
  } finally {
    deadline.cancel();
    cancelGrace?.();
    await scope.close();
  }
}
