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
  CONTROLLER_REVISION,
  DAEMON_SET,
  DEPLOYMENT,
  isTerminating,
  JOB,
  nameOf,
  REPLICA_SET,
  STATEFUL_SET,
  uidOf,
} from '../../objects/index.js';
import type { Surroundings } from './verdict.js';

export interface Lineage {
  /** `unknown` while an owner has not been seen: the watches of two kinds are not in step. */
  revision: 'current' | 'superseded' | 'unknown';
  /** The topmost built-in controller. */
  workload?: KubernetesObject;
}

const KNOWN_OWNERS = [DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB];
const REVISION_LABEL = 'controller-revision-hash';

export function controllerOf({ metadata }: KubernetesObject): V1OwnerReference | undefined {
  return metadata?.ownerReferences?.find(({ controller }) => controller);
}

/** Null for an object with no built-in controller; undefined when it has one that is not to be seen. */
function ownerOf(object: KubernetesObject, surroundings: Surroundings): KubernetesObject | null | undefined {
  const reference = controllerOf(object);
  const kind = KNOWN_OWNERS.find(
    ({ apiVersion, kind }) => apiVersion === reference?.apiVersion && kind === reference.kind,
  );
  return kind ? surroundings.related(kind)?.find((owner) => uidOf(owner) === reference?.uid) : null;
}

function essenceOf(template: V1PodTemplateSpec | undefined): unknown {
  const labels = { ...template?.metadata?.labels, 'pod-template-hash': undefined };
  return JSON.parse(JSON.stringify({ labels, annotations: template?.metadata?.annotations, spec: template?.spec }));
}

const sameTemplate = (a?: V1PodTemplateSpec, b?: V1PodTemplateSpec): boolean =>
  isDeepStrictEqual(essenceOf(a), essenceOf(b));

const compared = new WeakMap<V1ReplicaSet, { deployment: V1Deployment; same: boolean }>();

/** By template, as the controller decides it. The revision annotations lag behind an update. */
export function isCurrentReplicaSet(replicaSet: V1ReplicaSet, deployment: V1Deployment): boolean {
  if (compared.get(replicaSet)?.deployment !== deployment) {
    compared.set(replicaSet, { deployment, same: sameTemplate(replicaSet.spec?.template, deployment.spec?.template) });
  }
  return compared.get(replicaSet)?.same ?? false;
}

function statefulRevision(pod: V1Pod, { spec, status }: V1StatefulSet): Lineage['revision'] {
  const ordinal = Number(/\d+$/.exec(nameOf(pod))?.[0]) - (spec?.ordinals?.start ?? 0);
  const isHeldBack = ordinal < (spec?.updateStrategy?.rollingUpdate?.partition ?? 0);
  return isHeldBack || pod.metadata?.labels?.[REVISION_LABEL] === status?.updateRevision ? 'current' : 'superseded';
}

function daemonRevision(pod: V1Pod, daemonSet: V1DaemonSet, surroundings: Surroundings): Lineage['revision'] {
  const { 'pod-template-generation': generation, [REVISION_LABEL]: hash } = pod.metadata?.labels ?? {};
  if (generation && generation === daemonSet.metadata?.annotations?.['deprecated.daemonset.template.generation'])
    return 'current';
  // After a rollback the generation is new, and yet the pods of that template stay.
  const revision = surroundings
    .related<V1ControllerRevision>(CONTROLLER_REVISION)
    ?.find((one) => controllerOf(one)?.uid === uidOf(daemonSet) && one.metadata?.labels?.[REVISION_LABEL] === hash);
  const template = (revision?.data as V1DaemonSet | undefined)?.spec?.template;
  return template && sameTemplate(template, daemonSet.spec?.template) ? 'current' : 'superseded';
}

/** Whether a pod is what its workload wants now. */
export function lineageOf(pod: V1Pod, surroundings: Surroundings): Lineage {
  const owner = ownerOf(pod, surroundings);
  if (owner === null) return { revision: 'current' };
  const grandparent = owner?.kind === 'ReplicaSet' ? ownerOf(owner, surroundings) : null;
  if (owner === undefined || grandparent === undefined) return { revision: 'unknown' };

  const workload = grandparent ?? owner;
  if (isTerminating(workload) || (grandparent && !isCurrentReplicaSet(owner, grandparent)))
    return { revision: 'superseded', workload };
  if (owner.kind === 'StatefulSet') return { revision: statefulRevision(pod, owner), workload };
  if (owner.kind === 'DaemonSet') return { revision: daemonRevision(pod, owner, surroundings), workload };
  return { revision: 'current', workload };
}
