// An intercepted controller is a lane, with its disturbances and its requests under it. The proxy keeps no body, header
// or query, so no Secret and no token can get here. A shared controller works for many tests, and only what concerns
// this one's namespaces is shown.
import type { ControllerRequest, Crash, Disturbance } from '../../races/index.js';
import { plural, redact } from '../../text/index.js';
import type { Phase } from './model.js';
import type { DraftLane } from './object-history.js';

/** The part of a proxy's log that the trace reads. */
export interface TracedTraffic {
  controller: string;
  requests: readonly ControllerRequest[];
  disturbances: readonly (Disturbance & Partial<Crash> & { armedAt: number })[];
}

interface Test {
  start: number;
  failedAt: number;
  namespaces?: string[];
}

type States = DraftLane['states'];

const MOST_REQUESTS = 2_000;

function outcomeOf({ status, endedAt, disturbed }: ControllerRequest): string {
  return [status ?? (!disturbed && (endedAt ? 'no answer' : 'open')), disturbed].filter(Boolean).join(', ');
}

function phaseOf(request: ControllerRequest): Phase {
  const { verb, method, name = '', status = 0, disturbed, isWrite } = request;
  const label = `${verb === 'list' || verb === 'watch' ? verb : method} ${name && `${name} `}→ ${outcomeOf(request)}`;
  return { label, tone: disturbed ? 'terminating' : status >= 400 ? 'unready' : isWrite ? 'finished' : 'plain' };
}

function detailsOf(request: ControllerRequest): object {
  const { title, path, status, disturbed, time, endedAt } = request;
  return { request: title, path, status, disturbed, milliseconds: endedAt && endedAt - time };
}

function disturbanceStates(one: TracedTraffic['disturbances'][number], { failedAt }: Test): States {
  const { title, armedAt, reachedAt, releasedAt, request, nextWrite } = one;
  const object = { disturbance: title, struck: request && detailsOf(request), nextWrite: nextWrite?.title };
  const states: States = [
    { time: armedAt, label: `armed to ${title}`, tone: 'pending', object: { disturbance: title } },
  ];
  if (request && reachedAt) {
    states.push({ time: reachedAt, label: `${request.title}: ${request.disturbed}`, tone: 'terminating', object });
  }
  if (releasedAt && releasedAt <= failedAt) {
    const phase: Phase = request
      ? { label: `over: ${title}`, tone: 'plain' }
      : { label: `never reached: ${title}`, tone: 'unready' };
    states.push({ ...phase, time: releasedAt, object });
  }
  return states;
}

export function trafficLanes(traffic: TracedTraffic, index: number, test: Test): DraftLane[] {
  const { start, failedAt, namespaces = [] } = test;
  const isOurs = ({ namespace }: ControllerRequest): boolean =>
    !namespace || namespaces.length === 0 || namespaces.includes(namespace);
  const isWorthShowing = ({ resource, verb }: ControllerRequest): boolean =>
    !['', 'leases', 'events'].includes(resource) && verb !== 'watch';
  const all = traffic.requests.filter(
    (one) => one.time >= start && one.time <= failedAt && isOurs(one) && (one.disturbed ?? isWorthShowing(one)),
  );
  const requests = all.slice(-MOST_REQUESTS);
  const disturbances = traffic.disturbances.filter(
    ({ releasedAt = Infinity, request }) => releasedAt >= start && (!request || isOurs(request)),
  );

  const uid = `controller ${index}`;
  const lane = (kind: string, name: string, states: States, logged: ControllerRequest[] = []): DraftLane => {
    const lines = logged.map((one) => `${new Date(one.time).toISOString()} ${one.title} → ${outcomeOf(one)}\n`);
    const note = all.length > requests.length ? `only the last ${MOST_REQUESTS} requests are in the trace` : undefined;
    return {
      uid: `${uid} ${kind} ${name}`,
      owner: uid,
      kind,
      // A lane's name is not masked later, and a command's argument may be a secret.
      name: redact(name),
      place: 'the proxy',
      recorded: true,
      states: states.map((state) => ({ ...state, time: Math.max(start, state.time) })),
      events: [],
      logs: lines.length > 0 ? [{ title: 'requests', text: lines.join(''), note }] : [],
    };
  };
  const whole = { time: start, label: plural(all.length, 'request'), object: { controller: traffic.controller } };
  return [
    { ...lane('controller', traffic.controller, [{ ...whole, tone: 'plain' }], requests), uid, owner: undefined },
    ...disturbances.map((one) => lane('disturbance', one.title, disturbanceStates(one, test))),
    ...[...new Set(requests.map(({ resource }) => resource))].map((resource) => {
      const own = requests.filter((one) => one.resource === resource);
      const states = own.map((one) => ({ time: one.time, ...phaseOf(one), object: detailsOf(one) }));
      return lane('requests', resource, states, own);
    }),
  ];
}
