// A drain cordons the node, evicts the pods that are on it at that moment, and waits until they are gone. An eviction
// cannot be taken back, so what would be lost for good is refused before anything is changed. The undo log holds only
// the cordon: the evicted pods' controllers replace them by themselves.
import type { KubernetesObject, V1Deployment, V1Node, V1Pod } from '@kubernetes/client-node';
import { ConnectionError, isApiError } from '../api/index.js';
import { RUN_LABEL, runOf, setSchedulable } from '../cleanup/index.js';
import { aCluster, type Cluster, isOwnPod } from '../cluster/index.js';
import { UNTIL_DEADLINE } from '../nodes/index.js';
import {
  DAEMON_SET,
  isFinished,
  isKind,
  isServing,
  isTerminating,
  nameOf,
  NAMESPACE,
  NODE,
  POD,
  REPLICA_SET,
  REPLICATION_CONTROLLER,
  STATEFUL_SET,
  uidOf,
} from '../objects/index.js';
import { PermanentError, retry } from '../retry/index.js';
import { type Resource, runId, type WaitOptions } from '../scope/index.js';
import {
  checkArguments,
  firstOf,
  is,
  messageOf,
  optionsOf,
  SetupError,
  waitOptions,
  wholeNumber,
} from '../text/index.js';
import { controllerOf, met, type Rule, unmet, waitFor, whyStillThere } from '../wait/index.js';
import { aFetch, Fetch, FetchError } from '../watch/index.js';
import { faultOptions, inject, type Plan } from './fault.js';

/** The options of `drainNode`. */
export interface DrainOptions extends WaitOptions {
  /** Evicts only these of the node's pods, as in `ns.pods()`. */
  pods?: Fetch<V1Pod>;
  /** Also evicts pods that have no controller and that this run did not make. Nothing brings them back. */
  force?: boolean;
  /** Replaces each pod's own grace period. */
  gracePeriodSeconds?: number;
}

const drainOptions = optionsOf({
  ...waitOptions,
  pods: aFetch(POD),
  force: is.flag,
  gracePeriodSeconds: wholeNumber(),
});

const EVICTION_DELAY = 500;
const PODS_SHOWN = 10;

const placeOf = (pod: V1Pod): string => `${pod.metadata?.namespace}/${nameOf(pod)}`;

async function planCordon(cluster: Cluster, node: string): Promise<Plan> {
  const nodes = await new Fetch<V1Node>(cluster.client, NODE).list();
  const found = nodes.find((one) => nameOf(one) === node);
  if (!found)
    throw new SetupError(`${cluster.name} has no node "${node}"`, `use ${firstOf(nodes.map(nameOf), 10).join(', ')}`);
  // Somebody else's cordon is theirs to lift.
  if (found.spec?.unschedulable) return { undo: [], act: () => Promise.resolve() };
  return { undo: [{ type: 'uncordon', node }], act: () => setSchedulable(cluster, node, false) };
}

/** Keeps new pods off a node. One that was cordoned already stays so after the undo. */
export async function cordonNode(cluster: Cluster, node: string, options: WaitOptions = {}): Promise<Resource> {
  checkArguments('cordonNode', arguments, { cluster: aCluster, node: is.name, options: faultOptions });
  const plan = () => planCordon(cluster, node);
  return inject(cluster, { ...options, title: `cordon ${node}`, target: `cordon ${node}`, plan });
}

/** A DaemonSet's pod would come straight back, a mirror pod is the kubelet's, and our own pods are the test's tools. */
function stays(pod: V1Pod): boolean {
  const isMirror = pod.metadata?.annotations?.['kubernetes.io/config.mirror'] !== undefined;
  return isMirror || isKind(controllerOf(pod) ?? {}, DAEMON_SET) || isFinished(pod) || isOwnPod(pod);
}

/** The pods that have to go, and those of them that this run did not make. */
async function survey(cluster: Cluster, onNode: Fetch<V1Pod>, { pods = onNode, force }: DrainOptions, node: string) {
  const leaving = (await pods.list()).filter((pod) => pod.spec?.nodeName === node && !stays(pod));
  const homes = await new Fetch(cluster.client, { ...NAMESPACE, selector: { [RUN_LABEL]: runId } }).list();
  const foreign = leaving.filter(
    (pod) => runOf(pod) !== runId && !homes.some((home) => nameOf(home) === pod.metadata?.namespace),
  );
  const lost = foreign.filter((pod) => !controllerOf(pod) && !isTerminating(pod));
  if (force || lost.length === 0) return { leaving, foreign };
  throw new SetupError(
    `cannot drain ${node}: no controller would replace ${firstOf(lost.map(placeOf), PODS_SHOWN).join(', ')}, which this run did not make`,
    'drain only your own with { pods: ns.pods() }, or accept the loss with { force: true }',
  );
}

