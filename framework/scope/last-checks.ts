// A search for races asks again, once the controller has gone quiet, for whatever its scenario waited for last. Each
// wait leaves here a way to do that, if its scope keeps such checks. Outside of a search that costs one look-up.
import { isCalledByFramework } from './call-site.js';
import { currentScope, type Scope } from './scope.js';

/** Rejects if what a wait saw is no longer so. */
export type Recheck = () => Promise<unknown>;

const kept = new WeakMap<Scope, Set<{ scope: Scope; recheck: Recheck }>>();
const checksOf = (scope?: Scope): ReturnType<typeof kept.get> => scope && (kept.get(scope) ?? checksOf(scope.parent));

/** Keeps the last checks of `scope` and its children. The returned function makes them again. */
export function keepLastChecks(scope: Scope): () => Promise<void> {
  kept.set(scope, new Set());
  return async () => {
    for (const check of [...(kept.get(scope) ?? [])]) if (!check.scope.signal.aborted) await check.recheck();
  };
}

/**
 * To be called as a wait begins, and its result once the wait has passed. That replaces the `earlier` checks, which had
 * passed before it began, so that waits side by side all stay. One that has waits inside it replaces `all`.
 */
export function beginCheck(replaces: 'earlier' | 'all' | 'none' = 'earlier'): (recheck: Recheck) => void {
  const scope = currentScope();
  const checks = checksOf(scope);
  // Our own waits, such as an apply's or a fault's, are not the scenario's, and some of them act.
  if (!checks || scope.isUndo || isCalledByFramework()) return () => undefined;
  const earlier = [...checks];
  return (recheck) => {
    if (replaces === 'all') checks.clear();
    if (replaces === 'earlier') for (const check of earlier) checks.delete(check);
    checks.add({ scope, recheck });
  };
}
