import { overloadDuring } from './overload.js';

/** An operation, an undo or a fault ran out of time. The message says so if the machine was overloaded meanwhile. */
export class TimeLimitError extends Error {
  override readonly name: string = 'TimeLimitError';

  constructor(headline: string, elapsed: number, seen?: string, options?: ErrorOptions) {
    const details = [seen, overloadDuring(Date.now() - elapsed, Date.now())].filter(Boolean);
    super(details.length > 0 ? `${headline}\n\n${details.join('\n\n')}\n` : headline, options);
  }
}
