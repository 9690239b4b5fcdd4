import type { ApiClient } from '../api/index.js';
import { SetupError } from '../text/index.js';
import type { NodeProvider } from './node-provider.js';

/** All that a fault and its undo need of a cluster, so that a fault can be undone before there is a `Cluster`. */
export interface NodeAccess {
  client: ApiClient;
  stateDir: string;
  provider?: NodeProvider;
}

/** The default for a fault to take effect, and the least for each action of its undo. */
export const FAULT_TIMEOUT = 180_000;

/** The options of a wait inside a fault or its undo, which may take all the time that those have. */
export const UNTIL_DEADLINE = { timeout: Infinity };

export const nodePath = (node: string): string => `/api/v1/nodes/${encodeURIComponent(node)}`;

export function providerOf({ provider }: NodeAccess): NodeProvider {
  if (provider) return provider;
  throw new SetupError("this needs access to the cluster's nodes", 'use a kind cluster from startCluster()');
}

/** The output of a command that must succeed. */
export async function onNode(access: NodeAccess, node: string, argv: string[], stdin?: string): Promise<string> {
  const { stdout, stderr, exitCode } = await providerOf(access).exec(node, argv, { stdin });
  if (exitCode !== 0) throw new Error(`${argv[0]} on ${node} exited ${exitCode}: ${(stderr || stdout).trim()}`);
  return stdout;
}

/** The engine refuses to run a command in a paused or stopped node. */
export async function isRunning(access: NodeAccess, node: string): Promise<boolean> {
  const [result] = await Promise.allSettled([providerOf(access).exec(node, ['true'])]);
  return result.status === 'fulfilled' && result.value.exitCode === 0;
}

/** A fixed script. Values reach it as "$1", "$2"…, which the shell does not interpret. */
export const script = (text: string, ...values: string[]): string[] => ['sh', '-euc', text, 'sh', ...values];

// By rename, from a name that starts with a dot: the kubelet and containerd read a file the moment that it appears.
// A mounted file, such as /etc/hosts, can only be written in place.
const WRITE = `
if [ -f "$1" ] && mountpoint -q "$1"; then cat >"$1"; exit; fi
draft="$(dirname "$1")/.kubeproof-draft-$$"
mkdir -p "$(dirname "$1")"
if [ -f "$1" ]; then cp -p "$1" "$draft"; elif [ -n "$2" ]; then touch "$draft"; chmod "$2" "$draft"; fi
cat >"$draft"
mv -fT "$draft" "$1"`;

/** An existing file keeps its mode; a new one gets `mode`. */
export async function writeOnNode(
  access: NodeAccess,
  node: string,
  path: string,
  text: string,
  mode = '',
): Promise<void> {
  await onNode(access, node, script(WRITE, path, mode), text);
}

export async function controlPlaneNodes(access: NodeAccess): Promise<string[]> {
  const nodes = await providerOf(access).nodes();
  return nodes.filter(({ role }) => role === 'control-plane').map(({ name }) => name);
}
