// What the built-in controllers want, for the rules that judge their pods. A pod that is Ready proves little if its
// workload is about to replace it, so each pod is traced to its topmost controller and compared with that controller's
// present template. Each kind records revisions in its own way, and no two kinds' watches are in step.
import { isDeepStrictEqual } from 'node:util';
import type {
  KubernetesObject,
  V1ControllerRevision,
  V1DaemonSet,
  V1Deployment,
  V1OwnerReference,
  V1Pod,
  V1PodTemplateSpec,
  V1ReplicaSet,
  V1StatefulSet,
} from '@kubernetes/client-node';
import {
  type Condition,
  conditionOf,
  CONTROLLER_REVISION,
  DAEMON_SET,
  DEPLOYMENT,
  isKind,
  isTerminating,
  JOB,
  nameOf,
  REPLICA_SET,
  STATEFUL_SET,
  uidOf,
  WORKLOAD_KINDS,
} from '../../objects/index.js';
import type { Obstacle, RuleContext, Trouble } from './rule.js';

export interface Ownership {
  /** `unknown` while an owner has not been seen: the watches of two kinds are not in step. */
  revision: 'current' | 'superseded' | 'unknown';
  /** The topmost built-in controller. */
  workload?: KubernetesObject;
}
const REVISION_LABEL = 'controller-revision-hash';

export function controllerOf({ metadata }: KubernetesObject): V1OwnerReference | undefined {
  return metadata?.ownerReferences?.find(({ controller }) => controller);
}

/** Null for an object with no built-in controller; undefined when it has one that is not to be seen. */
function ownerOf(object: KubernetesObject, context: RuleContext): KubernetesObject | null | undefined {
  const reference = controllerOf(object);
  const kind = WORKLOAD_KINDS.find((one) => isKind(reference ?? {}, one));
  return kind ? context.related(kind)?.find((owner) => uidOf(owner) === reference?.uid) : null;
}

function essenceOf(template: V1PodTemplateSpec | undefined): unknown {
  const labels = { ...template?.metadata?.labels, 'pod-template-hash': undefined };
  return JSON.parse(JSON.stringify({ labels, annotations: template?.metadata?.annotations, spec: template?.spec }));
}

const sameTemplate = (a?: V1PodTemplateSpec, b?: V1PodTemplateSpec): boolean =>
  isDeepStrictEqual(essenceOf(a), essenceOf(b));

const compared = new WeakMap<V1ReplicaSet, { deployment: V1Deployment; same: boolean }>();

/** By template, as the controller decides it. The revision annotations lag behind an update. */
function isCurrentReplicaSet(replicaSet: V1ReplicaSet, deployment: V1Deployment): boolean {
  if (compared.get(replicaSet)?.deployment !== deployment) {
    compared.set(replicaSet, { deployment, same: sameTemplate(replicaSet.spec?.template, deployment.spec?.template) });
  }
  return compared.get(replicaSet)?.same ?? false;
}

function statefulRevision(pod: V1Pod, { spec, status }: V1StatefulSet): Ownership['revision'] {
  const ordinal = Number(/\d+$/.exec(nameOf(pod))?.[0]) - (spec?.ordinals?.start ?? 0);
  const isHeldBack = ordinal < (spec?.updateStrategy?.rollingUpdate?.partition ?? 0);
  return isHeldBack || pod.metadata?.labels?.[REVISION_LABEL] === status?.updateRevision ? 'current' : 'superseded';
}

function daemonRevision(pod: V1Pod, daemonSet: V1DaemonSet, context: RuleContext): Ownership['revision'] {
  const { 'pod-template-generation': generation, [REVISION_LABEL]: hash } = pod.metadata?.labels ?? {};
  if (generation && generation === daemonSet.metadata?.annotations?.['deprecated.daemonset.template.generation'])
    return 'current';
  // After a rollback the generation is new, and yet the pods of that template stay.
  const revisions = context.related<V1ControllerRevision>(CONTROLLER_REVISION);
  if (!revisions) return 'unknown';
  const revision = revisions.find(
    (one) => controllerOf(one)?.uid === uidOf(daemonSet) && one.metadata?.labels?.[REVISION_LABEL] === hash,
  );
  const template = (revision?.data as V1DaemonSet | undefined)?.spec?.template;
  return template && sameTemplate(template, daemonSet.spec?.template) ? 'current' : 'superseded';
}

/** Whether a pod is what its workload wants now. */
export function ownershipOf(pod: V1Pod, context: RuleContext): Ownership {
  const owner = ownerOf(pod, context);
  if (owner === null) return { revision: 'current' };
  const grandparent = owner && isKind(owner, REPLICA_SET) ? ownerOf(owner, context) : null;
  if (owner === undefined || grandparent === undefined) return { revision: 'unknown' };

  const workload = grandparent ?? owner;
  if (isTerminating(workload) || (grandparent && !isCurrentReplicaSet(owner, grandparent)))
    return { revision: 'superseded', workload };
  if (isKind(owner, STATEFUL_SET)) return { revision: statefulRevision(pod, owner), workload };
  if (isKind(owner, DAEMON_SET)) return { revision: daemonRevision(pod, owner, context), workload };
  return { revision: 'current', workload };
}

