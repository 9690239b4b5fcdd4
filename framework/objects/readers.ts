// Given a list, a promise or a Fetch, a reader would find no fields and answer "no", and `never(isServing)` would pass. So
// the readers refuse those. They run for each object at each change, and are handed to `filter` and `some` with their
// extra arguments, which is why they make this one cheap test instead of using a schema.
import { inspect } from 'node:util';
import type { KubernetesObject, V1ContainerStatus, V1EndpointSlice, V1Pod, V1Secret } from '@kubernetes/client-node';
import * as v from 'valibot';
import { ArgumentError, checkArguments, is, isRecord, plural } from '../text/index.js';
import {
  CRON_JOB,
  DAEMON_SET,
  DEPLOYMENT,
  ENDPOINT_SLICE,
  isKind,
  JOB,
  POD,
  REPLICA_SET,
  SERVICE,
  STATEFUL_SET,
} from './kinds.js';

/** What the conditions of all kinds have in common. */
export interface Condition {
  /** Such as `Ready` or `Available`. */
  type: string;
  /** `True`, `False` or `Unknown`. */
  status: string;
  /** Why, as one word for programs. */
  reason?: string;
  /** Why, for people. */
  message?: string;
  /** The `metadata.generation` that it was written for. */
  observedGeneration?: number;
}

// The keys that give away a promise, a typed client's list, a Fetch and a history.
const NOT_AN_OBJECT = ['then', 'items', 'query', 'recording'];

function assertObject(reader: string, object: KubernetesObject): void {
  if (object?.metadata?.name !== undefined) return;
  if (isRecord(object) && !NOT_AN_OBJECT.some((key) => key in object)) return;
  const problem = `${reader}(): takes one object, not ${inspect(object, { depth: -1 })}`;
  // An object that is not there yet may still come, so a wait goes on.
  if (object === undefined || object === null) throw new TypeError(problem);
  const fix = Array.isArray(object)
    ? `apply it to each, as in objects.some((one) => ${reader}(one))`
    : 'pass an object that was read, as from `await fetch.get()`';
  throw new ArgumentError(`${problem}\n  fix: ${fix}`);
}

function assertPod(reader: string, pod: V1Pod): void {
  assertObject(reader, pod);
  if (pod.kind === 'Pod' || !isKind(pod, JOB, CRON_JOB, DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, SERVICE))
    return;
  throw new ArgumentError(`${reader}(): takes a pod, not a ${pod.kind}\n  fix: fetch its pods, or use hasCondition`);
}

/** The object's `metadata.name`. */
export function nameOf(object: KubernetesObject): string {
  assertObject('nameOf', object);
  return object.metadata?.name ?? '';
}

/** The object's `metadata.uid`, which tells it from an earlier one of the same name. */
export function uidOf(object: KubernetesObject): string {
  assertObject('uidOf', object);
  return object.metadata?.uid ?? '';
}

/** Its deletion has been asked for, and it still exists. */
export function isTerminating(object: KubernetesObject): boolean {
  assertObject('isTerminating', object);
  return Boolean(object.metadata?.deletionTimestamp);
}

export function byName(a: KubernetesObject, b: KubernetesObject): number {
  return nameOf(a) < nameOf(b) ? -1 : nameOf(a) > nameOf(b) ? 1 : 0;
}

export function conditionsOf(object: KubernetesObject): Condition[] {
  return (object as { status?: { conditions?: Condition[] } }).status?.conditions ?? [];
}

function findCondition(
  reader: string,
  object: KubernetesObject,
  type: string,
  given: IArguments,
): Condition | undefined {
  assertObject(reader, object);
  // A status as a third argument would be ignored, and reverse the answer.
  if (typeof type !== 'string' || type === '' || given.length > 2)
    checkArguments(reader, given, { object: v.unknown(), type: is.name });
  return conditionsOf(object).find((one) => one.type === type);
}

/** The condition of this type, whatever its status and generation. */
export function conditionOf(object: KubernetesObject, type: string): Condition | undefined {
  return findCondition('conditionOf', object, type, arguments);
}

/** The condition of this type is `True`, and does not say that it was written for an earlier generation. */
export function hasCondition(object: KubernetesObject, type: string): boolean {
  const condition = findCondition('hasCondition', object, type, arguments);
  if (condition?.status !== 'True') return false;
  // Deleting a pod raises its generation, and its conditions still hold.
  return (condition.observedGeneration ?? Infinity) >= (object.metadata?.generation ?? 0) || isKind(object, POD);
}

/** The pod's Ready condition, which stays true for a while after its deletion. */
export function isPodReady(pod: V1Pod): boolean {
  assertPod('isPodReady', pod);
  return conditionOf(pod, 'Ready')?.status === 'True';
}

/** The pod has succeeded or failed. */
export function isFinished(pod: V1Pod): boolean {
  assertPod('isFinished', pod);
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

/** Ready, and neither terminating nor finished. */
export function isServing(pod: V1Pod): boolean {
  assertPod('isServing', pod);
  return isPodReady(pod) && !isTerminating(pod) && !isFinished(pod);
}

/** The pod's addresses, the primary one first. */
export function ipsOf(pod: V1Pod): string[] {
  assertPod('ipsOf', pod);
  const { status } = pod;
  return status?.podIPs?.map(({ ip }) => ip) ?? (status?.podIP ? [status.podIP] : []);
}

/** Init containers first. */
export function containerStatusesOf({ status }: V1Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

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
