// The body of a failed wait's message. Rules see only objects, so this asks the cluster for the rest: warning events,
// the last lines of failing containers, and near misses when nothing matched. It has a time budget, and never throws.
import type { CoreV1Event, KubernetesObject, V1PersistentVolumeClaim, V1Pod } from '@kubernetes/client-node';
import { type ApiClient, learnSecrets } from '../api/index.js';
import {
  containerStatusesOf,
  EVENT,
  isKind,
  nameOf,
  parseSelector,
  POD,
  SECRET,
  selectorText,
  summarize,
  uidOf,
  VOLUME_CLAIM,
} from '../objects/index.js';
import { firstOf, indent, messageOf } from '../text/index.js';
import { type Fetch, listAll, matcherOf } from '../watch/index.js';
import type { Obstacle } from './rules/rule.js';

const OBJECTS_SHOWN = 5;
const EVENTS_SHOWN = 3;
const LOG_LINES = 10;
const LOG_BYTES = 4_000;

const timeOf = (event: CoreV1Event): number => Number(event.lastTimestamp ?? event.eventTime ?? 0);

const listEvents = async (api: ApiClient, namespace: string | undefined, fieldSelector: string, signal: AbortSignal) =>
  (await listAll<CoreV1Event>(api, { ...EVENT, namespace }, { query: { fieldSelector }, signal })).items;

function eventLines(events: CoreV1Event[]): string[] {
  const lines = events
    .toSorted((a, b) => timeOf(a) - timeOf(b))
    .map(({ reason, message }) => `event: ${reason}: ${message?.trim()}`);
  return [...new Set(lines)].slice(-EVENTS_SHOWN);
}

/** A pod that waits for a claim says only that it is unbound. The reason is in the claim's events, not always a warning. */
async function claimLines(api: ApiClient, pod: V1Pod, signal: AbortSignal): Promise<string[]> {
  if (!isKind(pod, POD) || pod.status?.phase !== 'Pending') return [];
  const claims = (pod.spec?.volumes ?? []).flatMap(
    ({ name, persistentVolumeClaim, ephemeral }) =>
      persistentVolumeClaim?.claimName ?? (ephemeral ? `${nameOf(pod)}-${name}` : []),
  );
  if (claims.length === 0) return [];
  const where = { namespace: pod.metadata?.namespace };
  const [{ items: stored }, events] = await Promise.all([
    listAll<V1PersistentVolumeClaim>(api, { ...VOLUME_CLAIM, ...where }, { signal }),
    listEvents(api, where.namespace, `involvedObject.kind=${VOLUME_CLAIM.kind}`, signal),
  ]);
  return claims.flatMap((name) => {
    const claim = stored.find((one) => nameOf(one) === name);
    if (!claim) return `its claim ${name} does not exist`;
    if (claim.status?.phase === 'Bound') return [];
    const own = events.filter(({ involvedObject }) => involvedObject.uid === uidOf(claim));
    const warnings = own.filter(({ type }) => type === 'Warning');
    const lines = eventLines(warnings.length > 0 ? warnings : own);
    return [`its claim ${name} is ${claim.status?.phase}`, ...lines.map((line) => indent(line))];
  });
}

async function logLines(api: ApiClient, pod: V1Pod, signal: AbortSignal): Promise<string[]> {
  const { name, namespace = '' } = pod.metadata ?? {};
  const suspects = containerStatusesOf(pod).filter(
    ({ ready, state, lastState }) =>
      !ready && state?.terminated?.exitCode !== 0 && (!state?.waiting || lastState?.terminated),
  );
  const path = await api.pathOf({ apiVersion: 'v1', kind: 'Pod', namespace, name, subresource: 'log' });
  const tails = suspects.map(async ({ name: container }) => {
    const text = await api.text({ path, query: { container, tailLines: LOG_LINES }, signal });
    // A long line is left out, not cut: half of a secret would not be recognised as one.
    const lines = text
      .trimEnd()
      .split('\n')
      .map((line) => (line.length > LOG_BYTES ? '(a very long line)' : line));
    return text.trim() ? [`last lines of ${container}:`, ...lines.map((line) => `  | ${line}`)] : [];
  });
  return (await Promise.all(tails)).flat();
}

