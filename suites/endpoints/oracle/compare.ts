// Reads what the controllers published into one shape, so that layout and order play no part, and compares it with
// the pods that should be listed.
import type { V1Endpoints, V1EndpointSlice } from '@kubernetes/client-node';
import type { Finding } from '../../support/index.js';
import { describePort, type Expectation, type Member } from './expected.js';
import { canonical } from './state.js';

export interface Listed {
  uid?: string;
  /** The pod's name, or the address when the entry refers to no pod. */
  name: string;
  address: string;
  ports: string[];
  ready: boolean;
  serving?: boolean;
  terminating?: boolean;
  hostname?: string;
  nodeName?: string;
  zone?: string;
}

export function listedInSlices(slices: V1EndpointSlice[]): Listed[] {
  return slices.flatMap((slice) => {
    const ports = (slice.ports ?? []).map(describePort);
    return (slice.endpoints ?? []).map(({ addresses, conditions, targetRef, hostname, nodeName, zone }) => {
      const address = addresses.map(canonical).join(', ');
      return {
        uid: targetRef?.uid,
        name: targetRef?.name ?? address,
        address,
        ports,
        ready: conditions?.ready ?? true,
        serving: conditions?.serving ?? true,
        terminating: conditions?.terminating ?? false,
        hostname,
        nodeName,
        zone,
      };
    });
  });
}

/** One entry for each address of each subset, which is also how the limit of 1,000 counts. */
export function listedInSubsets(endpoints: V1Endpoints | undefined): Listed[] {
  return (endpoints?.subsets ?? []).flatMap((subset) => {
    const ports = (subset.ports ?? []).map(describePort);
    return [true, false].flatMap((ready) =>
      ((ready ? subset.addresses : subset.notReadyAddresses) ?? []).map(({ ip, targetRef, hostname, nodeName }) => {
        const address = canonical(ip);
        return { uid: targetRef?.uid, name: targetRef?.name ?? address, address, ports, ready, hostname, nodeName };
      }),
    );
  });
}

/** Endpoints spreads one pod over several subsets when other pods have only some of its ports. */
export function mergePorts(entries: Listed[]): Listed[] {
  const merged = new Map<string, Listed>();
  for (const entry of entries) {
    const key = JSON.stringify({ ...entry, ports: undefined });
    merged.set(key, { ...entry, ports: [...(merged.get(key)?.ports ?? []), ...entry.ports] });
  }
  return [...merged.values()];
}

interface Comparison {
  api: 'slice' | 'endpoints';
  /** Opens each message. */
  where: string;
  /** A truncated list may lack any pod, or any of a pod's ports. */
  truncated?: boolean;
}

type Mismatch = [rule: string, problem: string];

const fieldRules = {
  slice: {
    address: 'address',
    ready: 'conditions',
    serving: 'conditions',
    terminating: 'conditions',
    hostname: 'hostname',
    nodeName: 'place',
    zone: 'place',
  },
  endpoints: { address: 'address', ready: 'conditions', hostname: 'hostname', nodeName: 'place' },
} as const;

export function compareMembers(expected: Expectation, listed: Listed[], comparison: Comparison): Finding[] {
  const mismatches: Mismatch[] = [];
  const seen = new Set<string>();
  for (const entry of listed) {
    const uid = entry.uid ?? '';
    const member = expected.members.get(uid);
    if (!member) {
      const reason = expected.excluded.get(uid) ?? (uid ? `no pod has its UID ${uid}` : 'it refers to no pod');
      mismatches.push(['unexpected-pod', `${entry.name} is listed, but ${reason}`]);
    } else if (seen.has(uid)) {
      mismatches.push(['duplicate', `${entry.name} is listed more than once`]);
    } else {
      mismatches.push(...compareFields(member, entry, comparison), ...comparePorts(member, entry, comparison));
    }
    seen.add(uid);
  }
  for (const [uid, member] of expected.members) {
    if (!seen.has(uid) && !comparison.truncated) mismatches.push(missing(member, comparison));
  }
  return mismatches.map(([rule, problem]) => ({
    rule: `${comparison.api}/${rule}`,
    message: `${comparison.where}: ${problem}`,
  }));
}

function missing({ name, address, ports }: Member, { api }: Comparison): Mismatch {
  // Endpoints leaves out a pod with no port, so there a lost sidecar port can take the whole pod with it.
  if (api === 'endpoints' && ports.length > 0 && ports.every((port) => port.onSidecar)) {
    return lostSidecarPorts(name, ports.map(describePort));
  }
  return ['missing-pod', `${name} (${address}) is not listed`];
}

function compareFields(member: Member, entry: Listed, { api }: Comparison): Mismatch[] {
  return (Object.entries(fieldRules[api]) as [keyof typeof fieldRules.slice, string][])
    .filter(([field]) => member[field] !== entry[field])
    .map(([field, rule]) => [
      rule,
      `${member.name} has ${field} ${entry[field] ?? 'unset'}, expected ${member[field] ?? 'unset'}`,
    ]);
}

function comparePorts(member: Member, entry: Listed, { truncated }: Comparison): Mismatch[] {
  const wanted = member.ports.map(describePort);
  const lost = truncated ? [] : member.ports.filter((port) => !entry.ports.includes(describePort(port)));
  const hasExtra = entry.ports.some((port) => !wanted.includes(port));
  if (lost.length === 0 && !hasExtra) return [];
  if (!hasExtra && lost.every((port) => port.onSidecar)) return [lostSidecarPorts(member.name, lost.map(describePort))];
  return [
    ['ports', `${member.name} has ports [${entry.ports.toSorted().join(', ')}], expected [${wanted.join(', ')}]`],
  ];
}

// A rule of its own, so that the known bug about sidecars excuses no other wrong port.
function lostSidecarPorts(pod: string, ports: string[]): Mismatch {
  return ['sidecar-port', `${pod} lacks ${ports.join(', ')}, named on its native sidecar`];
}
