// The endpoints oracle: a pure function from one moment's objects to findings.
//
// expected.ts works out which pods a Service should list, from pods, nodes and the Service alone. compare.ts reads
// slices and Endpoints into one shape, and compares that with the expectation pod by pod, by UID. This file adds the
// rules about whole objects: owners, sizes, placeholders and mirrors. traffic.ts judges calls and DNS answers.
//
// The oracle knows nothing of time. Its caller judges every state, and keeps the findings that outlast a lag. That is
// why a message holds nothing that changes while its mismatch lasts.
import type { V1Endpoints, V1EndpointSlice, V1Service } from '@kubernetes/client-node';
import { checkArguments, optionsOf, wholeNumber } from '#arguments';
import type { Finding } from '../../support/index.js';
import { compareMembers, listedInSlices, listedInSubsets, mergePorts, type Listed } from './compare.js';
import { describePort, expectedInEndpoints, expectedInSlices, type Member } from './expected.js';
import {
  endpointsOf,
  hasSelector,
  mirrorController,
  sliceController,
  slicesOf,
  stateSchema,
  titleOf,
  type EndpointsState,
} from './state.js';

/** The options of `judgeEndpoints`. */
export interface EndpointsOracleOptions {
  /** The controller manager's `--max-endpoints-per-slice`. The default is 100. */
  maxEndpointsPerSlice?: number;
}

/**
 * Every way in which the Services' slices and Endpoints differ from what their pods call for.
 * Controllers take a moment, so a finding matters only if it lasts; its message stays the same while it does.
 */
export function judgeEndpoints(state: EndpointsState, options: EndpointsOracleOptions = {}): Finding[] {
  checkArguments('judgeEndpoints', arguments, {
    state: stateSchema,
    options: optionsOf({ maxEndpointsPerSlice: wholeNumber(1) }),
  });
  return state.services
    .filter((service) => !service.metadata?.deletionTimestamp)
    .flatMap((service) => {
      const mirrors = judgeMirrors(service, state);
      // The controllers skip these Services. Nothing is routed to the first kind, so what they leave there is harmless.
      if (service.spec?.type === 'ExternalName') return mirrors;
      if (!hasSelector(service)) return [...judgeAbandonedSlices(service, state), ...mirrors];
      const slices = judgeSlices(service, state, options.maxEndpointsPerSlice ?? 100);
      return [...slices, ...judgeEndpointsObject(service, state), ...mirrors];
    });
}

function judgeSlices(service: V1Service, state: EndpointsState, maxPerSlice: number): Finding[] {
  const families = service.spec?.ipFamilies ?? [];
  const findings: Finding[] = [];
  const owned: V1EndpointSlice[] = [];
  for (const slice of slicesOf(service, state, sliceController)) {
    const report = (rule: string, problem: string) =>
      findings.push({ rule, message: `${titleOf(service)}: slice ${slice.metadata?.name} ${problem}` });
    const size = slice.endpoints?.length ?? 0;

    if (slice.metadata?.ownerReferences?.some(({ uid }) => uid === service.metadata?.uid)) owned.push(slice);
    else report('slice/owner', 'carries its name but is not owned by it');
    if (!families.includes(slice.addressType))
      report('slice/family', `is ${slice.addressType}, and the Service is not`);
    if (size > maxPerSlice) report('slice/size', `has ${size} endpoints, over the limit of ${maxPerSlice}`);
  }

  for (const family of families) {
    const where = `${titleOf(service)}, ${family} slices`;
    const slices = owned.filter((slice) => slice.addressType === family);
    const expected = expectedInSlices(service, state, family);
    findings.push(...compareMembers(expected, listedInSlices(slices), { api: 'slice', where }));
    if (expected.members.size === 0 && slices.length !== 1) {
      const message = `${where}: with no pod to list there should be one empty slice, found ${slices.length}`;
      findings.push({ rule: 'slice/placeholder', message });
    }
  }
  return findings;
}

/** The slices from when a Service had a selector are still routed to, and a gone pod's address is given to another. */
function judgeAbandonedSlices(service: V1Service, state: EndpointsState): Finding[] {
  const pods = new Set(state.pods.map(({ metadata }) => metadata?.uid));
  return listedInSlices(slicesOf(service, state, sliceController))
    .filter(({ uid }) => uid !== undefined && !pods.has(uid))
    .map(({ name, address }) => ({
      rule: 'slice/pod-gone',
      message: `${titleOf(service)} has no selector, and its old slice still lists ${name} (${address}), which is gone`,
    }));
}

