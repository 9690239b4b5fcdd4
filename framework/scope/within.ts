import { formatDuration } from '../text/index.js';
import { abortable, startDeadline, type WaitOptions } from './deadline.js';
import { step } from './step.js';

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
      const seen = explain?.();
      const message = `${title} timed out after ${formatDuration(deadline.limit)}${seen ? `\n\n${seen}\n` : ''}`;
      throw new Error(message, { cause: error });
    } finally {
      deadline.cancel();
    }
  });
}
