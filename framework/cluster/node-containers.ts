// Through ctr, which every kind node has; package-built nodes have no crictl.
import type { V1Pod } from '@kubernetes/client-node';
import { onNode } from '../nodes/index.js';
import { containerStatusesOf, nameOf, uidOf } from '../objects/index.js';
import { defaultContainerOf } from '../pods/index.js';
import { step } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import type { Cluster } from './cluster.js';

function ctr(cluster: Cluster, pod: V1Pod, ...args: string[]): Promise<string> {
  const node = pod.spec?.nodeName;
  if (!node) throw new SetupError(`pod ${nameOf(pod)} is not on a node`, 'pass the pod that a wait resolved with');
  return onNode(cluster, node, ['ctr', '--namespace=k8s.io', ...args]);
}

/** The IDs of the containers, running or not, that the runtime still keeps for a pod. Its sandbox is left out. */
export async function containersOnNode(cluster: Cluster, pod: V1Pod): Promise<string[]> {
  // The runtime knows a static pod by its own UID, not by its mirror's.
  const uid = pod.metadata?.annotations?.['kubernetes.io/config.mirror'] ?? uidOf(pod);
  const filter = `labels."io.kubernetes.pod.uid"==${uid},labels."io.cri-containerd.kind"==container`;
  return (await ctr(cluster, pod, 'containers', 'list', '--quiet', filter)).split('\n').filter(Boolean);
}

/** Sends a signal to a container's first process, without the kubelet's knowledge. */
export function signalContainer(
  cluster: Cluster,
  pod: V1Pod,
  signal: NodeJS.Signals,
  { container = defaultContainerOf(pod) }: { container?: string } = {},
): Promise<void> {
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
