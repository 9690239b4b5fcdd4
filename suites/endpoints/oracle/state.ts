import { isIPv6, SocketAddress } from 'node:net';
import type { V1Endpoints, V1EndpointSlice, V1Node, V1Pod, V1Service } from '@kubernetes/client-node';
import { having, schemas } from '../../support/index.js';

/** What the oracle looks at: the objects at one moment, from one namespace or many. */
export interface EndpointsState {
  /** The Services to judge. */
  services: V1Service[];
  /** Every pod of their namespaces. */
  pods: V1Pod[];
  /** Every Node of the cluster. */
  nodes: V1Node[];
  /** The Services' EndpointSlices. */
  slices: V1EndpointSlice[];
  /** The Services' Endpoints. */
  endpoints: V1Endpoints[];
}

const { objects } = schemas;
export const stateSchema = having({
  services: objects,
  pods: objects,
  nodes: objects,
  slices: objects,
  endpoints: objects,
});

export const sliceController = 'endpointslice-controller.k8s.io';
export const mirrorController = 'endpointslicemirroring-controller.k8s.io';

/** The slices that `controller` keeps under the Service's name. Other controllers may add their own. */
export function slicesOf(service: V1Service, state: EndpointsState, controller: string): V1EndpointSlice[] {
  return state.slices.filter(
    ({ metadata }) =>
      metadata?.namespace === service.metadata?.namespace &&
      metadata?.labels?.['kubernetes.io/service-name'] === service.metadata?.name &&
      metadata?.labels?.['endpointslice.kubernetes.io/managed-by'] === controller &&
      !metadata.deletionTimestamp,
  );
}

export function endpointsOf(service: V1Service, state: EndpointsState): V1Endpoints | undefined {
  return state.endpoints.find(
    ({ metadata }) => metadata?.namespace === service.metadata?.namespace && metadata?.name === service.metadata?.name,
  );
}

export function hasSelector(service: V1Service): boolean {
  return Object.keys(service.spec?.selector ?? {}).length > 0;
}

export function titleOf(service: V1Service): string {
  return `Service ${service.metadata?.namespace}/${service.metadata?.name}`;
}

export function familyOf(ip: string): 'IPv4' | 'IPv6' {
  return isIPv6(ip) ? 'IPv6' : 'IPv4';
}

/** One IPv6 address has many spellings, and from 1.33 the controllers respell what the pod's status says. */
export function canonical(ip: string): string {
  return isIPv6(ip) ? new SocketAddress({ address: ip, family: 'ipv6' }).address : ip;
}
