import satisfies from 'semver/functions/satisfies.js';
import { checkSettings } from '#arguments';
import { schemas } from './schemas.js';
import { InconclusiveError } from 'kubeproof';
import type { ClusterContext } from 'kubeproof/mocha';

/** One way in which the cluster broke a rule. */
export interface Finding {
  /** The rule's name, as the suite's page lists it. */
  rule: string;
  /** What was wrong, with the objects' names. */
  message: string;
  /** Set if it rests only on a lag while the machine was overloaded. It is then inconclusive, and no accusation. */
  overload?: string;
}

interface FindingsOptions<F extends Finding = Finding> {
  known?: readonly KnownBug<F>[];
  /** The known bugs that this test provokes. One that does not show on a version that should have it is flagged. */
  expect?: readonly string[];
  /** What led to the check, such as a wait that gave up. */
  cause?: unknown;
}

const MOST_LISTED = 20;

function listOf(findings: readonly Finding[]): string {
  const lines = findings
    .slice(0, MOST_LISTED)
    .map(({ rule, message }) => `${rule}: ${message.replaceAll('\n', '\n    ')}`);
  // A summary and a search for races show the first line.
  if (findings.length === 1) return `1 finding: ${lines[0]}\n`;
  if (findings.length > MOST_LISTED) lines.push(`… and ${findings.length - MOST_LISTED} more`);
  return `${findings.length} findings\n\n  ${lines.join('\n  ')}\n`;
}

export class FindingsError extends Error {
  override readonly name = 'FindingsError';

  constructor(
    readonly findings: readonly Finding[],
    options?: ErrorOptions,
  ) {
    super(listOf(findings), options);
  }
}

/** Throws an `InconclusiveError` if there are findings, and overload may explain every one. */
export function assertConclusive(findings: readonly Finding[], options?: ErrorOptions): void {
  if (findings.length === 0 || findings.some(({ overload }) => !overload)) return;
  const message =
    `inconclusive, since ${findings[0]?.overload}\n  that may explain ${listOf(findings)}` +
    '\n  fix: run it again on a machine that is less busy\n';
  throw Object.assign(new InconclusiveError(message, options), { findings });
}

const diverted = new WeakMap<object, Verdict<never>['knownBugs']>();

/** From now on, the known bugs that `t` meets go into the result instead of its report. */
export function divertKnownBugs(t: object): readonly { id: string; message: string }[] {
  diverted.set(t, []);
  return diverted.get(t)!;
}

/** Fails on every finding but those that a known bug of this Kubernetes version explains; they go into the report. */
export function assertNoFindings<F extends Finding>(
  t: Pick<ClusterContext, 'cluster' | 'annotate'>,
  findings: readonly F[],
  { known = [], expect = [], cause }: FindingsOptions<F> = {},
): void {
  const { unexplained, knownBugs, staleKnownBugs } = matchKnownBugs(findings, known, t.cluster.version, expect);
  const proven = unexplained.filter(({ overload }) => !overload);
  const options = cause === undefined ? undefined : { cause };
  diverted.get(t)?.push(...knownBugs.splice(0));
  t.annotate({ findings: proven.map(({ rule, message }) => ({ rule, message })), knownBugs, staleKnownBugs });
  if (proven.length > 0) throw new FindingsError(proven, options);
  assertConclusive(unexplained, options);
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

const isIn = (version: string, { versions }: { versions: string }) =>
  satisfies(version.replace(/[-+].*/, ''), versions);

/** Whether the table says that this cluster has the bug. */
export function hasKnownBug(
  { cluster }: Pick<ClusterContext, 'cluster'>,
  table: readonly KnownBug<never>[],
  id: string,
): boolean {
  return table.some((bug) => bug.id === id && isIn(cluster.version, bug));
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

  const present = table.filter((bug) => isIn(version, bug));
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
