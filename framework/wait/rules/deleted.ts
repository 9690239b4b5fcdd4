import type { KubernetesObject } from '@kubernetes/client-node';
import type { KindRef } from '../../api/index.js';
import { conditionsOf, isKind, isTerminating, NAMESPACE, uidOf } from '../../objects/index.js';
import { met, type Obstacle, type Rule, unmet } from './rule.js';

export function whyStillThere(object: KubernetesObject): Obstacle {
  if (!isTerminating(object)) return { object, why: 'nothing has asked for its deletion' };
  const finalizers = object.metadata?.finalizers ?? [];
  // A namespace says in its conditions what is left in it.
  const contents = isKind(object, NAMESPACE) ? conditionsOf(object).filter(({ status }) => status === 'True') : [];
  const reasons = [
    ...finalizers.map((name) => `the finalizer ${name} holds it`),
    ...contents.map(({ message }) => message),
  ];
  return { object, why: reasons.join('\n') || undefined };
}

/** For one wait: it remembers what matched, since leaving the selector looks like deletion and is not. */
export function areDeleted<T extends KubernetesObject>({ apiVersion, kind }: KindRef, isSelective: boolean): Rule<T> {
  const seen = new Set<string>();
  return (objects, context) => {
    for (const object of objects) seen.add(uidOf(object));
    const all = isSelective && seen.size > 0 ? context.related({ apiVersion, kind }) : objects;
    const left = objects.length > 0 ? objects : all?.filter((object) => seen.has(uidOf(object)));
    return left?.length === 0
      ? met([])
      : unmet('none left', `${(left ?? objects).length} left`, left?.map(whyStillThere));
  };
}
