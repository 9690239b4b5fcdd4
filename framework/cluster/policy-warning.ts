import type { V1ConfigMap } from '@kubernetes/client-node';
import { unlessStatus } from '../api/index.js';
import type { ClusterState } from '../cleanup/index.js';
import { isKind } from '../objects/index.js';
import { progress } from '../text/index.js';

const NETWORK_POLICY = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' };

// images/node installs this with its pod network, and leaves both out under disableDefaultCNI.
const OWN_NETWORK = '/api/v1/namespaces/kube-system/configmaps/pod-network';

const told = new WeakSet<ClusterState>();

/** The warning for objects that include a NetworkPolicy which this cluster will store and ignore. It is printed once. */
export async function warnOfIgnoredPolicies(
  state: ClusterState,
  objects: { apiVersion?: string; kind?: string }[],
  signal: AbortSignal,
): Promise<string[]> {
  if (!objects.some((object) => isKind(object, NETWORK_POLICY))) return [];
  const settings = await state.admin.request<V1ConfigMap>({ path: OWN_NETWORK, signal }).catch(unlessStatus(403, 404));
  if (!settings?.data?.podSubnet) return [];
  const warning =
    `${state.name} has the pod network of the node image built from packages, which enforces no NetworkPolicy; ` +
    'give a test that depends on one needs: { networkPolicy: true }';
  if (!told.has(state)) progress(warning);
  told.add(state);
  return [warning];
}
