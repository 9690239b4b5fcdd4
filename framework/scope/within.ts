import { formatDuration } from '../text/index.js';
import { abortable, startDeadline, TIME_TO_EXPLAIN, type WaitOptions } from './deadline.js';
import { currentScope } from './scope.js';
import { step } from './step.js';
import { TimeLimitError } from './time-limit-error.js';

const DEFAULT_TIMEOUT = 60_000;

/** Runs `work` as a step with a deadline. On timeout, `explain` adds what was seen until then. */
export function within<T>(
  title: string,
  options: WaitOptions,
  work: (signal: AbortSignal) => Promise<T>,
  explain?: () => string,
): Promise<T> {
  return step(title, async () => {
    const deadline = startDeadline(options, DEFAULT_TIMEOUT);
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
  const deadline = startDeadline(options, DEFAULT_TIMEOUT);
  const scope = currentScope().child(title);
  // The waits end at the limit and explain themselves; the abort that follows is for a command that hangs.
  const grace = Math.min(TIME_TO_EXPLAIN, deadline.limit);
  if (!deadline.shortenedBy) {
    scope.deadline = Date.now() + deadline.limit + grace;
    scope.deadlineName = deadlineName;
  }
  const giveUp = (): void =>
    scope.abort(new TimeLimitError(`could not ${title} in ${formatDuration(deadline.limit)}`, deadline.elapsed()));
  let timer: NodeJS.Timeout | undefined;
  const onAbort = (): void => {
    if (deadline.expired) timer = setTimeout(giveUp, grace / 2);
    else scope.abort(deadline.signal.reason);
  };
  if (deadline.signal.aborted) onAbort();
  deadline.signal.addEventListener('abort', onAbort);
  try {
    return await scope.run(work);
  } finally {
    deadline.cancel();
    clearTimeout(timer);
    await scope.close();
  }
}
