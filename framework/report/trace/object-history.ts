import type { KubernetesObject } from '@kubernetes/client-node';
import type { Lane, LaneEvent, Log, Phase } from './model.js';

/** All that is known of one object. */
export interface ObjectHistory<T = KubernetesObject> {
  uid: string;
  apiVersion?: string;
  kind: string;
  name: string;
  namespace?: string;
  /** Never empty. */
  states: { time: number; object: T }[];
  deletedAt?: number;
  recorded: boolean;
  events: LaneEvent[];
  logs: Log[];
  missing?: Lane['missing'];
}

/** A lane that has not yet been put in order. */
export interface DraftLane extends Omit<Lane, 'states' | 'depth' | 'mentioned'> {
  uid: string;
  apiVersion?: string;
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
