import { randomUUID } from 'node:crypto';
import * as v from 'valibot';
import { parse, stringify } from 'yaml';
import { waitUntilNodeServes } from '../cleanup/index.js';
import { aCluster, type Cluster } from '../cluster/index.js';
import { controlPlaneNodes, onNode, script } from '../nodes/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';
import { checkArguments, is, mapOf } from '../text/index.js';
import { checkNode, faultOptions, inject } from './fault.js';

const CONFIG = '/var/lib/kubelet/config.yaml';
const CHECKPOINT = '/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint';

/** Restarts a node's kubelet, which leaves its containers running. Resolves when the new one answers. */
export async function restartKubelet(cluster: Cluster, node: string, options: WaitOptions = {}): Promise<Resource> {
  checkArguments('restartKubelet', arguments, { cluster: aCluster, node: is.name, options: faultOptions });
  const pid = (): Promise<string> => onNode(cluster, node, ['systemctl', 'show', '--property=MainPID', 'kubelet']);
  return inject(cluster, {
    ...options,
    title: `restart the kubelet on ${node}`,
    target: `kubelet ${node}`,
    async plan() {
      await checkNode(cluster, node);
      const before = await pid();
      return {
        undo: [
          { type: 'exec', node, argv: ['systemctl', 'start', 'kubelet'] },
          { type: 'await-node', node },
        ],
        async act() {
          await onNode(cluster, node, ['systemctl', 'restart', 'kubelet']);
          if ((await pid()) === before) throw new Error(`the kubelet on ${node} did not restart`);
          await waitUntilNodeServes(cluster, node);
        },
      };
    },
  });
}

const someSettings = v.pipe(
  mapOf(v.nonOptional(v.unknown(), 'must be a value')),
  v.check((given) => Object.keys(given as object).length > 0, 'must be at least one field'),
);

const RUN_WITH = 'printf %s "$2" >"$1"; systemctl restart kubelet';

/** Restarts a node's kubelet with these fields of its KubeletConfiguration replaced. Resolves when it answers. */
export async function configureKubelet(
  cluster: Cluster,
  node: string,
  settings: Record<string, unknown>,
  options: WaitOptions = {},
): Promise<Resource> {
  checkArguments('configureKubelet', arguments, {
    cluster: aCluster,
    node: is.name,
    settings: someSettings,
    options: faultOptions,
  });
  return inject(cluster, {
    ...options,
    title: `set ${Object.keys(settings).join(', ')} in the kubelet on ${node}`,
    target: `kubelet ${node}`,
    async plan() {
      await checkNode(cluster, node);
      const original = await onNode(cluster, node, ['cat', CONFIG]);
      const edited = stringify({ ...(parse(original) as object), ...settings }, { version: '1.1' });
      return {
        undo: [
          { type: 'exec', node, argv: script(RUN_WITH, CONFIG, original) },
          { type: 'await-node', node },
        ],
        async act() {
          await onNode(cluster, node, script(RUN_WITH, CONFIG, edited));
          await waitUntilNodeServes(cluster, node);
        },
      };
    },
  });
}

// The copy's folder appears in one step, and is empty if there was no checkpoint.
const KEEP_CHECKPOINT = 'mkdir -p "$2.part"; [ ! -e "$1" ] || cp -p "$1" "$2.part/checkpoint"; mv "$2.part" "$2"';
// A running kubelet would write the resource back into both the checkpoint and the Node.
const STOP_AND_RESTORE = `
[ -d "$2" ] || exit 0
systemctl stop kubelet
if [ -e "$2/checkpoint" ]; then cp -p "$2/checkpoint" "$1"; else rm -f "$1"; fi
rm -r "$2"`;
const ADMIN = ['kubectl', '--kubeconfig=/etc/kubernetes/admin.conf'];

/**
 * Call this before a device plugin starts. A kubelet keeps a plugin's resource in its Node for ever, so closing
 * this removes it and returns the kubelet's device records to what they are now, which takes a restart.
 */
export async function forgetDevicesOnClose(
  cluster: Cluster,
  node: string,
  resource: string,
  options: WaitOptions = {},
): Promise<Resource> {
  checkArguments('forgetDevicesOnClose', arguments, {
    cluster: aCluster,
    node: is.name,
    resource: is.name,
    options: faultOptions,
  });
  return inject(cluster, {
    ...options,
    title: `let ${node} advertise ${resource}`,
    target: `kubelet ${node}`,
    async plan() {
      await checkNode(cluster, node);
      const copy = `/var/lib/kubeproof/${randomUUID()}`;
      const patch = JSON.stringify({ status: { capacity: { [resource]: null }, allocatable: { [resource]: null } } });
      const unlist = [...ADMIN, 'patch', 'node', node, '--subresource=status', '--type=merge', `--patch=${patch}`];
      const [controlPlane = node] = await controlPlaneNodes(cluster);
      return {
        undo: [
          { type: 'exec', node, argv: script(STOP_AND_RESTORE, CHECKPOINT, copy) },
          { type: 'exec', node: controlPlane, argv: unlist },
          { type: 'exec', node, argv: ['systemctl', 'start', 'kubelet'] },
          { type: 'await-node', node },
        ],
        act: async () => void (await onNode(cluster, node, script(KEEP_CHECKPOINT, CHECKPOINT, copy))),
      };
    },
  });
}