/** Asks the cluster for what a status does not say. Whatever cannot be had in time is left out, with a word on why. */
export async function diagnose(
  fetch: Fetch,
  obstacles: Obstacle[],
  isEmpty: boolean,
  signal: AbortSignal,
): Promise<string[]> {
  const { api, query } = fetch;
  const shown = obstacles
    .toSorted((a, b) => Number(b.hopeless ?? false) - Number(a.hopeless ?? false))
    .slice(0, OBJECTS_SHOWN);
  const namespaces = [...new Set([query.namespace, ...shown.map(({ object }) => object.metadata?.namespace)])].filter(
    (namespace) => namespace !== undefined,
  );
  const missing = new Set<string>();
  const orNothing = <T>(what: string, work: Promise<T[]>): Promise<T[]> =>
    work.catch((error: unknown) => {
      missing.add(`(no ${what}: ${messageOf(error)})`);
      return [];
    });

  const secretsAreKnown = Promise.all(namespaces.map((namespace) => learnSecrets(api, namespace, signal)));
  const listWarnings = (namespace: string) => listEvents(api, namespace, 'type=Warning', signal);
  // Logs are shown only once the Secrets that they may quote can be masked.
  const logsOf = (object: KubernetesObject): Promise<string[]> =>
    orNothing(
      'logs',
      secretsAreKnown.then(() => (isKind(object, POD) ? logLines(api, object, signal) : [])),
    );

  const [warnings, logs, claims, misses] = await Promise.all([
    orNothing('events', Promise.all(namespaces.map(listWarnings))).then((lists) => lists.flat()),
    Promise.all(shown.map(({ object }) => logsOf(object))),
    Promise.all(shown.map(({ object }) => orNothing('claims', claimLines(api, object, signal)))),
    isEmpty ? orNothing('near misses', nearMisses(fetch, signal)) : [],
    secretsAreKnown.catch(() => undefined),
  ]);

  const paragraphs = shown.map(({ object, why, fix }, index) => {
    const events = eventLines(warnings.filter(({ involvedObject }) => involvedObject.uid === uidOf(object)));
    const details = [why, ...events, ...(claims[index] ?? []), ...(logs[index] ?? []), fix && `fix: ${fix}`].filter(
      Boolean,
    );
    const kind = isKind(object, query) ? '' : `${object.kind} `;
    return [kind + summarize(object), ...details.map((line) => indent(line ?? ''))].join('\n');
  });
  const rest = obstacles.filter((obstacle) => !shown.includes(obstacle)).map(({ object }) => nameOf(object));
  // A quota or an admission refusal leaves no pod to ask: only its owner has an event.
  const refusals = warnings
    .filter(
      ({ reason, involvedObject }) =>
        reason === 'FailedCreate' && !shown.some(({ object }) => uidOf(object) === involvedObject.uid),
    )
    .map((event) => [`${event.involvedObject.kind} ${event.involvedObject.name} cannot make pods`, event] as const);

  return [
    ...paragraphs,
    rest.length > 0 ? `also: ${firstOf(rest, OBJECTS_SHOWN).join(', ')}` : '',
    ...[...new Map(refusals)].slice(-EVENTS_SHOWN).map(([owner, { message }]) => `${owner}\n${indent(message ?? '')}`),
    misses.length > 0 ? `near misses:\n${indent(misses.join('\n'))}` : '',
    [...missing].join('\n'),
  ].filter(Boolean);
}

/** What the user may have meant: the closest objects of this namespace, and exact matches in others. */
async function nearMisses({ api, query }: Fetch, signal: AbortSignal): Promise<string[]> {
  const { namespace, name, selector } = query;
  const labelSelector = selectorText(selector) || undefined;
  const fieldSelector = [name && `metadata.name=${name}`, query.fieldSelector].filter(Boolean).join() || undefined;
  const isWorthAskingElsewhere = namespace && (labelSelector ?? fieldSelector) && !isKind(query, SECRET);
  const [here, elsewhere] = await Promise.all([
    listAll(api, query, { signal }),
    isWorthAskingElsewhere
      ? // Somebody who may list only this namespace still gets its near misses.
        listAll(api, { ...query, namespace: undefined }, { query: { labelSelector, fieldSelector }, signal }).catch(
          () => undefined,
        )
      : undefined,
  ]);

  const requirements = parseSelector(selector);
  const closeness = ({ metadata }: KubernetesObject): number =>
    requirements.filter((holds) => holds(metadata?.labels ?? {})).length;
  // Only the server can apply a field selector, and it found nothing.
  const matches = query.fieldSelector ? () => false : matcherOf(query);
  const neighbours = here.items.filter((object) => !matches(object)).sort((a, b) => closeness(b) - closeness(a));
  const strangers =
    elsewhere?.items.filter(({ metadata }) => metadata?.namespace !== namespace && metadata?.namespace) ?? [];
  return [
    ...firstOf(
      neighbours.map((object) => `${nameOf(object)}  ${selectorText(object.metadata?.labels) || 'no labels'}`),
      OBJECTS_SHOWN,
    ),
    ...firstOf(
      strangers.map((object) => `${nameOf(object)}  matches, but is in ${object.metadata?.namespace}`),
      OBJECTS_SHOWN,
    ),
  ];
}
