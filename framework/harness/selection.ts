// Which tests run: those whose needs the cluster meets, the slow ones on request, and this shard's share.
import { createHash } from 'node:crypto';
import satisfies from 'semver/functions/satisfies.js';
import validRange from 'semver/ranges/valid.js';
import * as v from 'valibot';
import type { Cluster } from '../cluster/index.js';
import type { Offers } from '../nodes/index.js';
import { isSwitchedOn } from '../os/index.js';
import {
  checkArguments,
  fields,
  is,
  listOf,
  oneOf,
  satisfying,
  type Schema,
  SetupError,
  wholeNumber,
} from '../text/index.js';
import { enforcesPolicies, POLICY_LAG } from './network-policy.js';

/** What a test needs of the cluster. */
export interface Needs extends Partial<Offers> {
  /** A semver range, such as `>=1.32`. */
  kubernetes?: string;
  /** One family, or several that must all be there. */
  ipFamily?: 'IPv4' | 'IPv6' | readonly ('IPv4' | 'IPv6')[];
  /** The least number of nodes. */
  nodes?: number;
  /** NetworkPolicies are enforced. Two pods try one, once in a run, so this needs `images` too. */
  networkPolicy?: boolean;
  /** A kind cluster on this machine, which offers everything. */
  kind?: boolean;
}

interface ClusterFacts {
  version: string;
  ipFamilies: readonly string[];
  nodeNames: readonly string[];
  provider?: unknown;
  offers: Offers;
}

const NOT_KIND = "the cluster is not one of kind's on this engine";

const LACKS: Record<keyof Offers, string> = {
  nodeShell: `needs a shell on the nodes; ${NOT_KIND}`,
  containers: `needs a container beside the nodes; ${NOT_KIND}`,
  images:
    "needs a way for images to reach the nodes; give --registry or --fixture-image, or images.push in kubeproof's config file",
  disruption: 'disturbs the whole cluster; run it with --allow-disruption',
};
const OFFERS = Object.keys(LACKS) as (keyof Offers)[];

const family = oneOf('IPv4', 'IPv6');
const isRange = (value: unknown): boolean => typeof value === 'string' && !!value.trim() && validRange(value) !== null;

/** A misspelt need would skip its test for ever, or never. */
export const needsSchema: Schema = fields({
  kubernetes: v.optional(satisfying(isRange, "a semver range, such as '>=1.32'")),
  ipFamily: v.optional(v.union([family, listOf(family)], "must be 'IPv4', 'IPv6' or a list of them")),
  nodes: v.optional(wholeNumber(1)),
  ...Object.fromEntries([...OFFERS, 'networkPolicy', 'kind'].map((name) => [name, v.optional(is.flag)])),
});

/** The entries of `TestOptions`. */
export const testOptions = { needs: needsSchema, slow: is.flag, timeout: is.duration };

/** Why the test cannot run on this cluster, as far as that is known without trying. */
export function unmetNeed(needs: Needs, cluster: ClusterFacts): string | undefined {
  const { kubernetes, ipFamily = [], nodes = 0, kind } = needs;
  // Vendors' suffixes, as in 1.31.4-eks-2d5f260, are not pre-releases.
  const version = cluster.version.replace(/[-+].*/, '');
  if (kubernetes && !satisfies(version, kubernetes))
    return `needs Kubernetes ${kubernetes}; the cluster has ${version}`;
  const families = [ipFamily].flat();
  if (!families.every((family) => cluster.ipFamilies.includes(family))) {
    return `needs ${families.join(' and ')}; the cluster has only ${cluster.ipFamilies.join(' and ')}`;
  }
  if (cluster.nodeNames.length < nodes) return `needs ${nodes} nodes; the cluster has ${cluster.nodeNames.length}`;
  if (kind && !cluster.provider) return `needs access to the nodes; ${NOT_KIND}`;
  const wanted = { ...needs, images: needs.images || needs.networkPolicy };
  const lacking = OFFERS.find((name) => wanted[name] && !cluster.offers[name]);
  return lacking && LACKS[lacking];
}

/** The same with the needs that take a trial. */
export async function findUnmetNeed(needs: Needs, cluster: Cluster): Promise<string | undefined> {
  const reason = unmetNeed(needs, cluster);
  if (reason || !needs.networkPolicy || (await enforcesPolicies(cluster))) return reason;
  return `needs NetworkPolicies to be enforced; a pod was still reached ${POLICY_LAG / 1000} s after one denied it`;
}

/** Whether the run includes the slow tests: `--slow`, or `KUBEPROOF_SLOW=1`. */
export function isSlowRun(): boolean {
  checkArguments('isSlowRun', arguments, {});
  return isSwitchedOn('SLOW');
}

export const SLOW_REASON = 'slow; run it with --slow or KUBEPROOF_SLOW=1';

export interface Shard {
  /** Counts from 1. */
  index: number;
  count: number;
}

export function parseShard(text: string | undefined): Shard | undefined {
  if (!text) return undefined;
  const [index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text.trim())?.slice(1).map(Number) ?? [];
  if (index < 1 || index > count) {
    throw new SetupError(`the shard "${text}" is not valid`, 'give I/N with I from 1 to N, such as 2/3');
  }
  return { index, count };
}

/**
 * Deals one file's tests in turn. Where the deal starts depends on that file alone, since a worker of --parallel sees
 * no other, and on a title, since paths differ between machines.
 */
export function shareOf<T>(tests: readonly T[], firstTitle: string, { index, count }: Shard): T[] {
  const start = createHash('sha256').update(firstTitle).digest().readUInt32BE();
  return tests.filter((_, position) => (start + position) % count === index - 1);
}
