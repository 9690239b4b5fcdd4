import type { V1SecretList } from '@kubernetes/client-node';
import { helmFor, parseManifests } from '../manifests/index.js';
import { within } from '../scope/index.js';
import { isInDoomedNamespace, type ClusterState } from './cluster-state.js';
import { awaitObject, OWNS_PODS } from './deletion.js';
import { readStored, RUN_LABEL } from './stored-object.js';

interface Release {
  namespace: string;
  release: string;
}

/** With `run`, only a release which that run installed counts. */
export async function hasRelease(
  { admin }: ClusterState,
  { namespace, release }: Release,
  run?: string,
): Promise<boolean> {
  const labelSelector = `owner=helm,name=${release}${run ? `,${RUN_LABEL}=${run}` : ''}`;
  const path = `/api/v1/namespaces/${namespace}/secrets`;
  return (await admin.request<V1SecretList>({ path, query: { labelSelector } })).items.length > 0;
}

/** helm's own --wait would sit out every grace period, and name nothing on timeout. */
export async function uninstall(state: ClusterState, { namespace, release }: Release, run: string): Promise<void> {
  if (!(await hasRelease(state, { namespace, release }, run))) return;
  const helm = (...args: string[]) =>
    within(`helm ${args.join(' ')}`, {}, (signal) => helmFor({ state }, namespace)(args, { signal }));
  const manifests = parseManifests(await helm('get', 'manifest', release), `the release ${release}`);
  const stays = !isInDoomedNamespace(state, { namespace });
  const hasPods = manifests.some(({ object }) => OWNS_PODS.includes(object.kind));
  await helm('uninstall', release, `--cascade=${stays && hasPods ? 'foreground' : 'background'}`);

  for (const { object } of manifests) {
    const { apiVersion, kind, metadata } = object;
    const ref = { apiVersion, kind, name: metadata.name ?? '', namespace: metadata.namespace ?? namespace };
    const left = await readStored(state.admin, ref);
    if (left?.metadata?.deletionTimestamp)
      await awaitObject(state, { ...ref, namespace: left.metadata.namespace }, left);
  }
}
