import type { CoreV1Event, KubernetesObject, V1Pod } from '@kubernetes/client-node';
import { learnSecrets } from '../../api/index.js';
import { EVENT, isKind, isServing, nameOf, NODE, POD, uidOf } from '../../objects/index.js';
import type { LaneEvent, Log } from '../trace/model.js';
import { latest, type ObjectHistory } from '../trace/object-history.js';
import { type Gaps, limits } from './limits.js';
import { allContainerStatusesOf, runsOf } from './pod-logs.js';
import type { ClusterRecorder } from './recorder.js';
import { describeList, listObjects, namespacedKinds, presentable } from './snapshot.js';
import { relevantLines, type SystemLog, systemLogs } from './system-logs.js';

function laneEventOf(event: CoreV1Event): LaneEvent {
  const time =
    event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp;
  return {
    time: new Date(time ?? 0).getTime(),
    warning: event.type === 'Warning',
    reason: event.reason ?? '',
    message: event.message ?? '',
    count: event.series?.count ?? event.count ?? 1,
  };
}

export function inOrder(events: CoreV1Event[]): CoreV1Event[] {
  // Most carry whole seconds only. Their names end in the nanosecond at which they first happened.
  const born = ({ metadata }: CoreV1Event) => metadata.name?.split('.').at(-1) ?? '';
  const second = (event: CoreV1Event) => Math.floor(laneEventOf(event).time / 1000);
  return events.toSorted((a, b) => second(a) - second(b) || born(a).localeCompare(born(b)));
}

export function eventLine(event: CoreV1Event): string {
  const { time, reason, message, count } = laneEventOf(event);
  const { kind, name } = event.involvedObject;
  return `${new Date(time).toISOString()}  ${event.type}  ${kind}/${name}  ${reason}${count > 1 ? ` (×${count})` : ''}: ${message}\n`;
}

export interface ClusterEvidence {
  name: string;
  /** As they were after the failure, nodes included. */
  objects: KubernetesObject[];
  events: CoreV1Event[];
  histories: ObjectHistory[];
  systemLogs: SystemLog[];
}

export interface Failure {
  start: number;
  mentions: (name: string) => boolean;
  gaps: Gaps;
}

const isEvent = (object: KubernetesObject): object is CoreV1Event => isKind(object, EVENT);

async function readObjects(
  { cluster: { client }, namespaces }: ClusterRecorder,
  gaps: Gaps,
): Promise<KubernetesObject[]> {
  const nodes = listObjects(client, gaps, NODE);
  const discovered = await namespacedKinds(client, gaps);
  // These two say the most, and are worth a try even when discovery has failed.
  const kinds = [...discovered, ...[POD, EVENT].filter((kind) => !discovered.some((one) => isKind(one, kind)))];
  const lists = [...namespaces].flatMap((namespace) =>
    kinds.map((kind) => listObjects(client, gaps, { ...kind, namespace })),
  );
  return (await Promise.all([...lists, nodes])).flat();
}

/** The namespaces whose Secrets are known, and whose pods' output can therefore be shown. */
async function maskable({ cluster, namespaces }: ClusterRecorder, gaps: Gaps): Promise<Set<string | undefined>> {
  const learn = (name: string) =>
    gaps.attempt(`the logs of ${name} are withheld, since its Secrets could not be read to mask them`, async () => {
      await learnSecrets(cluster.client, name, AbortSignal.timeout(limits.requestMs));
      return name;
    });
  return new Set((await Promise.all([...namespaces].map(learn))).filter(Boolean));
}

async function readNamespaces(
  recorder: ClusterRecorder,
  { start, mentions, gaps }: Failure,
): Promise<KubernetesObject[]> {
  const objects = await readObjects(recorder, gaps);
  recorder.stop();
  for (const object of objects.filter((one) => !isEvent(one))) {
    const created = new Date(object.metadata?.creationTimestamp ?? start).getTime();
    recorder.store.add(object, Math.min(Math.max(start, created), Date.now()), false);
  }
  const urgency = (pod: V1Pod) => (mentions(nameOf(pod)) ? 2 : isServing(pod) ? 0 : 1);
  const unlisted = [...recorder.store.objects.values()].filter(
    (one) => one.deletedAt === undefined && gaps.reasonFor(describeList(POD, one.namespace)),
  );
  const pods = [...objects, ...unlisted.map(latest)].filter((object) => isKind(object, POD)) as V1Pod[];
  await gaps.attempt("the pods' logs", () => recorder.logs.complete(pods.sort((a, b) => urgency(b) - urgency(a))));
  return objects;
}

