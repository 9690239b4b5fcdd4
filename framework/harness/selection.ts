// Which tests run: those whose needs the cluster meets, the slow ones on request, and this shard's share.
import { createHash } from 'node:crypto';
import { inspect } from 'node:util';
import satisfies from 'semver/functions/satisfies.js';
import validRange from 'semver/ranges/valid.js';
import { isSwitchedOn } from '../os/index.js';
import { SetupError } from '../text/index.js';

/** What a test needs of the cluster. */
export interface Needs {
  /** A semver range, such as `>=1.32`. */
  kubernetes?: string;
  /** One family, or several that must all be there. */
  ipFamily?: 'IPv4' | 'IPv6' | readonly ('IPv4' | 'IPv6')[];
  /** The least number of nodes. */
  nodes?: number;
  /** Access to the nodes themselves, which faults need. */
  kind?: boolean;
}

interface ClusterFacts {
  version: string;
  ipFamilies: readonly string[];
  nodeNames: readonly string[];
  provider?: unknown;
}

/** A misspelt need would skip its test for ever, or never. */
export function checkNeeds(needs: Needs): void {
  const { kubernetes = '*', ipFamily = [], nodes = 1, kind = false, ...unknown } = needs;
  const refuse = (problem: string): never => {
    throw new TypeError(`cannot tell whether to skip for ${inspect(needs)}: ${problem}`);
  };
  if (Object.keys(unknown).length > 0) refuse('the needs are kubernetes, ipFamily, nodes and kind');
  if (validRange(kubernetes) === null) refuse("kubernetes must be a semver range, such as '>=1.32'");
  if ([ipFamily].flat().some((family) => !/^IPv[46]$/.test(family))) refuse("ipFamily must be 'IPv4' or 'IPv6'");
  if (!Number.isInteger(nodes) || nodes < 1) refuse('nodes must be a whole number of at least 1');
  if (typeof kind !== 'boolean') refuse('kind must be true or false');
}

/** Why the test cannot run on this cluster, if it cannot. */
export function unmetNeed(needs: Needs, cluster: ClusterFacts): string | undefined {
  checkNeeds(needs);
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
  if (kind && !cluster.provider) return "needs access to the nodes; the cluster is not one of kind's on this engine";
  return undefined;
}

/** Whether the run includes the slow tests: `--slow`, or `KUBEPROOF_SLOW=1`. */
export const isSlowRun = (): boolean => isSwitchedOn('SLOW');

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
