import * as v from 'valibot';
import { checkArguments, is, oneOf } from '../text/index.js';
import { currentScope, type StepKind } from './scope.js';

const PARAMETERS = { title: is.name, fn: is.callback, kind: v.optional(oneOf('step', 'wait', 'fault')) };

let lastId = 0;

/** Opens a step on the current test's timeline, and returns the function that ends it. */
export function startStep(title: string, kind: StepKind = 'step'): (error?: unknown) => void {
  const scope = currentScope();
  const id = ++lastId;
  scope.emit({ type: 'step-start', id, kind, title, time: Date.now() });
  return (error) => scope.emit({ type: 'step-end', id, time: Date.now(), error });
}

/** Shows `fn` as a named step in the trace of a failed test. */
export async function step<T>(title: string, fn: () => T | Promise<T>, kind: StepKind = 'step'): Promise<T> {
  checkArguments('step', arguments, PARAMETERS);
  const end = startStep(title, kind);
  try {
    const result = await fn();
    end();
    return result;
  } catch (error) {
    end(error);
    throw error;
  }
}

const cutOffCalls = new WeakMap<AbortSignal, Set<string>>();

/** Notes a call that was too small to be a step, and that `signal` has cut off, so that a forgotten `await` can be named. */
export function noteCutOff(signal: AbortSignal, title: string): void {
  cutOffCalls.set(signal, (cutOffCalls.get(signal) ?? new Set<string>()).add(title));
}

export const callsCutOffBy = (signal: AbortSignal): string[] => [...(cutOffCalls.get(signal) ?? [])];
