import { setImmediate as nextTurn } from 'node:timers/promises';
import { callsCutOffBy, currentScope, type Scope } from '../scope/index.js';
import { ForgottenAwaitError } from './failure-message.js';

/** Returns whether it took the error; otherwise mocha gets it. */
type Claim = (error: unknown) => boolean;

const claims = new WeakMap<Scope, Claim>();
const withUnawaitedCalls = new WeakSet<Scope>();
let listening = false;

function isCausedBy(error: unknown, reason: unknown, depth = 0): boolean {
  return error === reason || (depth < 10 && error instanceof Error && isCausedBy(error.cause, reason, depth + 1));
}

function claim(error: unknown, scope: Scope | undefined): boolean {
  if (!scope) return false;
  if (scope.signal.aborted && isCausedBy(error, scope.signal.reason)) {
    // What a test left running rejects when its scope ends. After a failure, that is no second one.
    for (let one: Scope | undefined = scope; one; one = one.parent) {
      if (one.signal.reason === scope.signal.reason) withUnawaitedCalls.add(one);
    }
    return true;
  }
  return claims.get(scope)?.(error) ?? claim(error, scope.parent);
}

/**
 * To be asked once `scope` has closed. Its end rejects every call that is still running, of whatever sort. A rejection
 * that nobody handles is a forgotten `await`, whereas work that is meant to run in the background catches its own.
 */
export async function findUnawaitedCalls(scope: Scope): Promise<ForgottenAwaitError | undefined> {
  // A request learns of its abort in one turn, and Node reports the rejection by the next.
  await nextTurn();
  await nextTurn();
  if (!withUnawaitedCalls.has(scope)) return undefined;
  const titles = callsCutOffBy(scope.signal);
  return new ForgottenAwaitError((titles.length > 0 ? titles : ['a call to the cluster']).map((title) => ({ title })));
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
