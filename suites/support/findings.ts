import satisfies from 'semver/functions/satisfies.js';
import { checkSettings } from '#arguments';
import { schemas } from './schemas.js';
import type { ClusterContext } from 'kubeproof/mocha';

/** One way in which the cluster broke a rule. */
export interface Finding {
  /** The rule's name, as the suite's page lists it. */
  rule: string;
  /** What was wrong, with the objects' names. */
  message: string;
}

interface FindingsOptions<F extends Finding = Finding> {
  known?: readonly KnownBug<F>[];
  /** The known bugs that this test provokes. One that does not show on a version that should have it is flagged. */
  expect?: readonly string[];
  /** What led to the check, such as a wait that gave up. */
  cause?: unknown;
}

const MOST_LISTED = 20;

export class FindingsError extends Error {
  override readonly name = 'FindingsError';

  constructor(
    readonly findings: readonly Finding[],
    options?: ErrorOptions,
  ) {
    const lines = findings
      .slice(0, MOST_LISTED)
      .map(({ rule, message }) => `${rule}: ${message.replaceAll('\n', '\n    ')}`);
    if (findings.length > MOST_LISTED) lines.push(`… and ${findings.length - MOST_LISTED} more`);
    super(`${findings.length} finding${findings.length === 1 ? '' : 's'}\n\n  ${lines.join('\n  ')}\n`, options);
  }
}

/** Fails on every finding but those that a known bug of this Kubernetes version explains; they go into the report. */
export function assertNoFindings<F extends Finding>(
  t: Pick<ClusterContext, 'cluster' | 'annotate'>,
  findings: readonly F[],
  { known = [], expect = [], cause }: FindingsOptions<F> = {},
): void {
  const { unexplained, knownBugs, staleKnownBugs } = matchKnownBugs(findings, known, t.cluster.version, expect);
  t.annotate({ findings: unexplained.map(({ rule, message }) => ({ rule, message })), knownBugs, staleKnownBugs });
  if (unexplained.length > 0) throw new FindingsError(unexplained, cause === undefined ? undefined : { cause });
}

/** An upstream bug. It excuses the findings of one rule on the versions that have it, never a whole test. */
export interface KnownBug<F extends Finding = Finding> {
  /** Such as `kubernetes/kubernetes#139428`. */
  id: string;
  /** The Kubernetes versions that have it, as a semver range. */
  versions: string;
  /** The rule whose findings it excuses. */
  rule: string;
  /** Narrows the entry to some of the rule's findings. */
  matches?(finding: F): boolean;
  /** A race, which is not flagged when it does not show. */
  intermittent?: boolean;
}

interface Verdict<F> {
  unexplained: F[];
  knownBugs: { id: string; message: string }[];
  staleKnownBugs: string[];
}

export function matchKnownBugs<F extends Finding>(
  findings: readonly F[],
  table: readonly KnownBug<F>[],
  version: string,
  expected: readonly string[] = [],
): Verdict<F> {
  checkSettings('the table of known bugs', table, schemas.knownBugs);
  const unlisted = expected.find((id) => !table.some((bug) => bug.id === id));
  if (unlisted) throw new TypeError(`the test expects ${unlisted}, which is not in its table of known bugs`);

  const present = table.filter(({ versions }) => satisfies(version.replace(/[-+].*/, ''), versions));
  const seen = new Map<string, string>();
  const unexplained = findings.filter((finding) => {
    const bugs = present.filter((bug) => bug.rule === finding.rule && (bug.matches?.(finding) ?? true));
    for (const { id } of bugs) if (!seen.has(id)) seen.set(id, `${finding.rule}: ${finding.message}`);
    return bugs.length === 0;
  });
  const isStale = (id: string): boolean => !seen.has(id) && present.some((bug) => bug.id === id && !bug.intermittent);
  return {
    unexplained,
    knownBugs: [...seen].map(([id, message]) => ({ id, message })),
    staleKnownBugs: expected.filter(isStale),
  };
}
