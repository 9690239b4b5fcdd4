import { currentScope, type Scope } from '../scope/index.js';

/** Returns whether it took the error; otherwise mocha gets it. */
type Claim = (error: unknown) => boolean;

const claims = new WeakMap<Scope, Claim>();
let listening = false;

function isCausedBy(error: unknown, reason: unknown, depth = 0): boolean {
  return error === reason || (depth < 10 && error instanceof Error && isCausedBy(error.cause, reason, depth + 1));
}

function claim(error: unknown, scope: Scope | undefined): boolean {
  if (!scope) return false;
  // What a failed test left running rejects when its scope ends. That is no second failure.
  if (scope.signal.aborted && isCausedBy(error, scope.signal.reason)) return true;
  return claims.get(scope)?.(error) ?? claim(error, scope.parent);
}

/**
 * Sends `scope`'s unhandled rejections and uncaught exceptions to `handler`. Mocha blames whichever test is current,
 * which may be another one, and some of its versions ignore unhandled rejections.
 */
export function claimStrayErrors(scope: Scope, handler: Claim): void {
  claims.set(scope, handler);
  if (listening) return;
  listening = true;
  // A listener could not keep the event from mocha's.
  const emitter: NodeJS.EventEmitter = process;
  const emit = emitter.emit.bind(emitter);
  emitter.emit = (event, ...values: unknown[]) => {
    const isStray = event === 'unhandledRejection' || event === 'uncaughtException';
    return (isStray && claim(values[0], currentScope())) || emit(event, ...values);
  };
}
