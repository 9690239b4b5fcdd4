// What runs in a new cluster besides its control plane depends on the node image and the config: DNS, kube-proxy, and on
// official images kindnet and the volume provisioner. A kind config cannot reach their Deployments, so they are patched.
import { parse } from 'yaml';
import { coreDnsPatch } from './config.js';
import { type ClusterAddress, kubectlOn } from './nodes.js';

export const PROVISIONER = 'local-path-provisioner';
export const PROVISIONER_NAMESPACE = 'local-path-storage';
export const AWAITING_CLOUD = 'node.cloudprovider.kubernetes.io/uninitialized';

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

/** Those that the config put there, which must not keep our pods off the nodes. */
export async function ownTaints(cluster: ClusterAddress): Promise<string[]> {
  const { stdout } = await kubectlOn(cluster, ['get', 'nodes', '--output=jsonpath={.items[*].spec.taints[*].key}']);
  return [...new Set(stdout.split(/\s+/))].filter(
    (key) => key && key !== CONTROL_PLANE && !key.startsWith('node.kubernetes.io/'),
  );
}

/** The names of a new cluster's Deployments and DaemonSets. */
export async function listAddOns(cluster: ClusterAddress): Promise<string[]> {
  const names = '--output=jsonpath={.items[*].metadata.name}';
  const { stdout } = await kubectlOn(cluster, ['get', 'deployments,daemonsets', '--all-namespaces', names]);
  return stdout.split(/\s+/).filter(Boolean);
}

/** Moves DNS and the provisioner to the control plane, so that they go on working while a test breaks a worker. */
export async function pinAddOns(cluster: ClusterAddress, addOns: string[], taints: string[]): Promise<void> {
  const tolerated = ['CriticalAddonsOnly', CONTROL_PLANE, ...taints.filter((key) => key !== AWAITING_CLOUD)];
  const tolerations = tolerated.map((key) => ({ key, operator: 'Exists' }));
  const patch = (namespace: string, name: string, body: object): Promise<unknown> =>
    kubectlOn(cluster, ['patch', `--namespace=${namespace}`, `deployment/${name}`, '--patch', JSON.stringify(body)]);

  const dns = parse(await coreDnsPatch()) as { spec: { template: { spec: { tolerations?: object[] } } } };
  dns.spec.template.spec.tolerations = tolerations;
  const provisioner = {
    spec: {
      // It elects no leader, so two must never run at once.
      strategy: { type: 'Recreate', rollingUpdate: null },
      template: { spec: { nodeSelector: { [CONTROL_PLANE]: '' }, tolerations } },
    },
  };
  await Promise.all([
    addOns.includes('coredns') && patch('kube-system', 'coredns', dns),
    addOns.includes(PROVISIONER) && patch(PROVISIONER_NAMESPACE, PROVISIONER, provisioner),
  ]);
}
