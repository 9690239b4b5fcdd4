import { isDeepStrictEqual } from 'node:util';
import type { V1Pod } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { isApiError } from '../api/index.js';
import { PermanentError, retry } from '../retry/index.js';
import { indent } from '../text/index.js';
import { controlPlaneNodes, UNTIL_DEADLINE, type NodeAccess, onNode, script, writeOnNode } from './on-node.js';

const PORTS = { 'kube-apiserver': 6443, 'kube-controller-manager': 10257, 'kube-scheduler': 10259 };

/** A part of the control plane that a fault can restart. */
export type Component = keyof typeof PORTS;

export const COMPONENTS = Object.keys(PORTS) as Component[];

interface Process {
  pid: string;
  flags: string[];
}

// kubeadm's layout, which every kind node has.
export const manifestPath = (component: Component): string => `/etc/kubernetes/manifests/${component}.yaml`;

// Linux cuts a process's name to 15 characters.
const FIND_PROCESS = 'pid=$(pgrep -ox "$1") || exit 0; printf "%s\\0" "$pid"; cat "/proc/$pid/cmdline" || true';
const READ_IF_THERE = '[ ! -e "$1" ] || cat "$1"';
// The kubelet puts a static pod off for 10 s if its predecessor has not been cleared away. This only saves time.
const AWAIT_CLEARED = `
for _ in $(seq 80); do ls -d /var/lib/kubelet/pods/*/containers/"$1" >/dev/null 2>&1 || break; sleep 0.1; done`;
const LAST_WORDS = `
log=$(find /var/log/pods -path "*/kube-system_$1-*/*.log" -newer "$2" | sort | tail -n 1)
[ -z "$log" ] || grep -E -m 3 ' F ("?Error|[EF][0-9]{4} .*(command failed|run.go))' "$log" | cut -d " " -f 4- || true`;

async function findProcess(access: NodeAccess, node: string, component: Component): Promise<Process | undefined> {
  const output = await onNode(access, node, script(FIND_PROCESS, component.slice(0, 15)));
  const [pid, program, ...flags] = output.split('\0').slice(0, -1);
  return pid && program ? { pid, flags } : undefined;
}

/** What the component says about its health. It listens on the node's loopback, so ask from there. */
export async function healthOf(access: NodeAccess, node: string, component: Component): Promise<string> {
  const running = await findProcess(access, node, component);
  if (!running) throw new Error(`${component} is not running on ${node}`);
  const flag = (name: string): string | undefined =>
    running.flags.findLast((each) => each.startsWith(`--${name}=`))?.split('=')[1];
  const host = flag('bind-address')?.includes(':') ? '[::1]' : '127.0.0.1';
  return onNode(access, node, [
    ...['kubectl', '--kubeconfig=/etc/kubernetes/admin.conf', '--insecure-skip-tls-verify', '--request-timeout=3s'],
    `--server=https://${host}:${flag('secure-port') ?? PORTS[component]}`,
    ...['get', '--raw', component === 'kube-apiserver' ? '/readyz' : '/healthz?verbose'],
  ]);
}

export async function waitUntilControlPlaneServes(access: NodeAccess): Promise<void> {
  const nodes = await controlPlaneNodes(access);
  const check = async (): Promise<void> => {
    await access.client.request({ path: '/api/v1/namespaces/kube-system', timeout: 3_000 });
    for (const node of nodes) for (const component of COMPONENTS) await healthOf(access, node, component);
  };
  await retry.untilSuccess(check, { title: 'waiting for the control plane', ...UNTIL_DEADLINE, delay: 250 });
}

/** A killed leader's Lease would keep its successor waiting for 15 s. */
async function releaseLease({ client }: NodeAccess, node: string, component: Component): Promise<void> {
  if (component === 'kube-apiserver') return;
  const path = `/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/${component}`;
  try {
    const lease = await client.request<{ spec: { holderIdentity?: string } }>({ path });
    if (!lease.spec.holderIdentity?.startsWith(`${node}_`)) return;
    await client.request({ method: 'PUT', path, body: { ...lease, spec: { ...lease.spec, holderIdentity: '' } } });
  } catch (error) {
    if (!isApiError(error, 404, 409)) throw error;
  }
}

/** Kills the component. With its manifest gone first, the kubelet counts no crash and so adds no back-off. */
export async function killComponent(access: NodeAccess, node: string, component: Component): Promise<void> {
  await onNode(access, node, ['rm', '-f', manifestPath(component)]);
  const kill = async (): Promise<void> => {
    const running = await findProcess(access, node, component);
    if (!running) return;
    await onNode(access, node, script('kill -KILL "$1"', running.pid));
    throw new Error(`process ${running.pid} is still there`);
  };
  await retry.untilSuccess(kill, { title: `killing ${component} on ${node}`, ...UNTIL_DEADLINE });
  await releaseLease(access, node, component);
}

/**
 * Leaves the component healthy and running as `manifest` says. It is restarted only if it differs from that.
 * `awaitStart` is for a caller that has a better sign of its start than its health.
 */
export async function runComponent(
  access: NodeAccess,
  node: string,
  component: Component,
  manifest: string,
  awaitStart?: () => Promise<void>,
): Promise<void> {
  const path = manifestPath(component);
  const { command = [], args = [] } = (parse(manifest) as V1Pod).spec?.containers[0] ?? {};
  const isWritten = (await onNode(access, node, script(READ_IF_THERE, path))) === manifest;
  if (!isWritten) {
    await killComponent(access, node, component);
    await onNode(access, node, script(AWAIT_CLEARED, component));
    await writeOnNode(access, node, path, manifest, '600');
  }
  if (awaitStart) return awaitStart();
  const check = async (): Promise<void> => {
    const running = await findProcess(access, node, component);
    if (!running && !isWritten) {
      const complaint = await onNode(access, node, script(LAST_WORDS, component, path));
      if (complaint) throw new PermanentError(`${component} refuses to start:\n${indent(complaint.trim())}`);
    }
    if (running && !isDeepStrictEqual(running.flags, [...command, ...args].slice(1))) {
      throw new Error(`process ${running.pid} has other flags than ${path}`);
    }
    await healthOf(access, node, component);
  };
  await retry.untilSuccess(check, { title: `starting ${component} on ${node}`, ...UNTIL_DEADLINE, delay: 250 });
}
