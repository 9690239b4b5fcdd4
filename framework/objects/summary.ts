import type { KubernetesObject, V1EndpointSlice, V1Pod, V1Secret } from '@kubernetes/client-node';
import { plural } from '../text/index.js';
import { ENDPOINT_SLICE, isKind, POD } from './kinds.js';
import {
  assertObject,
  conditionsOf,
  containerStatusesOf,
  isFinished,
  isPodReady,
  isTerminating,
  nameOf,
} from './readers.js';

const COUNTERS =
  'replicas updatedReplicas readyReplicas desiredNumberScheduled numberReady active ready terminating succeeded failed';
const UNREMARKABLE = ['PodInitializing', 'Completed'];

function podState(pod: V1Pod): string {
  if (isFinished(pod)) return pod.status?.reason ?? pod.status?.phase ?? '';
  if (isPodReady(pod)) return 'Ready';
  const reasons = containerStatusesOf(pod).map(({ state }) => state?.waiting?.reason ?? state?.terminated?.reason);
  const unscheduled = conditionsOf(pod).find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const phase = pod.status?.phase === 'Running' ? 'Running, not ready' : (pod.status?.phase ?? 'Pending');
  return unscheduled?.reason ?? reasons.find((reason) => reason && !UNREMARKABLE.includes(reason)) ?? phase;
}

function podFacts(pod: V1Pod): string[] {
  const restarts = containerStatusesOf(pod).reduce((sum, { restartCount }) => sum + restartCount, 0);
  return [
    pod.spec?.nodeName ? `on ${pod.spec.nodeName}` : '',
    podState(pod),
    restarts > 0 ? plural(restarts, 'restart') : '',
  ];
}

function sliceFacts({ endpoints }: V1EndpointSlice): string[] {
  const ready = (endpoints ?? []).filter(({ conditions }) => conditions?.ready !== false);
  return [`${ready.length} of ${plural(endpoints?.length ?? 0, 'endpoint')} ready`];
}

function statusFacts(object: KubernetesObject): string[] {
  const status = (object as { status?: Record<string, unknown> }).status ?? {};
  const counters = COUNTERS.split(' ').filter((name) => typeof status[name] === 'number');
  return [
    typeof status.phase === 'string' ? status.phase : '',
    counters.map((name) => `${name} ${String(status[name])}`).join(', '),
    conditionsOf(object)
      .map(({ type, status }) => `${type}=${status}`)
      .join(', '),
  ];
}

function factsOf(object: KubernetesObject): string[] {
  if (isKind(object, POD)) return podFacts(object);
  if (isKind(object, ENDPOINT_SLICE)) return sliceFacts(object as V1EndpointSlice);
  const { data } = object as V1Secret;
  return data ? [`keys ${Object.keys(data).join(', ')}`] : statusFacts(object);
}

/** An object on one line. It never includes a Secret's values. */
export function summarize(object: KubernetesObject): string {
  assertObject('summarize', object);
  return [nameOf(object), ...factsOf(object), isTerminating(object) ? 'terminating' : ''].filter(Boolean).join('  ');
}
