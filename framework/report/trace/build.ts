// Turns the objects' histories into the trace's lanes. Each object is a lane under its owner, and each address of an
// EndpointSlice a lane under its pod. Families are ordered by how likely they are to explain the failure: disturbed,
// highlighted, named in the error, broken, recorded, the rest. Every state goes into one table that stores equal parts
// once.
import { endpointLanes } from './endpoint-lanes.js';
import { findingHighlights, highlightsOf, type TracedFinding } from './highlights.js';
import { type Lane, type Trace, traceVersion } from './model.js';
import { type ObjectHistory, type DraftLane, mentionsOf, ownerOf } from './object-history.js';
import { phaseOf } from './phases.js';
import { processLane } from './process-lanes.js';
import type { ProcessReport } from '../../os/index.js';
import { type TracedTraffic, trafficLanes } from './traffic-lanes.js';
import { ValueTable } from './value-table.js';
import { CONFIG_MAP, ENDPOINTS, POD, SERVICE, SERVICE_ACCOUNT, isKind } from '../../objects/index.js';

export type TraceInput = Omit<Trace, 'version' | 'lanes' | 'highlights' | 'values' | 'end'> & {
  objects: ObjectHistory[];
  findings?: TracedFinding[];
  processes?: ProcessReport[];
  traffic?: TracedTraffic[];
};

// Up to here siblings stay in the order of their birth, which tells the story best.
const mostInBirthOrder = 12;

/** A deletion usually repeats the state before it, under a new version. */
function statesOf({ states, deletedAt }: ObjectHistory): ObjectHistory['states'] {
  if (deletedAt === undefined) return states;
  const unversioned = (key: string, value: unknown) => (key === 'resourceVersion' ? undefined : value);
  const [before, last] = states.slice(-2).map(({ object }) => JSON.stringify(object, unversioned));
  return before === last ? states.slice(0, -1) : states;
}

function draftsOf(objects: ObjectHistory[]): DraftLane[] {
  const uids = new Set(objects.map(({ uid }) => uid));
  const services = new Map(
    objects.filter((one) => isKind(one, SERVICE)).map((one) => [`${one.namespace}/${one.name}`, one.uid]),
  );
  return objects.flatMap((one) => {
    const { namespace = '', ...rest } = one;
    const owner = isKind(one, ENDPOINTS)
      ? services.get(`${namespace}/${one.name}`)
      : one.states.map(({ object }) => ownerOf(object)).findLast(Boolean);
    const lane: DraftLane = {
      ...rest,
      place: namespace,
      owner: owner && uids.has(owner) ? owner : undefined,
      states: statesOf(one).map((state) => ({ ...state, ...phaseOf(state.object) })),
    };
    return [lane, ...endpointLanes(one, (uid) => uids.has(uid))];
  });
}

/** Kind by kind, with the many pods last, and then by birth. */
function usualOrder(a: DraftLane, b: DraftLane): number {
  const group = ({ kind, place }: DraftLane) => (kind === 'endpoint' ? place : kind);
  const born = ({ states }: DraftLane) => states[0]?.time ?? 0;
  return Number(isKind(a, POD)) - Number(isKind(b, POD)) || group(a).localeCompare(group(b)) || born(a) - born(b);
}

/** Every namespace has these, and they say nothing. */
function isInEveryNamespace(one: ObjectHistory): boolean {
  return isKind(one, CONFIG_MAP)
    ? one.name === 'kube-root-ca.crt'
    : isKind(one, SERVICE_ACCOUNT) && one.name === 'default';
}

/** Turns what was recorded into lanes, with what most likely explains the failure on top. */
export function buildTrace({ objects, findings = [], processes = [], traffic = [], ...facts }: TraceInput): Trace {
  const drafts = draftsOf(objects.filter((one) => !isInEveryNamespace(one)));
  drafts.push(...processes.map((report, index) => processLane(report, index, facts.start)));
  drafts.push(...traffic.flatMap((one, index) => trafficLanes(one, index, facts)));
  const families = new Map<string | undefined, DraftLane[]>();
  for (const lane of drafts) families.set(lane.owner, families.get(lane.owner)?.concat(lane) ?? [lane]);
  const children = (lane: DraftLane) => families.get(lane.uid) ?? [];

  const end = drafts.reduce(
    (last, lane) => Math.max(last, lane.deletedAt ?? lane.states.at(-1)?.time ?? 0),
    facts.failedAt,
  );
  const highlights = [...findingHighlights(findings, drafts, facts), ...highlightsOf(drafts, children, end)];
  const highlighted = new Set(highlights.flatMap(({ lanes }) => lanes));
  const mentions = mentionsOf(facts.error);
  const interest = (lane: DraftLane): number => {
    if (lane.place === '') return -1;
    if (lane.kind === 'disturbance') return 5;
    const isBroken = lane.states.at(-1)?.tone === 'broken';
    const own = highlighted.has(lane) ? 4 : mentions(lane.name) ? 3 : isBroken ? 2 : lane.recorded ? 1 : 0;
    return children(lane).reduce((most, child) => Math.max(most, interest(child)), own);
  };

  const depths = new Map<DraftLane, number>();
  const place = (siblings: DraftLane[], depth: number): void => {
    const isCrowd = depth === 0 || siblings.length > mostInBirthOrder;
    const rankOf = (lane: DraftLane) => (isCrowd ? interest(lane) : Number(highlighted.has(lane)));
    const ranked = siblings.map((lane) => ({ lane, rank: rankOf(lane) }));
    for (const { lane } of ranked.sort((a, b) => b.rank - a.rank || usualOrder(a.lane, b.lane))) {
      depths.set(lane, depth);
      place(children(lane), depth + 1);
    }
  };
  place(families.get(undefined) ?? [], 0);
  // Objects that own each other are under no root.
  for (const lane of drafts) if (!depths.has(lane)) depths.set(lane, 0);

  const table = new ValueTable();
  const indexes = new Map([...depths.keys()].map((lane, index) => [lane, index]));
  const lanes = [...depths].map(
    ([{ kind, name, place, states, deletedAt, recorded, events, logs, missing }, depth]): Lane => {
      const packed = states.map(({ time, label, tone, object }) => ({ time, label, tone, value: table.add(object) }));
      return {
        kind,
        name,
        place,
        depth,
        states: packed,
        deletedAt,
        recorded,
        mentioned: mentions(name),
        events,
        logs,
        missing,
      };
    },
  );
  return {
    version: traceVersion,
    ...facts,
    end,
    lanes,
    highlights: highlights.map((one) => ({ ...one, lanes: one.lanes.flatMap((lane) => indexes.get(lane) ?? []) })),
    values: table.values,
  };
}
