import { docker, type Engine, listContainers } from '../host/index.js';
import type { ProgramOptions, ProgramResult } from '../os/index.js';
import { SetupError } from '../text/index.js';

export const KIND_CLUSTER_LABEL = 'io.x-k8s.kind.cluster';
const KIND_ROLE_LABEL = 'io.x-k8s.kind.role';

export interface ClusterAddress {
  engine: Engine;
  name: string;
}

export interface NodeContainer {
  name: string;
  role: 'control-plane' | 'worker';
  /** Docker's word: running, paused, exited and so on. */
  state: string;
  startedAt: string;
  network: string;
}

interface Inspection {
  Name: string;
  State: { Status: string; StartedAt: string };
  Config: { Labels: Record<string, string> };
  HostConfig: { NetworkMode: string };
}

/** The cluster's Kubernetes nodes, control planes first. A load balancer is not one. */
export async function listNodes({ engine, name }: ClusterAddress): Promise<NodeContainer[]> {
  const ids = await listContainers(engine, `${KIND_CLUSTER_LABEL}=${name}`);
  if (ids.length === 0) return [];
  const containers = JSON.parse((await docker(engine, ['container', 'inspect', ...ids])).stdout) as Inspection[];
  return containers
    .flatMap(({ Name, State, Config, HostConfig }): NodeContainer[] => {
      const role = Config.Labels[KIND_ROLE_LABEL];
      if (role !== 'control-plane' && role !== 'worker') return [];
      const network = HostConfig.NetworkMode;
      return [{ name: Name.slice(1), role, state: State.Status, startedAt: State.StartedAt, network }];
    })
    .sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
}

export function runOnNode(
  engine: Engine,
  node: string,
  argv: readonly string[],
  options: ProgramOptions = {},
): Promise<ProgramResult> {
  const stdin = options.input === undefined ? [] : ['--interactive'];
  return docker(engine, ['exec', '--privileged', ...stdin, '--', node, ...argv], options);
}

/** The control plane's own kubectl needs no download, matches the server, and works from outside a closed network. */
export function kubectlOn(cluster: ClusterAddress, args: string[], options?: ProgramOptions): Promise<ProgramResult> {
  const kubectl = ['kubectl', '--kubeconfig=/etc/kubernetes/admin.conf', '--namespace=kube-system'];
  return runOnNode(cluster.engine, `${cluster.name}-control-plane`, [...kubectl, ...args], options);
}

/** A quoted value from the node's containerd configuration. */
export async function containerdSetting(engine: Engine, node: string, key: RegExp): Promise<string> {
  const { stdout } = await runOnNode(engine, node, ['containerd', 'config', 'dump']);
  const value = new RegExp(`^\\s*(?:${key.source})\\s*=\\s*["']([^"']+)["']`, 'm').exec(stdout)?.[1];
  if (value) return value;
  throw new SetupError(`containerd on ${node} has no setting ${key.source}`, 'use a kind node image');
}