/** Resolves with why the pod has to be asked again, if it has. */
async function evict(
  onNode: Fetch<V1Pod>,
  pod: V1Pod,
  { gracePeriodSeconds }: DrainOptions,
): Promise<string | undefined> {
  const one = new Fetch(onNode.api, { ...onNode.query, namespace: pod.metadata?.namespace, name: nameOf(pod) });
  try {
    await one.evict({ gracePeriodSeconds });
  } catch (error) {
    const causeOf = (reason: string) =>
      isApiError(error) ? error.details?.causes?.find((cause) => cause.reason === reason) : undefined;
    if (error instanceof FetchError || isApiError(error, 404) || causeOf('NamespaceTerminating')) return;
    const refusal = `pod ${placeOf(pod)}: ${causeOf('DisruptionBudget')?.message ?? messageOf(error)}`;
    if (isApiError(error, 409, 429) || error instanceof ConnectionError) return refusal;
    throw new PermanentError(refusal, { cause: error });
  }
}

async function evictAll(onNode: Fetch<V1Pod>, leaving: V1Pod[], options: DrainOptions, node: string): Promise<void> {
  const uids = new Set(leaving.map(uidOf));
  const left = (pods: V1Pod[]): V1Pod[] => pods.filter((pod) => uids.has(uidOf(pod)));
  const round = async (): Promise<void> => {
    const refusals: string[] = [];
    for (const pod of left(await onNode.list())) {
      const refusal = isTerminating(pod) ? undefined : await evict(onNode, pod, options);
      if (refusal) refusals.push(refusal);
    }
    if (refusals.length > 0) throw new Error(firstOf(refusals, PODS_SHOWN).join('\n'));
  };
  await retry.untilSuccess(round, { title: `evicting the pods of ${node}`, ...UNTIL_DEADLINE, delay: EVICTION_DELAY });
  const areGone: Rule<V1Pod> = (pods) =>
    left(pods).length === 0 ? met([]) : unmet('none left', `${left(pods).length} left`, left(pods).map(whyStillThere));
  await waitFor(onNode, 'go away', areGone, UNTIL_DEADLINE);
}

/** The next test may need what was evicted beside this one's own pods, such as the cluster's DNS. */
async function waitUntilReplaced({ client }: Cluster, evicted: V1Pod[], before: V1Pod[]): Promise<void> {
  const owners = new Map(evicted.filter(isServing).map((pod) => [controllerOf(pod)?.uid, pod]));
  for (const [uid, pod] of owners) {
    const { apiVersion = '', kind = '', name } = controllerOf(pod) ?? {};
    if (!isKind({ apiVersion, kind }, REPLICA_SET, STATEFUL_SET, REPLICATION_CONTROLLER)) continue;
    const ownedOf = (pods: V1Pod[]): V1Pod[] => pods.filter((one) => controllerOf(one)?.uid === uid);
    const isWhole: Rule<KubernetesObject> = ([owner], context) => {
      const replicas = owner && uidOf(owner) === uid ? ((owner as V1Deployment).spec?.replicas ?? 1) : 0;
      const wanted = Math.min(replicas, ownedOf(before).filter(isServing).length);
      const pods = ownedOf(context.related<V1Pod>(POD) ?? []);
      const unready = pods.filter((one) => !isServing(one)).map((object) => ({ object }));
      const ready = pods.length - unready.length;
      return ready >= wanted ? met([]) : unmet(`${wanted} ready`, `${ready} ready`, unready);
    };
    const owner = new Fetch(client, { apiVersion, kind, name, namespace: pod.metadata?.namespace });
    await waitFor(owner, 'replace its evicted pods', isWhole, UNTIL_DEADLINE);
  }
}

/** Cordons a node and evicts its pods, as `kubectl drain` does, and so waits for their disruption budgets. */
export async function drainNode(cluster: Cluster, node: string, options: DrainOptions = {}): Promise<Resource> {
  checkArguments('drainNode', arguments, { cluster: aCluster, node: is.name, options: drainOptions });
  const onNode = new Fetch<V1Pod>(cluster.client, { ...POD, fieldSelector: `spec.nodeName=${node}` });
  return inject(cluster, {
    timeout: options.timeout,
    signal: options.signal,
    title: `drain ${node}`,
    target: `cordon ${node}`,
    async plan() {
      const cordon = await planCordon(cluster, node);
      if (options.pods && (await options.pods.list()).length === 0) {
        throw new SetupError(`cannot drain ${node}: nothing matches ${String(options.pods)}`, 'check the option pods');
      }
      await survey(cluster, onNode, options, node);
      let [evicted, before]: [V1Pod[], V1Pod[]] = [[], []];
      return {
        undo: cordon.undo,
        async act() {
          await cordon.act();
          // Until the cordon, pods could still arrive.
          const { leaving, foreign } = await survey(cluster, onNode, options, node);
          const homes = [...new Set(foreign.map(({ metadata }) => metadata?.namespace))];
          const lists = homes.map((namespace) => new Fetch<V1Pod>(cluster.client, { ...POD, namespace }).list());
          [evicted, before] = [foreign, (await Promise.all(lists)).flat()];
          await evictAll(onNode, leaving, options, node);
        },
        // While another's cordon stays, the pods may have nowhere to go.
        recovered: async () => cordon.undo.length > 0 && waitUntilReplaced(cluster, evicted, before),
      };
    },
  });
}
