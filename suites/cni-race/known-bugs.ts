import { listOf, fields, type Schema } from '#arguments';
import satisfies from 'semver/functions/satisfies.js';
import * as v from 'valibot';
import { knownBugFields, type KnownBug } from '../support/index.js';
import type { RepairFinding } from './oracle/observation.js';

/** A known bug of Kubernetes, or of the repair system. */
export interface RepairKnownBug extends KnownBug<RepairFinding> {
  /** The repair system's versions that have it, as a semver range. `versions` are still those of Kubernetes. */
  systemVersions?: string;
}

export const knownBugsSchema: Schema = listOf(
  fields({ ...knownBugFields, systemVersions: v.optional(knownBugFields.versions) }),
);

/** The entries that hold for this version of the system. */
export function bugsOfVersion(table: readonly RepairKnownBug[], version = ''): KnownBug<RepairFinding>[] {
  const release = version.replace(/[-+].*/, '');
  return table.flatMap(({ systemVersions, ...bug }) =>
    systemVersions === undefined || satisfies(release, systemVersions) ? [bug] : [],
  );
}

/**
 * The plugin's kubeconfig is in /run, and its entry in the chain is not. After a node's restart it fails every sandbox,
 * even that of the agent which would write the file. An agent that had time to take the entry out is spared.
 */
const stuckAfterRestart = 'istio/istio#60668';
/** The controller remembers a repaired pod by its name and UID, which a new sandbox does not change. */
export const repairsOnlyOnce = 'unreported: Istio repairs a pod only once';

/** Excuses a finding, and the wait that it keeps from ending. */
function withItsWait(bug: RepairKnownBug & { matches: (finding: RepairFinding) => boolean }): RepairKnownBug[] {
  const isIt = (finding: RepairFinding) => finding.rule === bug.rule && bug.matches(finding);
  return [bug, { ...bug, rule: 'gave-up', matches: ({ beside = [] }) => beside.some(isIt) }];
}

export const istioKnownBugs: RepairKnownBug[] = [
  ...withItsWait({
    id: stuckAfterRestart,
    versions: '*',
    systemVersions: '>=1.24.0 <1.30.4',
    rule: 'agent-starts',
    matches: ({ message }) => message.includes('istio-cni-kubeconfig: no such file'),
    intermittent: true,
  }),
  ...withItsWait({
    id: repairsOnlyOnce,
    versions: '*',
    systemVersions: '>=1.21.0',
    rule: 'dealt-with',
    matches: ({ brokeAgain }) => brokeAgain === true,
  }),
];
