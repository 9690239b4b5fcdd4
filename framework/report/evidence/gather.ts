import type { CoreV1Event, KubernetesObject, V1Pod } from '@kubernetes/client-node';
import { learnSecrets } from '../../api/index.js';
import { EVENT, isKind, isServing, nameOf, NODE, POD, uidOf } from '../../objects/index.js';
import type { ObjectHistory } from '../trace/object-history.js';
import { inOrder, laneEventOf } from './events.js';
import { type Gaps, limits } from './limits.js';
import { allContainerStatusesOf } from './pod-logs.js';
import type { ClusterRecorder } from './recorder.js';
import { listObjects, namespacedKinds, presentable } from './snapshot.js';
import { relevantLines, type SystemLog, systemLogs } from './system-logs.js';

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
  const kinds = await namespacedKinds(client, gaps);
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
  const pods = objects.filter((object) => isKind(object, POD)) as V1Pod[];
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
  const logsOf = ({ name, namespace, uid, ...kind }: ObjectHistory) => {
    if (isKind(kind, NODE)) {
      return system
        .filter(({ node }) => node === name)
        .map(({ component, text }) => ({ title: component, text: relevantLines(text, [...recorder.namespaces]) }));
    }
    const logs = masked.has(namespace) ? recorder.logs.logsOf(uid) : [];
    room -= logs.reduce((sum, { text }) => sum + text.length, 0);
    if (room < 0) gaps.add('the logs of some pods were left out, as too large altogether');
    return room < 0 && !failure.mentions(name) ? [] : logs;
  };
  return {
    name: recorder.cluster.name,
    objects: objects.filter((object) => !isEvent(object) && uidOf(object) !== '').map(shown),
    events,
    systemLogs: system,
    histories: [...known.values()].map((one) => ({
      ...one,
      states: one.states.map(({ time, object }) => ({ time, object: shown(object) })),
      logs: logsOf(one),
    })),
  };
}
