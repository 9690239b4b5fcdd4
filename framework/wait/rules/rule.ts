// A rule is a pure function from the matching objects to a verdict. It does no I/O, so it is tested with plain objects.
// An unmet verdict lists obstacles, which become the paragraphs of the error. Mark one `hopeless` only if the cluster
// cannot get past it by itself, since that ends the wait at once.
import type { KubernetesObject } from '@kubernetes/client-node';
import type { KindRef } from '../../api/index.js';

/** An object that stands in the way, and why. */
export interface Obstacle {
  object: KubernetesObject;
  why?: string;
  fix?: string;
  /** Waiting cannot help. */
  hopeless?: boolean;
}

export type Trouble = Omit<Obstacle, 'object'>;

export interface Unmet {
  met: false;
  expected: string;
  found: string;
  obstacles: Obstacle[];
}

export type Verdict<T> = { met: true; objects: T[] } | Unmet;

/** When a crash loop ends a wait. */
export interface FailFastOptions {
  /** How many restarts make a crash loop: 3 by default. */
  restarts?: number;
  /** How long to wait before a crash loop counts: 30 s by default, or 0 if `restarts` is given. */
  after?: number;
}

/** What a rule may know besides the objects that it judges. */
export interface RuleContext {
  /** Every object of a kind in the same namespace, or undefined until they have been listed. */
  related<R extends KubernetesObject>(kind: KindRef): R[] | undefined;
  /** The same, but none for a user who may not list them. It is for kinds that only refine a verdict. */
  relatedIfAllowed<R extends KubernetesObject>(kind: KindRef): R[] | undefined;
  /** The restarts at which a crash loop is hopeless at this point of the wait. */
  crashLoopRestarts: number;
  /** Asks for a new verdict, for a rule that also follows something which no watch shows. */
  judgeAgain: () => void;
}

export type Rule<T> = (objects: T[], context: RuleContext) => Verdict<T>;

export const met = <T>(objects: T[]): Verdict<T> => ({ met: true, objects });

export const unmet = (expected: string, found: string, obstacles: Obstacle[] = []): Unmet => ({
  met: false,
  expected,
  found,
  obstacles,
});

/** A rule for at least one object, none of which is terminating or has an obstacle. */
export function everyObject<T extends KubernetesObject>(
  state: string,
  obstaclesOf: (object: T, context: RuleContext) => Obstacle[],
): Rule<T> {
  return (objects, context) => {
    if (objects.length === 0) return unmet(state, 'nothing matches');
    const obstacles = objects.map((object) =>
      object.metadata?.deletionTimestamp ? [{ object, why: 'it is being deleted' }] : obstaclesOf(object, context),
    );
    const fine = obstacles.filter(({ length }) => length === 0).length;
    return fine === objects.length ? met(objects) : unmet(state, `${fine} of ${objects.length}`, obstacles.flat());
  };
}
