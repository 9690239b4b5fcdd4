// `waitUntilReady` picks a rule by kind. An apply or a Helm release registers here how to list what it holds, and each
// of its objects then gets a watcher of its own within one wait.
import type { KubernetesObject, V1CustomResourceDefinition, V1Deployment, V1Service } from '@kubernetes/client-node';
import type { ApiClient, KindRef } from '../api/index.js';
import {
  conditionOf,
  CRD,
  DAEMON_SET,
  groupKindOf,
  groupOf,
  isKind,
  JOB,
  NAMESPACE,
  NODE,
  POD,
  REPLICATION_CONTROLLER,
  SERVICE,
  VOLUME,
  VOLUME_CLAIM,
} from '../objects/index.js';
import type { Resource } from '../scope/index.js';
import { ArgumentError, checkArguments, satisfying } from '../text/index.js';
import { Fetch, type Query, queryOf } from '../watch/index.js';
import { conditionIs } from './rules/condition.js';
import { endpointsAreReady } from './rules/endpoints-ready.js';
import { isComplete } from './rules/job-complete.js';
import { podsAreReady } from './rules/pods-ready.js';
import { isRolledOut, ROLLING_KINDS } from './rules/rolled-out.js';
import { everyObject, type Rule } from './rules/rule.js';
import { desiredPods, isUnobserved } from './rules/workloads.js';
import { type ReadinessOptions, type Target, waitForAll } from './wait-for.js';
import {
  type CountOptions,
  countOptions,
  waitUntilEndpointsAreReady,
  waitUntilNodesAreReady,
  waitUntilPodsAreReady,
} from './waits.js';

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