/** A container's termination message is its own output, often the end of its log. */
function withoutOutput(pod: V1Pod): V1Pod {
  const copy = structuredClone(pod);
  for (const { state, lastState } of allContainerStatusesOf(copy)) {
    for (const ended of [state?.terminated, lastState?.terminated]) if (ended?.message) ended.message = '[withheld]';
  }
  return copy;
}

/** Reads what there is to know after a failure, and joins it with what was recorded before. */
export async function gather(recorder: ClusterRecorder, failure: Failure): Promise<ClusterEvidence> {
  const { gaps, start } = failure;
  const [objects, system, masked] = await Promise.all([
    readNamespaces(recorder, failure),
    systemLogs(recorder.cluster, start, gaps),
    maskable(recorder, gaps),
  ]);
  const events = inOrder(objects.filter(isEvent));
  const known = recorder.store.objects;
  for (const event of events) known.get(event.involvedObject.uid ?? '')?.events.push(laneEventOf(event));

  const shown = (object: KubernetesObject) =>
    presentable(!isKind(object, POD) || masked.has(object.metadata?.namespace) ? object : withoutOutput(object));
  let room = limits.allLogBytes;
  const logsOf = (one: ObjectHistory): [logs: Log[], missing?: string] => {
    if (isKind(one, NODE)) return nodeLogs(one.name, system, [...recorder.namespaces]);
    if (!isKind(one, POD)) return [[]];
    if (!masked.has(one.namespace))
      return [[], "Its logs are withheld, since the namespace's Secrets could not be read to mask them."];
    const logs = recorder.logs.logsOf(one.uid);
    room -= logs.reduce((sum, { text }) => sum + text.length, 0);
    if (room < 0) gaps.add('the logs of some pods were left out, as too large altogether');
    if (room < 0 && !failure.mentions(one.name)) return [[], 'Its logs were left out, as too large altogether.'];
    if (logs.length > 0) return [logs];
    return [[], runsOf(latest(one)).length > 0 ? 'Its logs were not collected.' : 'No container was seen to start.'];
  };
  const missingEvents = ({ namespace }: ObjectHistory) => {
    if (!namespace) return 'The events of an object outside a namespace are not collected.';
    const reason = gaps.reasonFor(describeList(EVENT, namespace));
    return reason && `Its events could not be read: ${reason}`;
  };
  return {
    name: recorder.cluster.name,
    objects: objects.filter((object) => !isEvent(object) && uidOf(object) !== '').map(shown),
    events,
    systemLogs: system,
    histories: [...known.values(), ...unreadNodes(system, [...known.values()], start)].map((one) => {
      const [logs, missingLogs] = logsOf(one);
      const states = one.states.map(({ time, object }) => ({ time, object: shown(object) }));
      return { ...one, states, logs, missing: { ...one.missing, events: missingEvents(one), logs: missingLogs } };
    }),
  };
}

function nodeLogs(name: string, system: SystemLog[], namespaces: string[]): [logs: Log[], missing?: string] {
  const logs = system
    .filter(({ node }) => node === name)
    .map(({ component, text, problem }): Log => {
      const relevant = relevantLines(text, namespaces);
      const isFiltered = relevant.trim() !== text.trim();
      const filtered = "Only warnings, errors and lines that name the test's namespaces are here. nodes/ has the rest.";
      const note = problem ? `This log could not be read: ${problem}` : isFiltered ? filtered : undefined;
      return { title: component, text: relevant, note };
    });
  return logs.length > 0 ? [logs] : [[], 'Its logs could not be collected.'];
}

/** A kubelet's log comes through the engine, and matters most when the API server cannot serve its Node. */
function unreadNodes(system: SystemLog[], known: ObjectHistory[], time: number): ObjectHistory[] {
  const read = new Set(known.filter((one) => isKind(one, NODE)).map(({ name }) => name));
  const missing = { object: 'This Node could not be read.' };
  return [...new Set(system.map(({ node }) => node))]
    .filter((name) => !read.has(name))
    .map((name) => {
      const states = [{ time, object: { ...NODE, metadata: { name } } }];
      return { ...NODE, uid: name, name, states, recorded: false, events: [], logs: [], missing };
    });
}
