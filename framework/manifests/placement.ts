import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import type { ApiClient } from '../api/index.js';
import { SetupError } from '../text/index.js';
import { withOrigin } from './apply.js';
import { describeManifest, type Manifest } from './manifest.js';

export interface Placement {
  namespace: string;
  /** Whether an object that names another namespace is refused, as `kubectl -n` does. */
  only: boolean;
}

/** Gives each object its namespace, and finds unknown kinds and misplaced objects before anything is written. */
export async function placeManifests(api: ApiClient, manifests: Manifest[], placement: Placement): Promise<Manifest[]> {
  const placed: Manifest[] = [];
  for (const manifest of manifests) {
    const { object, origin } = manifest;
    const isNamespaced = await withOrigin(manifest, () => hasNamespace(api, object, manifests));
    const namespace = isNamespaced ? object.metadata.namespace || placement.namespace : undefined;
    if (namespace && placement.only && namespace !== placement.namespace) {
      throw new SetupError(
        `${describeManifest(manifest)} names the namespace ${namespace}, but is applied to ${placement.namespace}`,
        'remove metadata.namespace, or apply it with cluster.apply() or cluster.applyFile()',
      );
    }
    // An exported object still has these, and the server would refuse a copy that carries them.
    const assigned = {
      uid: undefined,
      resourceVersion: undefined,
      managedFields: undefined,
      creationTimestamp: undefined,
    };
    placed.push({ object: { ...object, metadata: { ...object.metadata, ...assigned, namespace } }, origin });
  }
  return placed;
}

async function hasNamespace(api: ApiClient, object: Manifest['object'], batch: Manifest[]): Promise<boolean> {
  const crd = definitionOf(object, batch);
  return crd ? crd.spec.scope === 'Namespaced' : (await api.resource(object)).namespaced;
}

/** The CRD of the same batch that defines this object's kind, which the server may not know yet. */
export function definitionOf(
  { apiVersion, kind }: Manifest['object'],
  batch: Manifest[],
): V1CustomResourceDefinition | undefined {
  return batch
    .filter(({ object }) => object.kind === 'CustomResourceDefinition')
    .map(({ object }) => object as Partial<V1CustomResourceDefinition>)
    .filter((crd): crd is V1CustomResourceDefinition => crd.spec?.names?.kind === kind)
    .find(({ spec }) => spec.versions?.some(({ name }) => `${spec.group}/${name}` === apiVersion));
}
