// The public waits. Each checks its arguments and hands a rule to `waitFor`, which does the watching, the deadline and
// the message. CONTRIBUTING.md has the steps for adding one.
import type {
  KubernetesObject,
  V1CustomResourceDefinition,
  V1Deployment,
  V1Job,
  V1Node,
  V1Pod,
  V1Secret,
  V1Service,
} from '@kubernetes/client-node';
import * as v from 'valibot';
import type { ApiClient, KindRef } from '../api/index.js';
import { type Check, describeCheck, evaluate, eventuallyOptions, type EventuallyOptions } from '../history/index.js';
import {
  conditionOf,
  CRD,
  DAEMON_SET,
  groupKindOf,
  groupOf,
  isKind,
  JOB,
  matchesSelector,
  NAMESPACE,
  NODE,
  POD,
  REPLICATION_CONTROLLER,
  SECRET,
  SERVICE,
  VOLUME,
  VOLUME_CLAIM,
} from '../objects/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';
import {
  ArgumentError,
  checkArguments,
  is,
  matching,
  nonEmptyListOf,
  oneOf,
  optionsOf,
  satisfying,
  waitOptions,
  wholeNumber,
} from '../text/index.js';
import { aFetch, Fetch, type Query, queryOf } from '../watch/index.js';
import { conditionIs } from './rules/condition.js';
import { areDeleted } from './rules/deleted.js';
import { endpointsAreReady } from './rules/endpoints-ready.js';
import { isComplete } from './rules/job-complete.js';
import { isRolledOut, podsAreReady, ROLLING_KINDS, unsettledObstacles } from './rules/pods-ready.js';
import { everyObject, met, type Rule, unmet } from './rules/rule.js';
import { desiredPods, isUnobserved } from './rules/workloads.js';
import { type ReadinessOptions, type Target, waitFor, waitForAll } from './wait-for.js';

/** The options of a wait for a number of ready things. */
export interface CountOptions extends ReadinessOptions {
  /** Exactly this many. */
  count?: number;
}

const count = v.custom(
  (value) => Number.isInteger(value) && Number(value) > 0,
  'must be a whole number of at least 1\nfix: to wait for none, use waitUntilDeleted',
);
const crashLoop = optionsOf({ restarts: wholeNumber(), after: is.duration });
const readiness = { ...waitOptions, failFast: v.lazy((value) => (typeof value === 'boolean' ? is.flag : crashLoop)) };

/** The schema of `CountOptions`. */
export const countOptions = optionsOf({ ...readiness, count });

/** Resolves with the objects once `check` returns `true` or a passing chai assertion. No objects pass only with `allowEmpty`. */
export async function waitUntil<T extends KubernetesObject>(
  fetch: Fetch<T>,
  check: Check<T[]>,
  options: EventuallyOptions = {},
): Promise<T[]> {
  checkArguments('waitUntil', arguments, {
    fetch: aFetch(),
    check: is.callback,
    options: optionsOf(eventuallyOptions),
  });
  const expected = describeCheck(check, options.description);
  const rule: Rule<T> = (objects) => {
    if (objects.length === 0 && !options.allowEmpty)
      return unmet(expected, 'nothing matches (that passes only with allowEmpty)');
    const { passed, detail } = evaluate(check, [...objects], options.description);
    return passed
      ? met(objects)
      : unmet(
          expected,
          detail,
          objects.map((object) => ({ object })),
        );
  };
  return waitFor(fetch, 'pass the check', rule, options);
}

/** Resolves with the ready pods, once there is no other live one. Terminating and superseded pods do not count. */
export async function waitUntilPodsAreReady(fetch: Fetch<V1Pod>, options: CountOptions = {}): Promise<V1Pod[]> {
  checkArguments('waitUntilPodsAreReady', arguments, { fetch: aFetch(POD), options: countOptions });
  const { name, selector, fieldSelector } = fetch.query;
  // A field selector may leave out any of a workload's pods.
  const covers = (labels: Record<string, string>) => !fieldSelector && matchesSelector(selector, labels);
  const coversTemplate = name === undefined ? covers : undefined;
  return waitFor(fetch, 'become ready', podsAreReady({ count: options.count, coversTemplate }), options);
}

