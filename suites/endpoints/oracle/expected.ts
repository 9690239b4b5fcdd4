// Which pods a Service should list. Worked out from pods, nodes and the Service alone, never from a controller's output.
import type { V1Container, V1Pod, V1Service, V1ServicePort } from '@kubernetes/client-node';
import { ipsOf, isFinished, isPodReady, isTerminating, matchesSelector, nameOf, uidOf } from 'kubeproof';
import { canonical, familyOf, type EndpointsState } from './state.js';

export interface Member {
  name: string;
  address: string;
  ports: ResolvedPort[];
  ready: boolean;
  serving: boolean;
  terminating: boolean;
  hostname?: string;
  nodeName?: string;
  zone?: string;
}

/** Both maps are by pod UID: names are reused, and hostNetwork pods share an IP. */
export interface Expectation {
  members: Map<string, Member>;
  /** Why each other pod does not belong. */
  excluded: Map<string, string>;
}

export function expectedInSlices(service: V1Service, state: EndpointsState, family: string): Expectation {
  const zones = new Map(
    state.nodes.map(({ metadata }) => [metadata?.name, metadata?.labels?.['topology.kubernetes.io/zone'] || undefined]),
  );
  return sortPods(service, state, family, (member) => {
    if (!zones.has(member.nodeName) && !service.spec?.publishNotReadyAddresses) return 'its Node does not exist';
    return { ...member, zone: zones.get(member.nodeName) };
  });
}

export function expectedInEndpoints(service: V1Service, state: EndpointsState): Expectation {
  return sortPods(service, state, service.spec?.ipFamilies?.[0] ?? 'IPv4', (member) => {
    if (member.terminating && !service.spec?.publishNotReadyAddresses) return 'it is terminating';
    if (service.spec?.ports?.length && member.ports.length === 0) return 'it has none of the target ports';
    return member;
  });
}

function sortPods(
  service: V1Service,
  state: EndpointsState,
  family: string,
  refine: (member: Member) => Member | string,
): Expectation {
  const expectation: Expectation = { members: new Map(), excluded: new Map() };
  for (const pod of state.pods) {
    const candidate = memberOrReason(service, pod, family);
    const outcome = typeof candidate === 'string' ? candidate : refine(candidate);
    if (typeof outcome === 'string') expectation.excluded.set(uidOf(pod), outcome);
    else expectation.members.set(uidOf(pod), outcome);
  }
  return expectation;
}

function memberOrReason(service: V1Service, pod: V1Pod, family: string): Member | string {
  if (pod.metadata?.namespace !== service.metadata?.namespace) return 'it is in another namespace';
  if (!matchesSelector(service.spec?.selector, pod.metadata?.labels)) return 'the selector does not match it';
  if (isFinished(pod)) return `its phase is ${pod.status?.phase}`;
  const address = ipsOf(pod).find((ip) => familyOf(ip) === family);
  if (!address) return `it has no ${family} address`;

  const serving = isPodReady(pod);
  const terminating = isTerminating(pod);
  return {
    name: nameOf(pod),
    address: canonical(address),
    ports: resolvePorts(service, pod),
    ready: Boolean(service.spec?.publishNotReadyAddresses) || (serving && !terminating),
    serving,
    terminating,
    hostname: pod.spec?.subdomain === service.metadata?.name ? pod.spec?.hostname : undefined,
    nodeName: pod.spec?.nodeName,
  };
}

export interface Port {
  name?: string;
  port?: number;
  protocol?: string;
  appProtocol?: string;
}

export interface ResolvedPort extends Port {
  onSidecar: boolean;
}

export function describePort({ name, port, protocol = 'TCP', appProtocol }: Port): string {
  return `${name ? `${name}:` : ''}${port}/${protocol}${appProtocol ? ` (${appProtocol})` : ''}`;
}

/** The Service's ports as this pod serves them. A name that the pod lacks yields no port. */
function resolvePorts(service: V1Service, pod: V1Pod): ResolvedPort[] {
  return (service.spec?.ports ?? []).flatMap((servicePort) => {
    const { name, protocol, appProtocol, targetPort = servicePort.port } = servicePort;
    const found = typeof targetPort === 'number' ? { port: targetPort, onSidecar: false } : findNamed(servicePort, pod);
    return found ? [{ name, protocol, appProtocol, ...found }] : [];
  });
}

function findNamed({ targetPort, protocol = 'TCP' }: V1ServicePort, pod: V1Pod) {
  const findIn = (containers: V1Container[], onSidecar: boolean) => {
    const match = containers
      .flatMap((container) => container.ports ?? [])
      .find((port) => port.name === targetPort && (port.protocol ?? 'TCP') === protocol);
    return match && { port: match.containerPort, onSidecar };
  };
  const sidecars = (pod.spec?.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy === 'Always');
  return findIn(pod.spec?.containers ?? [], false) ?? findIn(sidecars, true);
}
