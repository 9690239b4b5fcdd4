// One container, reached through a handle: its log and its first process by the API, and its runtime on the node.
import type { V1Pod } from '@kubernetes/client-node';
import type { UndoGroup } from '../cleanup/index.js';
import { onNode } from '../nodes/index.js';
import { containerStatusesOf, nameOf, uidOf } from '../objects/index.js';
import {
  type Aim,
  aimAt,
  anInput,
  aPattern,
  aPodRef,
  attach,
  type AttachOptions,
  defaultContainerOf,
  followLines,
  inPod,
  logNeed,
  type PodSource,
  targetOf,
} from '../pods/index.js';
import { currentScope, type Resource, step } from '../scope/index.js';
import {
  checkArguments,
  fields,
  is,
  optionalKeys,
  optionsOf,
  satisfying,
  SetupError,
  waitOptions,
} from '../text/index.js';
import type { Cluster } from './cluster.js';
import type { Namespace } from './namespace.js';
import { aCluster, aNamespace, aPod } from './parameters.js';

/** A container's log, line by line from its start. It ends when the container stops or the stream is closed. */
export interface LogStream extends AsyncIterable<string>, Resource {}

/** The options of `ns.followLogs`. */
export interface FollowOptions {
  /** The pod's default container if left out. */
  container?: string;
  /** Ends the stream with its reason. */
  signal?: AbortSignal;
}

export function followLogs(undos: UndoGroup, aim: Aim, options: FollowOptions): LogStream {
  const closing = new AbortController();
  const resource = undos.add(`stop following the log of ${'name' in aim ? aim.name : aim.toString()}`, () =>
    closing.abort(),
  );
  const scope = currentScope();
  const signal = AbortSignal.any([closing.signal, scope.signal, ...(options.signal ? [options.signal] : [])]);
  async function* lines() {
    try {
      yield* followLines(await targetOf(aim, logNeed(options), { signal }), options.container, signal);
    } catch (error) {
      if (!closing.signal.aborted && !scope.signal.aborted) throw error;
    }
  }
  return { ...resource, [Symbol.asyncIterator]: lines };
}

const attachOptions = fields({
  ...optionalKeys({ ...waitOptions, container: is.name, stdin: anInput }),
  until: aPattern,
});

/** Joins a container's first process, as `kubectl attach` does. Resolves with what it printed meanwhile. */
export async function attachToPod(ns: Namespace, pod: PodSource, options: AttachOptions): Promise<string> {
  checkArguments('attachToPod', arguments, { ns: aNamespace, pod: aPodRef, options: attachOptions });
  return inPod(aimAt(ns.cluster.client, ns.name, pod), options, attach);
}

// Through ctr, which every kind node has; package-built nodes have no crictl.
function ctr(cluster: Cluster, pod: V1Pod, ...args: string[]): Promise<string> {
  const node = pod.spec?.nodeName;
  if (!node) throw new SetupError(`pod ${nameOf(pod)} is not on a node`, 'pass the pod that a wait resolved with');
  return onNode(cluster, node, ['ctr', '--namespace=k8s.io', ...args]);
}

/** The IDs of the containers, running or not, that the runtime still keeps for a pod. Its sandbox is left out. */
export async function containersOnNode(cluster: Cluster, pod: V1Pod): Promise<string[]> {
  checkArguments('containersOnNode', arguments, { cluster: aCluster, pod: aPod });
  // The runtime knows a static pod by its own UID, not by its mirror's.
  const uid = pod.metadata?.annotations?.['kubernetes.io/config.mirror'] ?? uidOf(pod);
  const filter = `labels."io.kubernetes.pod.uid"==${uid},labels."io.cri-containerd.kind"==container`;
  return (await ctr(cluster, pod, 'containers', 'list', '--quiet', filter)).split('\n').filter(Boolean);
}

const aSignal = satisfying(
  (value) => /^((SIG)?[A-Z][A-Z\d+-]*|\d+)$/.test(String(value)),
  "a signal, such as 'SIGKILL'",
);

/** Sends a signal to a container's first process, without the kubelet's knowledge. */
export async function signalContainer(
  cluster: Cluster,
  pod: V1Pod,
  signal: NodeJS.Signals,
  options: { container?: string } = {},
): Promise<void> {
  checkArguments('signalContainer', arguments, {
    cluster: aCluster,
    pod: aPod,
    signal: aSignal,
    options: optionsOf({ container: is.name }),
  });
  const { container = defaultContainerOf(pod) } = options;
  return step(`send ${signal} to pod ${nameOf(pod)}`, async () => {
    const status = containerStatusesOf(pod).find(({ name }) => name === container);
    const id = status?.state?.running && status.containerID?.replace(/^\w+:\/\//, '');
    if (!id) {
      throw new SetupError(
        `pod ${nameOf(pod)} has no running container "${container}"`,
        'pass the pod that waitUntilPodsAreReady resolved with',
      );
    }
    await ctr(cluster, pod, 'tasks', 'kill', `--signal=${signal}`, id);
  });
}
