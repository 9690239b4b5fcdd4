// Lets the nodes pull from a private registry. Each namespace that kubeproof makes gets the Secret, and its default
// ServiceAccount names it, so the server adds it to the pods and no manifest has to. Both go with the namespace.
import type { V1Pod, V1ServiceAccount } from '@kubernetes/client-node';
import { type ApiClient, isApiError, rememberSecretsIn } from '../api/index.js';
import type { ClusterState } from '../cleanup/index.js';
import { retry } from '../retry/index.js';

const NAME = 'kubeproof-pull';

export function pullSecretOf(dockerConfig: string, metadata: object): object {
  const data = { '.dockerconfigjson': Buffer.from(dockerConfig).toString('base64') };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata, type: 'kubernetes.io/dockerconfigjson', data };
  rememberSecretsIn(secret);
  return secret;
}

/** What a ServiceAccount in one of those namespaces needs for its pods to pull. */
export const pullingWith = ({ pullSecret }: ClusterState): object =>
  pullSecret ? { imagePullSecrets: [{ name: NAME }] } : {};

/** For a new namespace. Resolves once its pods get the Secret. */
export async function addPullSecret(state: ClusterState, namespace: string, signal: AbortSignal): Promise<void> {
  const { admin, pullSecret } = state;
  if (!pullSecret) return;
  const home = `/api/v1/namespaces/${namespace}`;
  const body = pullSecretOf(pullSecret, { name: NAME });
  await admin.request({ method: 'POST', path: `${home}/secrets`, body, signal });
  // The list can only be replaced whole, and OpenShift adds to it at the same moment.
  const nameIt = async (): Promise<boolean> => {
    const path = `${home}/serviceaccounts/default`;
    const account = await admin.request<V1ServiceAccount>({ path, signal });
    const imagePullSecrets = [...(account.imagePullSecrets ?? []), { name: NAME }];
    return admin.request({ method: 'PUT', path, body: { ...account, imagePullSecrets }, signal }).then(
      () => true,
      (error: unknown) => (isApiError(error, 409) ? false : Promise.reject(error as Error)),
    );
  };
  while (!(await nameIt()));
  await retry.until(() => reachesPods(admin, home, signal), { title: `adding ${NAME} to new pods`, signal });
}

/** Admission reads ServiceAccounts from a cache, and a pod that misses the Secret never gets it. */
async function reachesPods(admin: ApiClient, home: string, signal: AbortSignal): Promise<boolean> {
  const securityContext = {
    runAsNonRoot: true,
    seccompProfile: { type: 'RuntimeDefault' },
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
  };
  const body = { metadata: { name: NAME }, spec: { containers: [{ name: 'main', image: 'none', securityContext }] } };
  try {
    const query = { dryRun: 'All' };
    const { spec } = await admin.request<V1Pod>({ method: 'POST', path: `${home}/pods`, query, body, signal });
    return spec?.imagePullSecrets?.some(({ name }) => name === NAME) ?? false;
  } catch (error) {
    // A policy of the cluster refuses this pod, which leaves no way to ask.
    if (isApiError(error, 400, 403, 422)) return true;
    throw error;
  }
}
