import type { V1ContainerStatus, V1Node, V1Pod } from '@kubernetes/client-node';
import { type UndoAction, waitUntilNodeServes } from '../cleanup/index.js';
import { aCluster, type Cluster } from '../cluster/index.js';
import {
  controlPlaneNodes,
  isRunning,
  nodePath,
  onNode,
  UNTIL_DEADLINE,
  waitUntilControlPlaneServes,
} from '../nodes/index.js';
import { containerStatusesOf, isPodReady, nameOf } from '../objects/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';
import { checkArguments, is, optionsOf, SetupError, waitOptions } from '../text/index.js';
import { waitUntil, waitUntilCondition } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import { checkNode, faultOptions, inject } from './fault.js';
import { notePodRoutes } from './pod-routes.js';

/** The options of a fault that takes a node away. */
export interface OutageOptions extends WaitOptions {
  /** Also wait until the control plane has noticed, and the node's Ready condition is Unknown. */
  untilNotReady?: boolean;
}

export const outageOptions = optionsOf({ ...waitOptions, untilNotReady: is.flag });

/** The checks that end the undo of any fault on this node. */
export async function planRecovery(cluster: Cluster, node: string, options: OutageOptions = {}): Promise<UndoAction[]> {
  if ((await checkNode(cluster, node)) === 'worker') return [{ type: 'await-node', node }];
  if (options.untilNotReady && (await controlPlaneNodes(cluster)).length === 1) {
    throw new SetupError(
      `nothing is left to mark ${node} not ready: it is the control plane`,
      'leave out untilNotReady',
    );
  }
  return [{ type: 'await-control-plane' }, { type: 'await-node', node }];
}

export async function kubeletAnswers({ client }: Cluster, node: string, timeout = 2_000): Promise<boolean> {
  const [answer] = await Promise.allSettled([client.text({ path: `${nodePath(node)}/proxy/healthz`, timeout })]);
  return answer.status === 'fulfilled';
}

/** A second outage on top of the first could neither be confirmed nor be seen to end. */
export async function checkReachable(cluster: Cluster, node: string): Promise<void> {
  if (await kubeletAnswers(cluster, node, 10_000)) return;
  throw new SetupError(`${node} cannot be reached even before this fault`, 'close the fault that cut it off first');
}

export async function waitUntilNoticed(cluster: Cluster, name: string): Promise<void> {
  const node = new Fetch<V1Node>(cluster.client, { apiVersion: 'v1', kind: 'Node', name });
  await waitUntilCondition(node, 'Ready', { status: 'Unknown', ...UNTIL_DEADLINE });
}

/** Freezes every process of a node, its pods included. */
export async function pauseNode(cluster: Cluster, node: string, options: OutageOptions = {}): Promise<Resource> {
  checkArguments('pauseNode', arguments, { cluster: aCluster, node: is.name, options: outageOptions });
  return inject(cluster, {
    ...options,
    title: `pause ${node}`,
    target: `node ${node}`,
    async plan() {
      const recovery = await planRecovery(cluster, node, options);
      await checkReachable(cluster, node);
      return {
        undo: [{ type: 'unpause', node }, ...recovery],
        async act() {
          await cluster.nodeProvider().control(node, 'pause');
          if (await isRunning(cluster, node)) throw new Error(`${node} still runs commands after it was paused`);
          if (options.untilNotReady) await waitUntilNoticed(cluster, node);
        },
      };
    },
  });
}

function runningContainers(pod: V1Pod): V1ContainerStatus[] {
  return containerStatusesOf(pod).filter(({ state }) => state?.running);
}

// A node keeps its container through a restart, so only the start time of its first process shows that there was one.
const startOfInit = async (cluster: Cluster, node: string): Promise<string | undefined> =>
  (await onNode(cluster, node, ['cat', '/proc/1/stat'])).split(' ')[21];

const SYSTEM_NAMESPACES = ['kube-system', 'local-path-storage'];

/** Restarts a node. Resolves when no pod's status is left from before, and its system pods and pod routes are back. */
export async function restartNode(cluster: Cluster, node: string, options: WaitOptions = {}): Promise<Resource> {
  checkArguments('restartNode', arguments, { cluster: aCluster, node: is.name, options: faultOptions });
  const pods = new Fetch<V1Pod>(cluster.client, { apiVersion: 'v1', kind: 'Pod' });
  const here = (all: V1Pod[]): V1Pod[] => all.filter(({ spec }) => spec?.nodeName === node);
  return inject(cluster, {
    ...options,
    title: `restart ${node}`,
    target: `node ${node}`,
    async plan() {
      const undo = await planRecovery(cluster, node);
      const started = await startOfInit(cluster, node);
      const waitForRoutes = await notePodRoutes(cluster, node);
      const before = here(await pods.list());
      const oldIds = new Set(before.flatMap(runningContainers).map(({ containerID }) => containerID));
      const system = before
        .filter((pod) => SYSTEM_NAMESPACES.includes(pod.metadata?.namespace ?? '') && isPodReady(pod))
        .map(nameOf);
      const areBack = (all: V1Pod[]): true => {
        for (const pod of here(all)) {
          const isStale = runningContainers(pod).some(({ containerID }) => oldIds.has(containerID));
          if (isStale) throw new Error(`${nameOf(pod)} still shows a container from before the restart`);
          if (system.includes(nameOf(pod)) && !isPodReady(pod)) throw new Error(`${nameOf(pod)} is not ready yet`);
        }
        return true;
      };
      return {
        undo,
        async act() {
          await cluster.nodeProvider().control(node, 'restart');
          if ((await startOfInit(cluster, node)) === started) throw new Error(`${node} did not restart`);
          await waitUntilControlPlaneServes(cluster);
          await waitUntilNodeServes(cluster, node);
          await waitUntil(pods, areBack, UNTIL_DEADLINE);
          await waitForRoutes();
        },
      };
    },
  });
}
