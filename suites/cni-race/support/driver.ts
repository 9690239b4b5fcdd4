import type { V1Pod, V1PodTemplateSpec, V1PolicyRule, V1Role, V1RoleBinding } from '@kubernetes/client-node';
import type { CallResult, Fetch, IpFamily, Resource } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import { fields, is, listOf, nonEmptyListOf, type Schema } from '#arguments';
import * as v from 'valibot';
import { having } from '../../support/index.js';
import { knownBugsSchema, type RepairKnownBug } from '../known-bugs.js';
import {
  contractSchema,
  modeInForce,
  modeSchema,
  NO_LABEL,
  REPAIR_MODES,
  type BaseRepairContract,
  type RepairContract,
  type RepairMode,
  type RepairSettings,
} from '../oracle/observation.js';

/** Connects the suite to a CNI repair system. */
export interface CniRaceDriver<C extends BaseRepairContract = RepairContract> {
  /** The system's name, for the tests' titles. */
  name: string;
  /** The names by which it knows a broken pod, and shows what it did. */
  contract: C;
  /** The modes that it has: all three by default. A case that needs another is skipped. */
  modes?: readonly RepairMode[];
  /** Whether it heeds the setting `message`, as it must by default. */
  filtersByMessage?: boolean;
  /**
   * The repair counter, and the agent's port that serves it at `/metrics`. It has the labels `type` and `result`,
   * unless `successesOf` names the one mode whose successes are all that it counts.
   */
  counter: { name: string; port: number; successesOf?: RepairMode };
  /** The system's own known bugs, which are the default of the suite's option `known`. */
  knownBugs?: RepairKnownBug[];
  /** Whether each test can have an installation of its own. If not, the tests take the cluster one at a time. */
  sideBySide: boolean;
  /** The modes for which the controller's RBAC is the system's own, and so worth judging. */
  ownAccess: readonly RepairMode[];
  /** The key of the not-ready taint, if the system can remove it. */
  taint?: string;
  /** Resolves with the plugin out of the chain. Everything is undone with the current test. */
  open(t: TestContext, node: string): Promise<RepairSystem>;
}

export type Driver = CniRaceDriver<BaseRepairContract>;

export const modesOf = ({ modes = REPAIR_MODES }: Driver): readonly RepairMode[] => modes;

export const driverSchema: Schema = v.pipe(
  having({
    name: is.name,
    contract: contractSchema,
    modes: v.optional(nonEmptyListOf(modeSchema)),
    filtersByMessage: v.optional(is.flag),
    counter: fields({ name: is.name, port: is.port, successesOf: v.optional(modeSchema) }),
    knownBugs: v.optional(knownBugsSchema),
    sideBySide: is.flag,
    ownAccess: listOf(modeSchema),
    taint: v.optional(is.name),
    open: is.callback,
  }),
  v.check((value) => {
    const driver = value as Driver;
    return driver.contract.label !== undefined || !modesOf(driver).includes('label');
  }, NO_LABEL),
);

/** A repair system, as one test sees it. */
export interface RepairSystem {
  /** The pods of the node agent, which installs the plugin and runs the controller. */
  agents: Fetch<V1Pod>;
  /** The agent's DaemonSet, if `intercept` may be used on it. The controller's restart then lands at an exact write. */
  workload?: Fetch;
  /** The system's version, such as `1.30.3`. Without it, no known bug that names `systemVersions` applies. */
  version?: string;
  /** The IP families that it is set up to redirect. By default pods are called in all of theirs. */
  families?: readonly IpFamily[];
  /** A fixture pod that has opted in, and serves HTTP on port 8080. */
  podTemplate(): V1PodTemplateSpec;
  /** Changes a pod so that the plugin passes over it even when installed, as if it had lost the race. */
  loseRace(pod: V1Pod): Promise<V1Pod>;
  /** Starts the agent on the test's node, and on no other. It need not wait. */
  start(settings: RepairSettings): Promise<void>;
  /**
   * As `start`, but for the test's pods in any namespace, which the counter gives in the label `namespace`. With this and
   * `workload`, a slow run searches for races.
   */
  startAcrossNamespaces?(settings: RepairSettings): Promise<void>;
  /** Makes the plugin fail for the test's pods, while its entry stays in the chain. */
  breakPlugin(): Promise<Resource>;
  /** Whether the answer to a call to port 8080 came through the redirection. */
  isRedirected(call: CallResult): boolean;
}

export function rule(resource: string, ...verbs: string[]): V1PolicyRule {
  return { apiGroups: [''], resources: [resource], verbs };
}

/** Written out apart from the oracle's lists, so that judging the reference system's permissions proves something. */
export function controllerRules(settings: RepairSettings): V1PolicyRule[] {
  const mode = modeInForce(settings);
  return [
    rule('pods', 'get', 'list', 'watch'),
    rule('events', 'create', 'patch'),
    ...(mode === 'delete' ? [rule('pods', 'delete')] : []),
    ...(mode === 'label' ? [rule('pods/status', 'patch', 'update')] : []),
  ];
}

/** A role, and its binding to a ServiceAccount. */
export function grant(
  kind: 'Role' | 'ClusterRole',
  name: string,
  account: { name: string; namespace: string },
  rules: V1PolicyRule[],
): [V1Role, V1RoleBinding] {
  const apiGroup = 'rbac.authorization.k8s.io';
  const common = { apiVersion: `${apiGroup}/v1`, metadata: { name } };
  const subjects = [{ kind: 'ServiceAccount', ...account }];
  return [
    { ...common, kind, rules },
    { ...common, kind: `${kind}Binding`, roleRef: { apiGroup, kind, name }, subjects },
  ];
}
