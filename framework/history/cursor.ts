import type { KubernetesObject } from '@kubernetes/client-node';
import { ObjectSet } from '../watch/index.js';
import type { Entry } from './recording.js';

export type Sets = Record<string, KubernetesObject[]>;

/** Walks through a recording, rebuilding the sets as they stood after each entry. */
export class Cursor {
  /** The entry that was applied last. */
  index = -1;
  private readonly bySource = new Map<string, ObjectSet<KubernetesObject>>();

  constructor(private readonly entries: readonly Entry[]) {}

  sets(): Sets {
    return Object.fromEntries(Array.from(this.bySource, ([source, objects]) => [source, objects.toArray()]));
  }

  moveTo(index: number): Entry {
    for (const { source, changes } of this.entries.slice(this.index + 1, index + 1)) {
      const objects = this.bySource.get(source) ?? new ObjectSet();
      this.bySource.set(source, objects);
      for (const change of changes) objects.apply(change);
    }
    this.index = index;
    return this.entries[index] as Entry;
  }
}
