// The two contracts whose judgement is more than an assertion, as pure functions: a pod's addresses, and the
// scheduler's comparison of its cache with its informers, which it gives only as log lines.
import { isIPv6 } from 'node:net';
import type { V1Pod } from '@kubernetes/client-node';
import { nameOf } from 'kubeproof';
import { checkArguments, fields, is, listOf, nonEmptyListOf } from '#arguments';
import { schemas, type Finding } from '../../support/index.js';

/** A running pod, and the addresses that it sees itself. */
export interface AddressedPod {
  /** The pod, as the API server has it. */
  pod: V1Pod;
  /** The container's own view: every address but loopback and link-local ones. */
  seen: string[];
}

const listed = ({ status }: V1Pod): string[] => status?.podIPs?.map(({ ip }) => ip) ?? [];
const ofHost = ({ status }: V1Pod): string[] => status?.hostIPs?.map(({ ip }) => ip) ?? [];
const asSet = (items: readonly string[]): string => items.toSorted().join(', ') || 'none';

/** Judges running pods of a cluster with these IP families. */
export function judgePodAddresses(pods: AddressedPod[], families: readonly string[]): Finding[] {
  checkArguments('judgePodAddresses', arguments, {
    pods: nonEmptyListOf(fields({ pod: schemas.object, seen: listOf(is.name) })),
    families: nonEmptyListOf(schemas.family),
  });
  const findings: Finding[] = [];
  for (const { pod, seen } of pods) {
    const ips = listed(pod);
    const found = (rule: string, problem: string) =>
      findings.push({ rule, message: `pod ${nameOf(pod)} has podIPs [${ips.join(', ')}], but ${problem}` });

    if (pod.status?.podIP !== ips[0]) found('primary-first', `its podIP is ${pod.status?.podIP}`);
    if (asSet(ips.map((ip) => (isIPv6(ip) ? 'IPv6' : 'IPv4'))) !== asSet(families)) {
      found('one-per-family', `the cluster has ${families.join(' and ')}`);
    }
    // A node has more addresses than it reports, such as those of its pods' gateways.
    const comparable = pod.spec?.hostNetwork ? seen.filter((ip) => ips.includes(ip)) : seen;
    if (asSet(comparable) !== asSet(ips)) found('seen-inside', `its container sees ${asSet(seen)}`);

    if (pod.spec?.hostNetwork) {
      if (asSet(ips) !== asSet(ofHost(pod))) found('host-shared', `its node has ${asSet(ofHost(pod))}`);
      continue;
    }
    if (ofHost(pod).some((ip) => ips.includes(ip))) found('not-shared', 'one of them belongs to its node');
    for (const { pod: other } of pods) {
      if (other !== pod && listed(other).some((ip) => ips.includes(ip))) {
        found('not-shared', `pod ${nameOf(other)} has one of them too`);
      }
    }
  }
  return findings;
}

/** What the scheduler logs on SIGUSR2. Pods are given by UID. */
export interface Comparison {
  /** Tells one comparison from the next. */
  stamp: string;
  /** Known to its informer, and in neither its cache nor its queue. */
  missed: string[];
  /** In its cache or queue, and unknown to its informer. */
  redundant: string[];
  /** All that it holds on nodes. */
  cached: string[];
}

const UID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

// The comparer is silent when it finds nothing. The dumps always follow it, and the queue's comes last.
const LAST_LINE = /^(.*)"Dump of scheduling queue"/gm;

export function lastComparison(log: string): Comparison | undefined {
  const [last, previous] = [...log.matchAll(LAST_LINE)].reverse();
  if (!last) return undefined;
  const own = log.slice(previous?.index ?? 0, last.index);
  const uidsAfter = (start: RegExp): string[] => start.exec(own)?.[1]?.match(UID) ?? [];
  return {
    stamp: last[1] ?? '',
    missed: uidsAfter(/"Cache mismatch".* missedPods=\[(.*?)\]/),
    redundant: uidsAfter(/"Cache mismatch".* redundantPods=\[(.*?)\]/),
    cached: uidsAfter(/"Dump of cached NodeInfo"([^]*)/),
  };
}

/** The comparer takes no lock, so a pod that is just then changing hands shows once. A lost one shows every time. */
export function lastingMismatch(first: Comparison, second: Comparison): Comparison {
  return {
    ...second,
    missed: second.missed.filter((uid) => first.missed.includes(uid)),
    redundant: second.redundant.filter((uid) => first.redundant.includes(uid)),
  };
}
