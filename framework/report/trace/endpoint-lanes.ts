import type { KubernetesObject, V1Endpoints, V1EndpointSlice } from '@kubernetes/client-node';
import type { Phase } from './model.js';
import type { ObjectHistory, DraftLane } from './object-history.js';

interface Entry extends Phase {
  address: string;
  pod?: string;
  object: unknown;
}

const ready: Phase = { label: 'ready', tone: 'ready' };
const notReady: Phase = { label: 'not ready', tone: 'unready' };

function sliceEntries({ endpoints }: V1EndpointSlice): Entry[] {
  return (endpoints ?? []).map((object) => {
    const { conditions = {}, addresses, targetRef } = object;
    const draining: Phase = { label: conditions.serving ? 'terminating, serving' : 'terminating', tone: 'terminating' };
    const phase = conditions.ready !== false ? ready : conditions.terminating ? draining : notReady;
    return { ...phase, address: addresses[0] ?? '', pod: targetRef?.uid, object };
  });
}

function endpointsEntries({ subsets }: V1Endpoints): Entry[] {
  return (subsets ?? []).flatMap(({ addresses = [], notReadyAddresses = [] }) =>
    [...addresses, ...notReadyAddresses].map((object, index) => ({
      ...(index < addresses.length ? ready : notReady),
      address: object.ip,
      pod: object.targetRef?.uid,
      object,
    })),
  );
}

function entriesOf(object: KubernetesObject): Entry[] {
  if (object.apiVersion === 'discovery.k8s.io/v1') return sliceEntries(object as V1EndpointSlice);
  return object.apiVersion === 'v1' && object.kind === 'Endpoints' ? endpointsEntries(object) : [];
}

/** A lane for each stay of an address in an EndpointSlice or Endpoints object, to be drawn right under its pod. */
export function endpointLanes(source: ObjectHistory, isKnown: (uid: string) => boolean): DraftLane[] {
  const lanes: DraftLane[] = [];
  const open = new Map<string, DraftLane>();

  for (const { time, object } of source.states) {
    const entries = new Map(entriesOf(object).map((entry) => [`${entry.address} ${entry.pod}`, entry]));
    for (const [key, lane] of open) {
      if (entries.has(key)) continue;
      lane.deletedAt = time;
      open.delete(key);
    }
    for (const [key, { address, pod, ...state }] of entries) {
      const lane = open.get(key) ?? {
        uid: `${source.uid} ${lanes.length}`,
        owner: pod && isKnown(pod) ? pod : source.uid,
        kind: 'endpoint',
        name: address,
        place: `${source.kind} ${source.name}`,
        recorded: source.recorded,
        states: [],
        events: [],
        logs: [],
      };
      if (!open.has(key)) lanes.push(lane);
      open.set(key, lane);
      const last = lane.states.at(-1);
      const isSame = last?.label === state.label && JSON.stringify(last.object) === JSON.stringify(state.object);
      if (!isSame) lane.states.push({ ...state, time });
    }
  }
  for (const lane of open.values()) lane.deletedAt = source.deletedAt;
  return lanes;
}
