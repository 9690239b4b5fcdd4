// From what a user aims at, such as 'deployment/web' or a Fetch, to one pod. A pod that is named is used as it is. For
// anything else a wait chooses one, by the rule in wait/rules/pod-choice.ts.
import type { KubernetesObject, V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../api/index.js';
import * as kinds from '../objects/index.js';
import { DEFAULT_TIMEOUT, type WaitOptions } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { met, type PodNeed, podsThatFit, READY_POD, type Rule, waitFor } from '../wait/index.js';
import { Fetch, type Query } from '../watch/index.js';
import { type PodRef, podTarget, type PodTarget } from './pod-target.js';

/** A pod, or what leads to one: a name such as `deployment/web`, a workload or Service, or a `Fetch` of any of these. */
export type PodSource = PodRef | KubernetesObject | Fetch;

/** One pod, or the objects that lead to those from which one is to be chosen. */
export type Aim = PodTarget | Fetch;

const SHORT_NAMES = {
  po: kinds.POD,
  deploy: kinds.DEPLOYMENT,
  sts: kinds.STATEFUL_SET,
  ds: kinds.DAEMON_SET,
  rs: kinds.REPLICA_SET,
  rc: kinds.REPLICATION_CONTROLLER,
  job: kinds.JOB,
  svc: kinds.SERVICE,
};
const FIX = 'use a pod, deployment, statefulset, daemonset, replicaset, replicationcontroller, job or service';

/** As kubectl reads it: `deploy/web`, `Deployment/web`, `deployments.apps/web` or `deployments.v1.apps/web`. */
function parseName(text: string): Query {
  const [, word = '', suffix, name] = /^([^./]+)(?:\.([^/]+))?\/([^/]+)$/.exec(text) ?? [];
  const [, found] =
    Object.entries(SHORT_NAMES).find(
      ([short, kind]) =>
        [short, kind.kind, `${kind.kind}s`].some((known) => known.toLowerCase() === word.toLowerCase()) &&
        [undefined, kinds.groupOf(kind), `v1.${kinds.groupOf(kind)}`].includes(suffix),
    ) ?? [];
  if (!found) throw new SetupError(`"${text}" does not lead to a pod`, `${FIX}, as in 'deployment/web'`);
  return { ...found, name };
}

function queryFor(source: PodSource): Query {
  if (source instanceof Fetch) return source.query;
  if (typeof source === 'string') return source.includes('/') ? parseName(source) : { ...kinds.POD, name: source };
  // The items of a typed client's list have no kind.
  const { kind = 'Pod', apiVersion = 'v1', metadata } = source;
  return { apiVersion, kind, name: metadata?.name, namespace: metadata?.namespace };
}

/** Refuses what cannot lead to a pod of this namespace. It sends no request. */
export function aimAt(api: ApiClient, namespace: string, source: PodSource): Aim {
  const query = queryFor(source);
  const what = source instanceof Fetch ? source.toString() : `${query.kind.toLowerCase()} ${query.name}`;
  if (!kinds.isKind(query, ...Object.values(SHORT_NAMES)))
    throw new SetupError(`a ${kinds.groupKindOf(query)} does not lead to a pod`, FIX);
  if (source instanceof Fetch && source.api.login.server !== api.login.server)
    throw new SetupError(`${what} is a fetch of another cluster`, "use that cluster's namespace");
  const home = query.namespace ?? namespace;
  if (home !== namespace)
    throw new SetupError(`${what} is in ${home}, not ${namespace}`, `use cluster.namespace('${home}')`);
  const isOnePod = kinds.isKind(query, kinds.POD) && !(source instanceof Fetch);
  return isOnePod ? { api, namespace, name: query.name! } : new Fetch(api, { ...query, namespace });
}

/** Waits until a pod fits, and says why if none does. */
export async function choosePod(fetch: Fetch, need: PodNeed, { timeout, signal }: WaitOptions): Promise<V1Pod> {
  const all = podsThatFit(fetch.query, need);
  const best: Rule<KubernetesObject> = (objects, context) => {
    const verdict = all(objects, context);
    return verdict.met ? met(verdict.objects.slice(0, 1)) : verdict;
  };
  const [pod] = await waitFor(fetch, 'offer a pod', best, { timeout, signal });
  return pod as V1Pod;
}

export async function targetOf(aim: Aim, need: PodNeed, options: WaitOptions): Promise<PodTarget> {
  return aim instanceof Fetch ? podTarget(aim.api, aim.query.namespace!, await choosePod(aim, need, options)) : aim;
}

/** Notes the time. What it returns gives the options with what is left of their timeout. */
export function timeLeft<O extends WaitOptions>(options: O): () => O {
  const end = Date.now() + (options.timeout ?? DEFAULT_TIMEOUT);
  return () => ({ ...options, timeout: Math.max(0, end - Date.now()) });
}

/** Chooses a pod and acts on it, within one timeout. */
export async function inPod<O extends WaitOptions, T>(
  aim: Aim,
  options: O,
  act: (target: PodTarget, options: O) => Promise<T>,
  need = READY_POD,
): Promise<T> {
  if (!(aim instanceof Fetch)) return act(aim, options);
  const rest = timeLeft(options);
  return act(await targetOf(aim, need, options), rest());
}