/** For Deployments, StatefulSets and DaemonSets: every pod is current and available, and the old ones are gone. */
export async function waitUntilRolledOut<T extends KubernetesObject>(
  fetch: Fetch<T>,
  options: ReadinessOptions = {},
): Promise<T[]> {
  checkArguments('waitUntilRolledOut', arguments, { fetch: aFetch(...ROLLING_KINDS), options: optionsOf(readiness) });
  return waitFor(fetch, 'roll out', isRolledOut<T>(), options);
}

/** As `waitUntilRolledOut`, but a DaemonSet that no node wants passes, and so do old pods that are meant to stay. */
export function waitUntilSettled(fetch: Fetch, options: ReadinessOptions = {}): Promise<KubernetesObject[]> {
  return waitFor(fetch, 'become available', everyObject('available', unsettledObstacles), options);
}

/** Resolves with the Jobs once each is `Complete`. One that has failed ends the wait at once, with its pods' logs. */
export async function waitUntilJobCompletes(fetch: Fetch<V1Job>, options: ReadinessOptions = {}): Promise<V1Job[]> {
  checkArguments('waitUntilJobCompletes', arguments, { fetch: aFetch(JOB), options: optionsOf(readiness) });
  return waitFor(fetch, 'complete', isComplete, options);
}

/** Resolves with the Services once, in each of their IP families, the ready endpoints are exactly their ready pods. */
export async function waitUntilEndpointsAreReady(
  fetch: Fetch<V1Service>,
  options: CountOptions = {},
): Promise<V1Service[]> {
  checkArguments('waitUntilEndpointsAreReady', arguments, { fetch: aFetch(SERVICE), options: countOptions });
  return waitFor(fetch, 'get ready endpoints', endpointsAreReady(options.count), options);
}

const aConditionType = matching(
  /^[^=\s][^=]*$/,
  "a condition's type, such as 'Ready'\nfix: give any status as an option, as in { status: 'False' }",
);

/** For any kind. A condition that was written for an earlier generation does not count. */
export async function waitUntilCondition<T extends KubernetesObject>(
  fetch: Fetch<T>,
  type: string,
  options: ReadinessOptions & { status?: 'True' | 'False' | 'Unknown' } = {},
): Promise<T[]> {
  checkArguments('waitUntilCondition', arguments, {
    fetch: aFetch(),
    type: aConditionType,
    options: optionsOf({ ...readiness, status: oneOf('True', 'False', 'Unknown') }),
  });
  const { status = 'True' } = options;
  return waitFor(fetch, `reach ${type}=${status}`, conditionIs<T>(type, status), options);
}

/** Nothing matches, and whatever matched during the wait is gone, not just relabelled. */
export async function waitUntilDeleted(fetch: Fetch, options: WaitOptions = {}): Promise<void> {
  checkArguments('waitUntilDeleted', arguments, { fetch: aFetch(), options: optionsOf(waitOptions) });
  const { selector, fieldSelector } = fetch.query;
  await waitFor(fetch, 'go away', areDeleted(fetch.query, Boolean(selector ?? fieldSelector)), options);
}

/** Resolves with the nodes once each is `Ready`, and there are exactly `count` if that is given. */
export async function waitUntilNodesAreReady(
  fetch: Fetch<V1Node>,
  options: WaitOptions & { count?: number } = {},
): Promise<V1Node[]> {
  checkArguments('waitUntilNodesAreReady', arguments, {
    fetch: aFetch(NODE),
    options: optionsOf({ ...waitOptions, count }),
  });
  const allReady = conditionIs<V1Node>('Ready', 'True');
  const rule: Rule<V1Node> = (nodes, context) =>
    nodes.length === (options.count ?? nodes.length)
      ? allReady(nodes, context)
      : unmet(`${options.count} ready`, `${nodes.length} exist`);
  return waitFor(fetch, 'become ready', rule, options);
}

