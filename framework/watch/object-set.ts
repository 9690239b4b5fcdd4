import type { KubernetesObject } from '@kubernetes/client-node';
import { uidOf } from '../objects/index.js';

/** What happened to one object. */
export interface Change<T> {
  /** When it was seen, in milliseconds since the epoch. */
  time: number;
  /** Entering and leaving the selector count as `added` and `deleted`. */
  type: 'added' | 'modified' | 'deleted';
  /** As it was after the change, or last seen. */
  object: T;
  /** As it was before, unless it was added. */
  previous?: T;
}

/** Objects by UID, in no promised order. They lie in an array, since checks ask for one at every change. */
export class ObjectSet<T extends KubernetesObject> {
  private readonly objects: T[];
  private readonly places: Map<string, number>;

  constructor(objects: readonly T[] = []) {
    this.objects = [...objects];
    this.places = new Map(objects.map((object, place) => [uidOf(object), place]));
  }

  get size(): number {
    return this.objects.length;
  }

  get(uid: string): T | undefined {
    return this.objects[this.places.get(uid) ?? this.size];
  }

  /** A copy, so that a check may sort or keep it. */
  toArray(): T[] {
    return this.objects.slice();
  }

  apply({ type, object }: Change<T>): void {
    const uid = uidOf(object);
    const place = this.places.get(uid);
    if (type !== 'deleted') return this.put(object, place ?? this.size);
    if (place === undefined) return;
    this.places.delete(uid);
    const last = this.objects.pop() as T;
    if (place < this.size) this.put(last, place);
  }

  /** What must have happened to get from here to `later`. Deletions come first, since a name is reused only after one. */
  changesTo(later: readonly T[]): Change<T>[] {
    const time = Date.now();
    const remaining = new Set(later.map(uidOf));
    const gone = this.objects.filter((object) => !remaining.has(uidOf(object)));
    const changes = gone.map((object): Change<T> => ({ time, type: 'deleted', object, previous: object }));
    for (const object of later) {
      const previous = this.get(uidOf(object));
      if (!previous) changes.push({ time, type: 'added', object });
      else if (previous.metadata?.resourceVersion !== object.metadata?.resourceVersion) {
        changes.push({ time, type: 'modified', object, previous });
      }
    }
    return changes;
  }

  private put(object: T, place: number): void {
    this.objects[place] = object;
    this.places.set(uidOf(object), place);
  }
}
