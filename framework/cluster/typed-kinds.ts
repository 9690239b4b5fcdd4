// The kinds that `get` and `all` know by name, each with its type.
import type * as k8s from '@kubernetes/client-node';
import { closest } from 'fastest-levenshtein';
import * as v from 'valibot';
import { checkArguments, fields, is } from '../text/index.js';

/** A kind together with the type of its objects. `defineKind` makes one. */
export interface Kind<T extends k8s.KubernetesObject = k8s.KubernetesObject> {
  /** Such as `example.com/v1`. */
  readonly apiVersion: string;
  /** Such as `Widget`. */
  readonly kind: string;
  /** Never set: it only carries the type. */
  readonly objectType?: T;
}

/** The type of each built-in kind that can be given by its name alone. */
export interface BuiltInKinds {
  ConfigMap: k8s.V1ConfigMap;
  Endpoints: k8s.V1Endpoints;
  Event: k8s.CoreV1Event;
  LimitRange: k8s.V1LimitRange;
  Namespace: k8s.V1Namespace;
  Node: k8s.V1Node;
  PersistentVolume: k8s.V1PersistentVolume;
  PersistentVolumeClaim: k8s.V1PersistentVolumeClaim;
  Pod: k8s.V1Pod;
  ReplicationController: k8s.V1ReplicationController;
  ResourceQuota: k8s.V1ResourceQuota;
  Secret: k8s.V1Secret;
  Service: k8s.V1Service;
  ServiceAccount: k8s.V1ServiceAccount;
  MutatingWebhookConfiguration: k8s.V1MutatingWebhookConfiguration;
  ValidatingAdmissionPolicy: k8s.V1ValidatingAdmissionPolicy;
  ValidatingAdmissionPolicyBinding: k8s.V1ValidatingAdmissionPolicyBinding;
  ValidatingWebhookConfiguration: k8s.V1ValidatingWebhookConfiguration;
  CustomResourceDefinition: k8s.V1CustomResourceDefinition;
  APIService: k8s.V1APIService;
  ControllerRevision: k8s.V1ControllerRevision;
  DaemonSet: k8s.V1DaemonSet;
  Deployment: k8s.V1Deployment;
  ReplicaSet: k8s.V1ReplicaSet;
  StatefulSet: k8s.V1StatefulSet;
  HorizontalPodAutoscaler: k8s.V2HorizontalPodAutoscaler;
  CronJob: k8s.V1CronJob;
  Job: k8s.V1Job;
  CertificateSigningRequest: k8s.V1CertificateSigningRequest;
  Lease: k8s.V1Lease;
  EndpointSlice: k8s.V1EndpointSlice;
  Ingress: k8s.V1Ingress;
  IngressClass: k8s.V1IngressClass;
  NetworkPolicy: k8s.V1NetworkPolicy;
  RuntimeClass: k8s.V1RuntimeClass;
  PodDisruptionBudget: k8s.V1PodDisruptionBudget;
  ClusterRole: k8s.V1ClusterRole;
  ClusterRoleBinding: k8s.V1ClusterRoleBinding;
  Role: k8s.V1Role;
  RoleBinding: k8s.V1RoleBinding;
  PriorityClass: k8s.V1PriorityClass;
  CSIDriver: k8s.V1CSIDriver;
  CSINode: k8s.V1CSINode;
  StorageClass: k8s.V1StorageClass;
  VolumeAttachment: k8s.V1VolumeAttachment;
}

/** The name of a built-in kind, or what `defineKind` returned. */
export type KindOrName = keyof BuiltInKinds | Kind;

/** The type of a kind's objects. */
export type ObjectOf<K> = K extends keyof BuiltInKinds ? BuiltInKinds[K] : K extends Kind<infer T> ? T : never;

export const API_VERSIONS: Record<keyof BuiltInKinds, string> = {
  ConfigMap: 'v1',
  Endpoints: 'v1',
  Event: 'v1',
  LimitRange: 'v1',
  Namespace: 'v1',
  Node: 'v1',
  PersistentVolume: 'v1',
  PersistentVolumeClaim: 'v1',
  Pod: 'v1',
  ReplicationController: 'v1',
  ResourceQuota: 'v1',
  Secret: 'v1',
  Service: 'v1',
  ServiceAccount: 'v1',
  MutatingWebhookConfiguration: 'admissionregistration.k8s.io/v1',
  ValidatingAdmissionPolicy: 'admissionregistration.k8s.io/v1',
  ValidatingAdmissionPolicyBinding: 'admissionregistration.k8s.io/v1',
  ValidatingWebhookConfiguration: 'admissionregistration.k8s.io/v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
  APIService: 'apiregistration.k8s.io/v1',
  ControllerRevision: 'apps/v1',
  DaemonSet: 'apps/v1',
  Deployment: 'apps/v1',
  ReplicaSet: 'apps/v1',
  StatefulSet: 'apps/v1',
  HorizontalPodAutoscaler: 'autoscaling/v2',
  CronJob: 'batch/v1',
  Job: 'batch/v1',
  CertificateSigningRequest: 'certificates.k8s.io/v1',
  Lease: 'coordination.k8s.io/v1',
  EndpointSlice: 'discovery.k8s.io/v1',
  Ingress: 'networking.k8s.io/v1',
  IngressClass: 'networking.k8s.io/v1',
  NetworkPolicy: 'networking.k8s.io/v1',
  RuntimeClass: 'node.k8s.io/v1',
  PodDisruptionBudget: 'policy/v1',
  ClusterRole: 'rbac.authorization.k8s.io/v1',
  ClusterRoleBinding: 'rbac.authorization.k8s.io/v1',
  Role: 'rbac.authorization.k8s.io/v1',
  RoleBinding: 'rbac.authorization.k8s.io/v1',
  PriorityClass: 'scheduling.k8s.io/v1',
  CSIDriver: 'storage.k8s.io/v1',
  CSINode: 'storage.k8s.io/v1',
  StorageClass: 'storage.k8s.io/v1',
  VolumeAttachment: 'storage.k8s.io/v1',
};

const kindFields = fields({ apiVersion: is.name, kind: is.name });
const aBuiltInName = v.picklist(
  Object.keys(API_VERSIONS),
  ({ input }) =>
    `must be the name of a built-in kind, or come from defineKind()\nfix: did you mean '${closest(String(input), Object.keys(API_VERSIONS))}'?`,
);

export const aKind = v.lazy((kind) => (typeof kind === 'object' ? kindFields : aBuiltInName));

export function kindOf(kind: KindOrName): { apiVersion: string; kind: string } {
  return typeof kind === 'string' ? { apiVersion: API_VERSIONS[kind], kind } : kind;
}

/** Names a custom resource's kind once, so that `get` and `all` give its objects their type. */
export function defineKind<T extends k8s.KubernetesObject = k8s.KubernetesObject>(kind: {
  apiVersion: string;
  kind: string;
}): Kind<T> {
  checkArguments('defineKind', arguments, { kind: kindFields });
  return Object.freeze({ ...kind });
}