/** Resolves with the Secrets once each has a value for all of `keys`. */
export async function waitUntilSecretHas(
  fetch: Fetch<V1Secret>,
  keys: readonly string[],
  options: WaitOptions = {},
): Promise<V1Secret[]> {
  checkArguments('waitUntilSecretHas', arguments, {
    fetch: aFetch(SECRET),
    keys: nonEmptyListOf(is.name),
    options: optionsOf(waitOptions),
  });
  const rule = everyObject<V1Secret>(`with ${keys.join(', ')}`, (object) => {
    const missing = keys.filter((key) => !object.data?.[key]);
    return missing.length > 0 ? [{ object, why: `it lacks ${missing.join(', ')}` }] : [];
  });
  return waitFor(fetch, 'get its keys', rule, options);
}

/** Resolves with the CRDs once the API server serves each one's kind. */
export async function waitUntilCrdsAreEstablished(
  fetch: Fetch<V1CustomResourceDefinition>,
  options: WaitOptions = {},
): Promise<V1CustomResourceDefinition[]> {
  checkArguments('waitUntilCrdsAreEstablished', arguments, { fetch: aFetch(CRD), options: optionsOf(waitOptions) });
  return waitUntilCondition(fetch, 'Established', options);
}

// `waitUntilReady` picks a rule by kind. An apply or a Helm release registers here how to list what it holds, and each
// of its objects then gets a watcher of its own within one wait.

type AnyRule = Rule<KubernetesObject>;

export interface Contents {
  /** Such as "the release web". */
  title: string;
  api: ApiClient;
  list: (signal: AbortSignal) => Query[] | Promise<Query[]>;
}

