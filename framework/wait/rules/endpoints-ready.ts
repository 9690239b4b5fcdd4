import type { V1Endpoint, V1EndpointSlice, V1Pod, V1Service, V1ServicePort } from '@kubernetes/client-node';
import { ENDPOINT_SLICE, ENDPOINTS, isFinished, isKind, nameOf, POD, SERVICE, uidOf } from '../../objects/index.js';
import { matcherOf } from '../../watch/index.js';
import { controllerOf, hasOwner } from './workloads.js';
import { podsAreReady } from './pods-ready.js';
import { everyObject, type Obstacle, type Rule, type RuleContext } from './rule.js';

const MANAGED_BY = 'endpointslice.kubernetes.io/managed-by';
const SLICE_CONTROLLER = 'endpointslice-controller.k8s.io';

function slicesOf(service: V1Service, slices: V1EndpointSlice[]): V1EndpointSlice[] {
  return slices.filter((slice) => {
    const owner = controllerOf(slice);
    return (
      slice.metadata?.namespace === service.metadata?.namespace &&
      slice.metadata?.labels?.['kubernetes.io/service-name'] === nameOf(service) &&
      (!owner || !isKind(owner, SERVICE) || owner.uid === uidOf(service))
    );
  });
}

/** The UIDs of the pods that should be ready endpoints, or what keeps that from being known. */
function backendsOf(service: V1Service, count: number | undefined, context: RuleContext): Set<string> | Obstacle[] {
  const { selector, publishNotReadyAddresses } = service.spec ?? {};
  const isSelected = matcherOf({ ...POD, selector });
  const pods = context
    .related<V1Pod>(POD)
    ?.filter((pod) => pod.metadata?.namespace === service.metadata?.namespace && isSelected(pod));
  if (!pods) return [{ object: service, why: 'its pods have not been listed yet' }];
  if (pods.length === 0) return [{ object: service, why: `no pod matches its selector ${JSON.stringify(selector)}` }];
  if (publishNotReadyAddresses) return new Set(pods.filter((pod) => !isFinished(pod)).map(uidOf));
  const verdict = podsAreReady({ count, coversTemplate: (labels) => isSelected({ metadata: { labels } }) })(
    pods,
    context,
  );
  if (verdict.met) return new Set(verdict.objects.map(uidOf));
  return [
    { object: service, why: `of its pods, ${verdict.found}; expected ${verdict.expected}` },
    ...verdict.obstacles,
  ];
}

const isReady = ({ conditions }: V1Endpoint): boolean => conditions?.ready !== false;

const keyOf = ({ targetRef, addresses }: V1Endpoint): string => targetRef?.uid ?? addresses.join();

/** A pod that lacks a named target port is still listed as ready, in a slice without that port. */
function unservedPort({ spec }: V1Service, slices: V1EndpointSlice[]): V1ServicePort | undefined {
  const served = slices.filter(({ endpoints }) => endpoints?.some(isReady)).flatMap(({ ports }) => ports ?? []);
  return spec?.ports?.find(({ name = '' }) => !served.some((port) => (port.name ?? '') === name));
}

/** No controller keeps the slices of a Service without a selector true, so each pod that they name is looked up. */
function selectorlessObstacles(service: V1Service, slices: V1EndpointSlice[], context: RuleContext): Obstacle[] {
  const { namespace } = service.metadata ?? {};
  if (slices.length === 0) {
    // The cluster mirrors Endpoints of the same name into slices.
    const isMirrored = context
      .relatedIfAllowed(ENDPOINTS)
      ?.some((one) => nameOf(one) === nameOf(service) && one.metadata?.namespace === namespace);
    const why = 'it has no selector and no EndpointSlice';
    const fix = 'give it a selector, or apply its slice first. If a controller writes that, pass failFast: false';
    return [{ object: service, why, fix, hopeless: isMirrored === false && !hasOwner(service) }];
  }
  return slices.flatMap(({ endpoints, metadata }) =>
    (endpoints ?? []).filter(isReady).flatMap(({ targetRef: ref, addresses }): Obstacle | never[] => {
      if (!ref || !isKind(ref, POD) || (ref.namespace ?? namespace) !== namespace) return [];
      const pods = context.related<V1Pod>(POD);
      if (!pods) return { object: service, why: 'its pods have not been listed yet' };
      const isMeant = (pod: V1Pod): boolean =>
        ref.uid ? uidOf(pod) === ref.uid : nameOf(pod) === ref.name && pod.metadata?.namespace === namespace;
      if (pods.some((pod) => isMeant(pod) && !isFinished(pod))) return [];
      const why = `the endpoint ${addresses.join()} is listed as ready, and its pod ${ref.name} is gone`;
      const isLeftOver = metadata?.labels?.[MANAGED_BY] === SLICE_CONTROLLER;
      const fix = `delete the EndpointSlice ${metadata?.name}, which was left behind when the selector was removed`;
      return { object: service, why, ...(isLeftOver && { fix, hopeless: true }) };
    }),
  );
}

export function endpointsAreReady(count: number | undefined): Rule<V1Service> {
  return everyObject('with ready endpoints', (service: V1Service, context) => {
    if (service.spec?.type === 'ExternalName') {
      const why = 'it is of the type ExternalName, which is a DNS alias and never has endpoints';
      return [{ object: service, why, fix: 'look its name up with probe.resolve, or call it', hopeless: true }];
    }
    const listed = context.related<V1EndpointSlice>(ENDPOINT_SLICE);
    const slices = slicesOf(service, listed ?? []);
    const hasSelector = Object.keys(service.spec?.selector ?? {}).length > 0;
    // The slices alone would pass while they still describe the pods of a moment ago.
    const backends = hasSelector ? backendsOf(service, count, context) : undefined;
    if (Array.isArray(backends)) return backends;
    if (!listed) return [{ object: service, why: 'its EndpointSlices have not been listed yet' }];
    const unkept = hasSelector ? [] : selectorlessObstacles(service, slices, context);
    if (unkept.length > 0) return unkept;

    const families = hasSelector
      ? service.spec?.ipFamilies
      : [...new Set(slices.map(({ addressType }) => addressType))];
    if (!families?.length) return [{ object: service, why: 'it has no EndpointSlice' }];
    return families.flatMap((family) => {
      const ofFamily = slices.filter(({ addressType }) => addressType === family);
      const ready = new Set(ofFamily.flatMap(({ endpoints }) => endpoints?.filter(isReady).map(keyOf) ?? []));
      const wanted = count ?? backends?.size ?? Math.max(1, ready.size);
      if (ready.size !== wanted || wanted === 0)
        return { object: service, why: `${ready.size} of ${wanted} ${family} endpoints are ready` };
      const port = unservedPort(service, ofFamily);
      if (port) return { object: service, why: `no ready endpoint has the port ${port.targetPort ?? port.port}` };
      const isInStep = !backends || [...ready].every((uid) => backends.has(uid));
      return isInStep ? [] : { object: service, why: `its ${family} endpoints are not yet those of its ready pods` };
    });
  });
}
