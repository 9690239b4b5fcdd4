import { inspect, types } from 'node:util';

/** Bad usage, bad input or an environment that cannot be set up. The command exits 2 and prints no stack. */
export class SetupError extends Error {
  override readonly name: string = 'SetupError';

  constructor(
    /** What is wrong, without the fix. */
    readonly problem: string,
    /** What to do about it. */
    readonly fix?: string,
    options?: ErrorOptions,
  ) {
    super(fix ? `${problem}\n  fix: ${fix}` : problem, options);
  }
}

/** Under jest, Node's own errors are of another realm than the test's `Error`. */
export const isError = (value: unknown): value is Error => value instanceof Error || types.isNativeError(value);

export function messageOf(error: unknown): string {
  if (typeof error === 'string') return error;
  if (!isError(error)) return inspect(error);
  // Node reports a refused connection to a dual-stack name as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error.message || error.name;
}

export function asError(thrown: unknown): Error {
  return isError(thrown) ? thrown : new Error(messageOf(thrown));
}

/** For `.catch()`: an error that `isExpected` becomes `undefined`, and any other is thrown again. */
export function unless(isExpected: (error: unknown) => boolean): (error: unknown) => undefined {
  return (error) => {
    if (!isExpected(error)) throw error;
  };
}

export function throwAll(failures: unknown[]): void {
  if (failures.length > 1) throw new AggregateError(failures, failures.map(messageOf).join('\n'));
  if (failures.length === 1) throw failures[0];
}
