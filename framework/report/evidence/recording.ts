import type { KubernetesObject } from '@kubernetes/client-node';
import { type Biography, latest } from '../trace/draft.js';
import type { Gaps } from './gaps.js';
import { limits } from './limits.js';

/** The states of a cluster's objects. It keeps references and copies nothing, so that a passing test pays little. */
export class Recording {
  readonly objects = new Map<string, Biography>();
  private states = 0;

  constructor(private readonly gaps: Gaps) {}

  /** Returns the object's biography, unless this state is known already or there is no room. */
  add(object: KubernetesObject, time: number, recorded: boolean): Biography | undefined {
    const { uid = '', name = '', namespace, resourceVersion } = object.metadata ?? {};
    const known = this.objects.get(uid);
    if (known && (!recorded || latest(known).metadata?.resourceVersion === resourceVersion)) return undefined;
    if (!known && this.objects.size >= limits.objects) {
      this.gaps.add(`only the first ${limits.objects} objects are in the trace`);
      return undefined;
    }

    const biography = known ?? {
      uid,
      kind: object.kind ?? '',
      name,
      namespace,
      recorded,
      states: [],
      events: [],
      logs: [],
    };
    this.objects.set(uid, biography);
    biography.states.push({ time, object });
    const isFull = ++this.states > limits.states || biography.states.length > limits.statesPerObject;
    if (isFull && biography.states.length > 2) {
      // The first state and the latest ones say the most. But a first list of addresses would seem to last too long.
      biography.states.splice(biography.kind.startsWith('Endpoint') ? 0 : 1, 1);
      this.states--;
      this.gaps.add(`early states of a ${biography.kind} that changed very often were dropped`);
    }
    return biography;
  }

  remove({ metadata }: KubernetesObject, time: number): void {
    const biography = this.objects.get(metadata?.uid ?? '');
    if (biography) biography.deletedAt ??= time;
  }
}