const API_SERVICE = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' };
// Other groups under k8s.io, such as the Gateway API's, come from CRDs.
const BUILT_IN_GROUP =
  /^([^.]*|(admissionregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

const registered = new WeakMap<object, Contents>();

/** Lets `waitUntilReady` take `holder`. */
export function registerContents<H extends object>(holder: H, contents: Contents): H {
  registered.set(holder, contents);
  return holder;
}

const exists: AnyRule = everyObject('there', () => []);
const hasReadyCondition: AnyRule = conditionIs('Ready', 'True');

const hasReadyReplicas: AnyRule = everyObject('with all replicas ready', (object: V1Deployment) =>
  !isUnobserved(object) && (object.status?.readyReplicas ?? 0) === desiredPods(object) ? [] : [{ object }],
);

const isInPhase = (...phases: string[]): AnyRule =>
  everyObject(phases.join(' or '), (object) =>
    phases.includes((object as { status?: { phase?: string } }).status?.phase ?? '') ? [] : [{ object }],
  );

/** `rule`, but for objects of which `isExempt` is true it is enough to exist. */
const unless =
  (isExempt: (object: KubernetesObject) => boolean, rule: AnyRule): AnyRule =>
  (objects, context) =>
    (objects.length > 0 && objects.every(isExempt) ? exists : rule)(objects, context);

// Manifests often hold these beside what is meant to run, and nobody would expect pods of them.
const hasNoBackends = ({ spec }: V1Service): boolean =>
  spec?.type === 'ExternalName' || Object.keys(spec?.selector ?? {}).length === 0;
const isWantedNowhere = (daemonSet: KubernetesObject): boolean =>
  !isUnobserved(daemonSet) && desiredPods(daemonSet) === 0;

/** In doubt it has one: a resource whose operator has not written to it yet must not pass. */
async function hasStatus(api: ApiClient, kind: KindRef, signal: AbortSignal): Promise<boolean> {
  if (BUILT_IN_GROUP.test(groupOf(kind))) return false;
  try {
    const path = await api.pathOf({ ...CRD, name: `${(await api.resource(kind)).plural}.${groupOf(kind)}` });
    const { spec } = await api.request<V1CustomResourceDefinition>({ path, signal });
    const version = spec.versions.find(({ name }) => kind.apiVersion.endsWith(`/${name}`));
    return !version || Boolean(version.subresources?.status ?? version.schema?.openAPIV3Schema?.properties?.status);
  } catch (error) {
    if (error instanceof ArgumentError) throw error;
    return true;
  }
}

async function ruleFor({ api, query }: Fetch, signal: AbortSignal): Promise<AnyRule> {
  if (isKind(query, POD)) return podsAreReady({});
  if (isKind(query, SERVICE)) return unless(hasNoBackends, endpointsAreReady(undefined));
  if (isKind(query, JOB)) return isComplete;
  if (isKind(query, ...ROLLING_KINDS)) return isRolledOut();
  if (isKind(query, REPLICATION_CONTROLLER)) return hasReadyReplicas;
  if (isKind(query, NODE)) return hasReadyCondition;
  if (isKind(query, CRD)) return conditionIs('Established', 'True');
  if (isKind(query, API_SERVICE)) return conditionIs('Available', 'True');
  if (isKind(query, NAMESPACE)) return isInPhase('Active');
  if (isKind(query, VOLUME_CLAIM)) return isInPhase('Bound');
  if (isKind(query, VOLUME)) return isInPhase('Available', 'Bound');
  if (await hasStatus(api, { apiVersion: query.apiVersion, kind: query.kind }, signal)) return hasReadyCondition;
  return unless((object) => !conditionOf(object, 'Ready'), hasReadyCondition);
}

async function targetsOf({ api, title, list }: Contents, signal: AbortSignal): Promise<Target<KubernetesObject>[]> {
  const queries = await list(signal);
  if (queries.length === 0) throw new ArgumentError(`${title} has stored no objects`);
  const rules = new Map<string, Promise<AnyRule>>();
  const targets = queries.map(async (query) => {
    const fetch = new Fetch(api, queryOf(query));
    const key = `${query.apiVersion} ${query.kind}`;
    const pending = rules.get(key) ?? ruleFor(fetch, signal);
    rules.set(key, pending);
    const rule = await pending;
    return { fetch, rule: isKind(query, DAEMON_SET) ? unless(isWantedNowhere, rule) : rule };
  });
  return Promise.all(targets);
}

const aSubject = satisfying(
  (value) => value instanceof Fetch || registered.has(value as object),
  'a Fetch, or what apply, applyFile or helm resolved with',
);

/** Resolves with the matching objects once each is ready by the rule of its kind. `count` is for pods, Services and nodes. */
export function waitUntilReady<T extends KubernetesObject>(subject: Fetch<T>, options?: CountOptions): Promise<T[]>;
/** Resolves with all the objects of an apply or a Helm release, as they then are, once each is ready by the rule of its kind. */
export function waitUntilReady(
  subject: Resource & (readonly unknown[] | { test: unknown }),
  options?: ReadinessOptions,
): Promise<KubernetesObject[]>;
export async function waitUntilReady(subject: object, options: CountOptions = {}): Promise<KubernetesObject[]> {
  checkArguments('waitUntilReady', arguments, { subject: aSubject, options: countOptions });
  const contents = registered.get(subject);
  const fetch = subject as Fetch;
  const { count, timeout, signal } = options;
  if (!contents && isKind(fetch.query, POD)) return waitUntilPodsAreReady(fetch, options);
  if (!contents && isKind(fetch.query, SERVICE)) return waitUntilEndpointsAreReady(fetch, options);
  if (!contents && isKind(fetch.query, NODE)) return waitUntilNodesAreReady(fetch, { count, timeout, signal });
  if (count !== undefined) {
    const what = contents?.title ?? groupKindOf(fetch.query);
    throw new ArgumentError(`waitUntilReady(): a count is for pods, Services and nodes, not for ${what}`);
  }
  const targets = async (signal: AbortSignal) =>
    contents ? targetsOf(contents, signal) : [{ fetch, rule: await ruleFor(fetch, signal) }];
  return waitForAll(contents?.title ?? fetch.toString(), 'become ready', targets, options);
}
