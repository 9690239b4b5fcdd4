// The CNI repair oracle: a pure function from what a test observed to findings.
//
// observation.ts reduces each pod's history to a summary: whether it was ever broken, and whether it was repaired,
// deleted or labelled. The rules here hold the summaries against the mode in force, and then hold the controller's
// own reports (events and counter) against the summaries, so that a controller cannot pass by claiming success. Calls
// and permissions are judged by themselves.
import { checkArguments } from '#arguments';
import type { Finding } from '../../support/index.js';
import {
  modeInForce,
  observationSchema,
  REPAIR_MODES,
  summarizePods,
  validationOf,
  type BaseRepairContract,
  type Observation,
  type PodSummary,
  type RepairFinding,
  type RepairMode,
  type RepairObservation,
} from './observation.js';

export function judgeCall({ pod, ip, redirected, error }: NonNullable<RepairObservation['calls']>[number]): Finding[] {
  const fault = error === undefined ? 'is not redirected' : `gets no answer: ${error}`;
  const message = `${ip.includes(':') ? 'IPv6' : 'IPv4'} traffic to pod ${pod} (${ip}) ${fault}`;
  return redirected ? [] : [{ rule: 'redirected', message }];
}

/** Judges what a CNI repair system did. It is pure, and shares no code with any controller. */
export function judgeCniRepair(seen: RepairObservation<BaseRepairContract>): RepairFinding[] {
  checkArguments('judgeCniRepair', arguments, { seen: observationSchema });
  const summaries = summarizePods(seen);
  return [
    ...summaries.flatMap((summary) => [...judgePod(summary, seen)]),
    ...(seen.calls ?? []).flatMap(judgeCall),
    ...judgeEvents(summaries, seen),
    ...judgeCounts(summaries, seen),
    ...judgeAccess(seen),
  ];
}

/** The modes whose effect shows on this pod. */
function actionsOn(summary: PodSummary): RepairMode[] {
  const shows = {
    repair: summary.repairs > 0,
    delete: summary.deleted,
    label: summary.labellings > 0,
  };
  return REPAIR_MODES.filter((mode) => shows[mode]);
}

const DONE = { repair: 'repaired', delete: 'deleted', label: 'labelled' };

function* judgeLabel({ name, last, labellings }: PodSummary, { key, value }: { key: string; value: string }) {
  const actual = last.metadata?.labels?.[key];
  if (labellings > 1) yield `pod ${name} was labelled ${labellings} times`;
  if (actual !== value) yield `pod ${name} has ${key}=${actual ?? '(removed)'}, not ${value}`;
  for (const { manager, subresource, fieldsV1 } of last.metadata?.managedFields ?? []) {
    if (subresource !== 'status' && JSON.stringify(fieldsV1 ?? {}).includes(`"f:${key}"`)) {
      yield `${manager} labelled pod ${name} through pods, not pods/status`;
    }
  }
}

function* judgePod(summary: PodSummary, seen: Observation): Iterable<RepairFinding> {
  const mode = modeInForce(seen.settings);
  const actions = actionsOn(summary);
  for (const action of actions) {
    const did = `pod ${summary.name} was ${DONE[action]}`;
    if (summary.exemption) yield { rule: 'left-alone', message: `${did}, though ${summary.exemption}` };
    else if (action !== mode) yield { rule: 'precedence', message: `${did}, though the mode is ${mode ?? 'off'}` };
  }
  const isDue = mode === 'repair' ? summary.awaitsRepair : mode && !summary.exemption && !actions.includes(mode);
  if (mode && isDue && !summary.gone) {
    const restarts = validationOf(summary.last, seen.contract)?.restartCount;
    const brokeAgain = summary.repairs > 0;
    const fault = `was not ${DONE[mode]}${brokeAgain ? ' when it broke again' : ''}`;
    const message = `broken pod ${summary.name} ${fault}; its validation was restarted ${restarts} times`;
    yield { rule: 'dealt-with', message, ...(brokeAgain && { brokeAgain }) };
  }
  if (summary.labellings > 0 && seen.contract.label) {
    for (const message of judgeLabel(summary, seen.contract.label)) yield { rule: 'label', message };
  }
}

