import type { KubernetesObject } from '@kubernetes/client-node';
import type { Lane, Phase } from './model.js';

type LaneFacts = Omit<Lane, 'states' | 'place' | 'depth' | 'mentioned'> & { uid: string; apiVersion?: string };

/** All that is known of one object. */
export interface ObjectHistory<T = KubernetesObject> extends LaneFacts {
  namespace?: string;
  /** Never empty. */
  states: { time: number; object: T }[];
}

/** A lane that has not yet been put in order. */
export interface DraftLane extends LaneFacts {
  place: string;
  owner?: string;
  states: (Phase & { time: number; object: unknown })[];
}

export function latest<T>({ states }: ObjectHistory<T>): T {
  return states.at(-1)!.object;
}

export function ownerOf({ metadata }: KubernetesObject): string | undefined {
  const owners = metadata?.ownerReferences ?? [];
  return (owners.find(({ controller }) => controller) ?? owners[0])?.uid;
}

/** Whether a text, such as an error's message, holds a name as a whole word. */
export function mentionsOf(text: string): (name: string) => boolean {
  const words = new Set(text.match(/[a-z0-9]([a-z0-9.-]*[a-z0-9])?/gi));
  return (name) => words.has(name);
}
