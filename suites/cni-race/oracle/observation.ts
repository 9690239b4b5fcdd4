import type { CoreV1Event, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { fields, is, listOf, nonEmptyListOf, oneOf, satisfying, wholeNumber, type Schema } from '#arguments';
import * as v from 'valibot';
import { having, schemas, type Finding } from '../../support/index.js';

/** In order of precedence. */
export const REPAIR_MODES = ['repair', 'delete', 'label'] as const;
/** What a controller does with a broken pod. */
export type RepairMode = (typeof REPAIR_MODES)[number];

/** The names by which a repair system knows a broken pod and shows what it did, and what it may do. */
export interface BaseRepairContract {
  /** The key of the annotation that marks a pod as the system's. Give this, `markLabel` or both. */
  annotation?: string;
  /** The key of the label that marks a pod as the system's. */
  markLabel?: string;
  /** The init container that checks the redirection, and its exit code when there is none. */
  validation: { container: string; exitCode: number };
  /** The label that label mode sets, if there is such a mode. */
  label?: { key: string; value: string };
  /** The reason of the event that each mode writes, if it writes one. */
  events: Partial<Record<RepairMode, string>>;
  /**
   * What the controller's account needs always, and in each mode, as in `patch pods/status` or
   * `create events.events.k8s.io`. A list that is left out is Istio's.
   */
  permissions?: Partial<Record<'always' | RepairMode, readonly string[]>>;
}

/** The contract of a system that marks its pods by an annotation and has a label mode, as Istio does. */
export interface RepairContract extends BaseRepairContract {
  /** The key of the annotation that marks a pod as the system's. */
  annotation: string;
  /** The label that label mode sets. */
  label: { key: string; value: string };
}

/** A finding of the cni-race suite, with what a known bug may need to recognise it. */
export interface RepairFinding extends Finding {
  /** On `dealt-with`: the pod had been repaired once, and then broke again. */
  brokeAgain?: boolean;
  /** On `gave-up`: the title of the test whose wait it was. */
  test?: string;
  /** On `gave-up`: what the other rules had found by then. */
  beside?: RepairFinding[];
}

/** How a repair controller is configured. */
export interface RepairSettings {
  /** The enabled modes; with none, repair is off. */
  modes: RepairMode[];
  /** If given, only a validation that ended with this termination message counts. */
  message?: string;
  /** Whether to remove the not-ready taint from a node once its agent is Ready. */
  untaint?: boolean;
}

/** One sample of the repair counter. */
export interface RepairCount {
  /** The mode that it counts. */
  type: string;
  /** The outcome that it counts, such as `success`. */
  result: string;
  /** How many there have been. */
  value: number;
}

/** What was seen, once the system has had its time. Each optional part is judged only if it is given. */
export interface RepairObservation<C extends BaseRepairContract = RepairContract> {
  /** The system's names. */
  contract: C;
  /** The settings that the controller ran with. */
  settings: RepairSettings;
  /** The nodes on which the repair controller ran. */
  nodes: string[];
  /** Every version of every pod, in order, as `History.changes()` gives them. */
  changes: { type: 'added' | 'modified' | 'deleted'; object: V1Pod }[];
  /** The UIDs of pods that the test deleted itself. */
  deletedByTest?: string[];
  /** The events of the pods' namespace. */
  events?: CoreV1Event[];
  /** The repair counter's samples. Leave them out if the controller was restarted. */
  counts?: RepairCount[];
  /** Calls to pods that must be redirected. */
  calls?: { pod: string; ip: string; redirected: boolean; error?: string }[];
  /** What the controller's account may do in the first of the enabled modes, as in `patch pods/status`. */
  access?: { permission: string; allowed: boolean }[];
}

export type Observation = RepairObservation<BaseRepairContract>;

export const modeSchema = oneOf(...REPAIR_MODES);

const optionalListOf = (item: Schema): Schema => v.optional(listOf(item));

/** A verb, a resource, and perhaps its group and a subresource, as `kubectl auth can-i` takes them. */
export const PERMISSION = /^([a-z]+) ([a-z\d-]+)(?:\.([a-z\d.-]+))?(?:\/([a-z]+))?$/;
const permission = satisfying(
  (value) => typeof value === 'string' && PERMISSION.test(value),
  "a verb and a resource, such as 'patch pods/status' or 'create events.events.k8s.io'",
);

export const contractSchema: Schema = v.pipe(
  fields({
    annotation: v.optional(is.name),
    markLabel: v.optional(is.name),
    validation: fields({ container: is.name, exitCode: wholeNumber(1, 255) }),
    label: v.optional(fields({ key: is.name, value: is.text })),
    events: fields(Object.fromEntries(REPAIR_MODES.map((mode) => [mode, v.optional(is.name)]))),
    permissions: v.optional(
      fields(Object.fromEntries(['always', ...REPAIR_MODES].map((key) => [key, optionalListOf(permission)]))),
    ),
  }),
  v.check(
    (value) => marksOf(value as BaseRepairContract).length > 0,
    "does not say which pods are the system's\nfix: give it an annotation or a markLabel",
  ),
);

/** What a pod must have to be the system's. */
export function marksOf({
  annotation,
  markLabel,
}: BaseRepairContract): { field: 'annotations' | 'labels'; key: string }[] {
  return [
    ...(annotation ? [{ field: 'annotations' as const, key: annotation }] : []),
    ...(markLabel ? [{ field: 'labels' as const, key: markLabel }] : []),
  ];
}

export const isLabelled = (pod: V1Pod, { label }: BaseRepairContract): boolean =>
  label !== undefined && pod.metadata?.labels?.[label.key] !== undefined;

export const NO_LABEL =
  'has label mode, but its contract has no label\nfix: give contract.label, or list the modes without it';

const observationFields = fields({
  contract: contractSchema,
  settings: fields({ modes: listOf(modeSchema), message: v.optional(is.text), untaint: v.optional(is.flag) }),
  nodes: nonEmptyListOf(is.name),
  changes: listOf(having({ type: oneOf('added', 'modified', 'deleted'), object: schemas.object })),
  deletedByTest: optionalListOf(is.name),
  events: optionalListOf(having({ involvedObject: having({}) })),
  counts: optionalListOf(having({ type: is.text, result: is.text, value: v.number('must be a number') })),
  calls: optionalListOf(fields({ pod: is.name, ip: is.name, redirected: is.flag, error: v.optional(is.text) })),
  access: optionalListOf(fields({ permission: is.name, allowed: is.flag })),
});

export const observationSchema: Schema = v.pipe(
  observationFields,
  v.check((value) => {
    const { contract, settings } = value as Observation;
    return contract.label !== undefined || !settings.modes.includes('label');
  }, NO_LABEL),
);

export function modeInForce({ modes }: RepairSettings): RepairMode | undefined {
  return REPAIR_MODES.find((mode) => modes.includes(mode));
}

/** One pod's history, reduced to what the rules ask about. */
export interface PodSummary {
  name: string;
  uid: string;
  last: V1Pod;
  /** Why the controller had no business with it. Absent if it was broken at some time. */
  exemption?: string;
  /** Deleted by someone other than the test. */
  deleted: boolean;
  gone: boolean;
  /** How often the label appeared. */
  labellings: number;
  /** How often its validation passed after it had been broken. A new sandbox can break it again. */
  repairs: number;
  /** It has been broken, and its validation has not passed since. */
  awaitsRepair: boolean;
}

export function validationOf(pod: V1Pod, { validation }: BaseRepairContract): V1ContainerStatus | undefined {
  return pod.status?.initContainerStatuses?.find(({ name }) => name === validation.container);
}

function exemptionOf(pod: V1Pod, { contract, settings, nodes }: Observation): string | undefined {
  const validation = validationOf(pod, contract);
  const last = validation?.lastState?.terminated;
  const message = last?.message?.trim() ?? '';
  const missing = marksOf(contract).find(({ field, key }) => pod.metadata?.[field]?.[key] === undefined);
  if (missing) return `it has no ${missing.key}`;
  if (!nodes.includes(pod.spec?.nodeName ?? '')) return `no controller ran on its node, ${pod.spec?.nodeName}`;
  if (validation?.state?.terminated?.exitCode === 0) return 'its validation passed';
  if (!last) return 'its validation has no last state';
  if (last.exitCode !== contract.validation.exitCode) return `its validation exited ${last.exitCode}`;
  if (settings.message && settings.message.trim() !== message) return `its validation said "${message}"`;
  return undefined;
}

function repairsOf(versions: V1Pod[], seen: Observation): Pick<PodSummary, 'repairs' | 'awaitsRepair'> {
  let [repairs, awaitsRepair] = [0, false];
  for (const pod of versions) {
    if (exemptionOf(pod, seen) === undefined) awaitsRepair = true;
    else if (awaitsRepair && validationOf(pod, seen.contract)?.state?.terminated?.exitCode === 0) {
      [repairs, awaitsRepair] = [repairs + 1, false];
    }
  }
  return { repairs, awaitsRepair };
}

export function summarizePods(seen: Observation): PodSummary[] {
  const { contract, changes, deletedByTest = [] } = seen;
  return [...new Set(changes.map(({ object }) => object.metadata?.uid ?? ''))].map((uid) => {
    const own = changes.filter(({ object }) => object.metadata?.uid === uid);
    const versions = own.map(({ object }) => object);
    const last = versions.at(-1)!;
    // The kubelet rewrites the statuses of a pod that it is stopping, so those explain nothing.
    const alive = versions.filter((pod, index) => index === 0 || !pod.metadata?.deletionTimestamp);
    const exemptions = alive.map((pod) => exemptionOf(pod, seen));
    const labelled = versions.map((pod) => isLabelled(pod, contract));
    const gone = own.some(({ type, object }) => type === 'deleted' || object.metadata?.deletionTimestamp);
    return {
      name: last.metadata?.name ?? '',
      uid,
      last,
      exemption: exemptions.includes(undefined) ? undefined : exemptions.at(-1),
      deleted: gone && !deletedByTest.includes(uid),
      gone,
      labellings: labelled.filter((has, index) => has && index > 0 && !labelled[index - 1]).length,
      ...repairsOf(alive, seen),
    };
  });
}