function* judgeEvents(summaries: PodSummary[], { contract, events }: Observation): Iterable<Finding> {
  if (!events) return;
  for (const summary of summaries) {
    for (const mode of REPAIR_MODES) {
      const reason = contract.events[mode];
      if (!reason) continue;
      const count = events
        .filter((event) => event.involvedObject.uid === summary.uid && event.reason === reason)
        .reduce((sum, event) => sum + (event.series?.count ?? event.count ?? 1), 0);
      const acted = actionsOn(summary).includes(mode);
      // A controller may delete a terminating pod again, but it must skip a labelled one.
      if (acted ? count === 0 || (mode === 'label' && count > 1) : count > 0) {
        const message = `pod ${summary.name} has ${count} ${reason} events, but should have ${acted ? 'one' : 'none'}`;
        yield { rule: 'event', message };
      }
    }
  }
}

function* judgeCounts(summaries: PodSummary[], { settings, counts }: Observation): Iterable<Finding> {
  if (!counts) return;
  const inForce = modeInForce(settings);
  for (const mode of REPAIR_MODES) {
    const samples = counts.filter(({ type, result }) => type === mode && (mode !== inForce || result === 'success'));
    const counted = samples.reduce((sum, { value }) => sum + value, 0);
    const pods = summaries.filter((summary) => actionsOn(summary).includes(mode)).length;
    const repairs = summaries.reduce((sum, summary) => sum + summary.repairs, 0);
    // A controller may delete a terminating pod again, and count that too. A new sandbox may need a repair, or may
    // only look so for a moment, through the last state of the old one's validation.
    const most = { repair: repairs, delete: pods > 0 ? Infinity : 0, label: pods }[mode];
    if (mode !== inForce) {
      if (counted > 0) yield { rule: 'precedence', message: `the counter shows ${counted} tries of ${mode} mode` };
    } else if (counted < pods || counted > most) {
      yield { rule: 'counter', message: `the counter shows ${counted} successes of ${mode}, the pods show ${pods}` };
    }
  }
}

const USUAL = {
  always: ['get pods', 'list pods', 'watch pods', 'create events', 'patch events'],
  repair: [],
  delete: ['delete pods'],
  label: ['patch pods/status', 'update pods/status'],
};
const NEVER = [
  ...['create', 'patch', 'update', 'deletecollection'].map((verb) => `${verb} pods`),
  'create pods/exec',
  'create pods/eviction',
  'delete events',
  'create pods/attach',
  'patch pods/ephemeralcontainers',
  ...['get', 'list', 'watch'].map((verb) => `${verb} secrets`),
  ...['patch', 'update', 'delete'].map((verb) => `${verb} nodes`),
];

/** What the controller's account needs in a mode, or with repair off. */
export function permissionsNeeded({ permissions }: BaseRepairContract, mode: RepairMode | undefined): string[] {
  return (['always', mode] as const).flatMap((key) => (key ? (permissions?.[key] ?? USUAL[key]) : []));
}

/** Everything that the rule asks about. */
export function permissionsToCheck(contract: BaseRepairContract): string[] {
  const declared = REPAIR_MODES.flatMap((mode) => permissionsNeeded(contract, mode));
  return [...new Set([...Object.values(USUAL).flat(), ...NEVER, ...declared])];
}

function* judgeAccess({ contract, settings, access = [] }: Observation): Iterable<Finding> {
  const mode = modeInForce(settings);
  const needed = permissionsNeeded(contract, mode);
  for (const { permission, allowed } of access) {
    if (allowed === needed.includes(permission)) continue;
    const fault = allowed ? `may ${permission}, which it does not need` : `may not ${permission}`;
    yield { rule: 'access', message: `in ${mode ?? 'no'} mode the controller ${fault}` };
  }
}