export const describeCondition = ({ type, status, reason, message }: Condition): string =>
  [`${type} is ${status}`, reason, message].filter(Boolean).join(': ');

/** How many pods it wants. A Job has no such number. */
export function desiredPods(workload: KubernetesObject): number | undefined {
  if (isKind(workload, JOB)) return undefined;
  if (isKind(workload, DAEMON_SET)) return (workload as V1DaemonSet).status?.desiredNumberScheduled;
  return (workload as V1Deployment).spec?.replicas ?? 1;
}

/** Whether its status was written for an earlier spec. */
export function isStale(
  object: KubernetesObject,
  observed = (object as V1Deployment).status?.observedGeneration,
): boolean {
  return observed !== undefined && observed < (object.metadata?.generation ?? 0);
}

/** The same for a kind whose controller always says what it has seen, so that no status is stale too. */
export const isUnobserved = (workload: KubernetesObject): boolean =>
  !isKind(workload, JOB) && isStale(workload, (workload as V1Deployment).status?.observedGeneration ?? 0);

export function staleObstacle(object: KubernetesObject): Obstacle {
  return { object, why: `its controller has not yet seen generation ${object.metadata?.generation}` };
}

export function jobFailure(job: KubernetesObject): Obstacle | undefined {
  const failed = conditionOf(job, 'Failed');
  return failed?.status === 'True' ? { object: job, why: describeCondition(failed), hopeless: true } : undefined;
}

const replicaSetsOf = (deployment: V1Deployment, context: RuleContext): V1ReplicaSet[] | undefined =>
  context.related<V1ReplicaSet>(REPLICA_SET)?.filter((one) => controllerOf(one)?.uid === uidOf(deployment));

function missedDeadline(deployment: V1Deployment, context: RuleContext): Obstacle | undefined {
  const progressing = conditionOf(deployment, 'Progressing');
  if (progressing?.reason !== 'ProgressDeadlineExceeded') return undefined;
  // The condition outlives an update for a moment, still naming the old ReplicaSet.
  const current = replicaSetsOf(deployment, context)?.find((one) => isCurrentReplicaSet(one, deployment));
  const isAboutCurrent = current && progressing.message?.includes(`"${nameOf(current)}"`);
  return isAboutCurrent ? { object: deployment, why: describeCondition(progressing), hopeless: true } : undefined;
}

/** What the workload itself says is wrong. */
export function workloadObstacle(workload: KubernetesObject, context: RuleContext): Obstacle | undefined {
  if (isKind(workload, JOB)) return jobFailure(workload);
  if (isUnobserved(workload)) return staleObstacle(workload);
  return isKind(workload, DEPLOYMENT) ? missedDeadline(workload, context) : undefined;
}

/** An operator may do for what it owns what no built-in controller will: resume it, delete its pods, give it endpoints. */
export const hasOwner = ({ metadata }: KubernetesObject): boolean => Boolean(metadata?.ownerReferences?.length);

/** For a paused Deployment that lacks pods of its template. It still scales, as long as only one revision has pods. */
export function pauseObstacle(workload: KubernetesObject, context: RuleContext): Obstacle | undefined {
  const { spec, status } = workload as V1Deployment;
  const desired = spec?.replicas ?? 1;
  if (!isKind(workload, DEPLOYMENT) || !spec?.paused || isUnobserved(workload)) return undefined;
  const replicaSets = replicaSetsOf(workload, context);
  if (!replicaSets || (status?.updatedReplicas ?? 0) >= desired) return undefined;
  const current = replicaSets.find((one) => isCurrentReplicaSet(one, workload));
  const hasOldPods = replicaSets.some((one) => one !== current && desiredPods(one) !== 0);
  if (current && (!hasOldPods || (desiredPods(current) ?? 0) >= desired)) return undefined;
  return {
    object: workload,
    why: 'it is paused, so it does not roll out its template',
    fix: 'resume it with patch({ spec: { paused: false } })',
    hopeless: !hasOwner(workload),
  };
}

/** Why its workload leaves a live pod of an old revision in place. `stuck` says that the pod cannot become ready. */
export function whyNotReplaced(workload: KubernetesObject, stuck: boolean): Trouble | undefined {
  const { spec, status } = workload as V1StatefulSet;
  const hasSurplus = isKind(workload, DAEMON_SET)
    ? Boolean((workload as V1DaemonSet).status?.numberMisscheduled)
    : (status?.replicas ?? 0) > (spec?.replicas ?? 1);
  if (hasSurplus || isUnobserved(workload) || isTerminating(workload)) return undefined;
  const { type } = spec?.updateStrategy ?? {};
  const remedy = { fix: 'delete the pod', hopeless: !hasOwner(workload) };
  const owner = `${workload.kind} ${nameOf(workload)}`;
  if (type === 'OnDelete') return { why: `it is of an old revision, and ${owner} updates only OnDelete`, ...remedy };
  return stuck && type === 'RollingUpdate' && spec?.podManagementPolicy === 'OrderedReady'
    ? { why: `it is of an old revision and stuck, and ${owner} replaces no pod until it is ready`, ...remedy }
    : undefined;
}