/** Slices exist so that one pod's change costs one write. Give it the states before and after such a change. */
export function judgeRewrites(service: V1Service, before: EndpointsState, after: EndpointsState): Finding[] {
  const generations = new Map(before.slices.map(({ metadata }) => [metadata?.uid, metadata?.generation]));
  const rewritten = slicesOf(service, after, sliceController).filter(
    ({ metadata }) => generations.get(metadata?.uid) !== metadata?.generation,
  );
  const rule = service.spec?.ports?.length ? 'slice/churn' : 'slice/churn-without-ports';
  return (service.spec?.ipFamilies ?? []).flatMap((family) => {
    const count = rewritten.filter((slice) => slice.addressType === family).length;
    const message = `${titleOf(service)}, ${family} slices: one pod changed, and ${count} slices were rewritten`;
    return count > 1 ? [{ rule, message }] : [];
  });
}

const capacity = 1000;

function judgeEndpointsObject(service: V1Service, state: EndpointsState): Finding[] {
  const where = `${titleOf(service)}, Endpoints`;
  const endpoints = endpointsOf(service, state);
  if (!endpoints) return [{ rule: 'endpoints/absent', message: `${where}: the object does not exist` }];

  const expected = expectedInEndpoints(service, state);
  const wanted = addressesInSubsets([...expected.members.values()]);
  const truncated = wanted.length > capacity;
  const listed = listedInSubsets(endpoints);
  const findings = compareMembers(expected, mergePorts(listed), { api: 'endpoints', where, truncated });
  const report = (rule: string, problem: string) => findings.push({ rule, message: `${where}: ${problem}` });

  const annotation = endpoints.metadata?.annotations?.['endpoints.kubernetes.io/over-capacity'];
  if (annotation !== (truncated ? 'truncated' : undefined)) {
    const size = truncated ? 'over' : 'within';
    report(
      'endpoints/capacity',
      `it is ${size} capacity, but the over-capacity annotation is ${annotation ?? 'unset'}`,
    );
  }
  if (truncated) {
    const ready = listed.filter((entry) => entry.ready).length;
    const wantedReady = Math.min(capacity, wanted.filter((member) => member.ready).length);
    if (listed.length !== capacity || ready !== wantedReady) {
      const found = `${listed.length} addresses, ${ready} of them ready`;
      report('endpoints/capacity', `it has ${found}, expected ${capacity} and ${wantedReady}`);
    }
  }
  if (wanted.length === 0 && listed.length === 0 && endpoints.subsets?.length) {
    report('endpoints/placeholder', 'with no pod to list there should be no subsets');
  }
  return findings;
}

/** Ports that the same pods serve share a subset, and a pod counts once for each subset that it is in. */
function addressesInSubsets(members: Member[]): Member[] {
  const byPort = new Map<string, Member[]>();
  for (const member of members) {
    for (const port of member.ports.length > 0 ? member.ports.map(describePort) : ['no port']) {
      if (!byPort.has(port)) byPort.set(port, []);
      byPort.get(port)?.push(member);
    }
  }
  const subsets = new Map([...byPort.values()].map((pods) => [pods.map(({ name }) => name).join(), pods]));
  return [...subsets.values()].flat();
}

const mirroredPerSubset = 1000;

function judgeMirrors(service: V1Service, state: EndpointsState): Finding[] {
  const endpoints = endpointsOf(service, state);
  const reason = whyNotMirrored(service, endpoints);
  const source = describeAll(reason ? [] : listedInSubsets(endpoints));
  const required = describeAll(reason ? [] : listedInSubsets({ subsets: endpoints?.subsets?.filter(fitsInMirror) }));
  const mirrored = describeAll(listedInSlices(slicesOf(service, state, mirrorController)));

  const finding = (rule: string, problem: string) => ({ rule, message: `${titleOf(service)}: ${problem}` });
  return [
    ...[...required]
      .filter((entry) => !mirrored.has(entry))
      .map((entry) => finding('mirror/missing', `${entry} is in its Endpoints, but in no mirror slice`)),
    ...[...mirrored]
      .filter((entry) => !source.has(entry))
      .map((entry) => finding('mirror/unexpected', `${entry} is mirrored, but ${reason ?? 'not in its Endpoints'}`)),
  ];
}

function whyNotMirrored(service: V1Service, endpoints: V1Endpoints | undefined): string | undefined {
  if (hasSelector(service)) return 'the Service has a selector';
  if (!endpoints) return 'it has no Endpoints';
  const { labels, annotations } = endpoints.metadata ?? {};
  if (labels?.['endpointslice.kubernetes.io/skip-mirror'] === 'true') return 'its Endpoints are labelled skip-mirror';
  if (annotations?.['control-plane.alpha.kubernetes.io/leader'] !== undefined) return 'its Endpoints are a leader lock';
  return undefined;
}

function fitsInMirror({ addresses, notReadyAddresses }: NonNullable<V1Endpoints['subsets']>[number]): boolean {
  return (addresses?.length ?? 0) + (notReadyAddresses?.length ?? 0) <= mirroredPerSubset;
}

function describeAll(entries: Listed[]): Set<string> {
  return new Set(
    entries.map(({ address, ports, ready, hostname }) =>
      [address, hostname, `[${ports.toSorted().join(', ')}]`, ready ? 'ready' : 'unready'].filter(Boolean).join(' '),
    ),
  );
}
