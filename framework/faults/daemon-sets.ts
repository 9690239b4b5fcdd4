import type { V1DaemonSet, V1Pod } from '@kubernetes/client-node';
import { clusterOf } from '../cluster/index.js';
import { UNTIL_DEADLINE } from '../nodes/index.js';
import { DAEMON_SET, isKind, POD } from '../objects/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';
import { checkArguments, SetupError } from '../text/index.js';
import { waitUntil, waitUntilDeleted, waitUntilRolledOut } from '../wait/index.js';
import { aFetch, Fetch } from '../watch/index.js';
import { faultOptions, inject } from './fault.js';

function asNew({ metadata, spec }: V1DaemonSet): V1DaemonSet {
  const { name, namespace, labels, annotations, ownerReferences, finalizers, managedFields } = metadata ?? {};
  const kept = { name, namespace, labels, annotations, ownerReferences, finalizers, managedFields };
  return { ...DAEMON_SET, metadata: kept, spec };
}

/**
 * Deletes one DaemonSet, and resolves when its pods are gone. The undo creates it again, and waits for its rollout if
 * it was whole before. Scaling it away would not do: installers leave their files when they think they are upgraded.
 */
export async function removeDaemonSet(fetch: Fetch, options: WaitOptions = {}): Promise<Resource> {
  checkArguments('removeDaemonSet', arguments, { fetch: aFetch(), options: faultOptions });
  const { api, query } = fetch;
  const cluster = clusterOf(api);
  if (!isKind(query, DAEMON_SET) || !cluster) {
    throw new SetupError(
      `removeDaemonSet() cannot remove ${fetch.toString()}`,
      "pass ns.fetch({ apiVersion: 'apps/v1', kind: 'DaemonSet', name })",
    );
  }
  return inject(cluster, {
    ...options,
    title: `remove ${fetch.toString()}`,
    target: fetch.toString(),
    async plan() {
      const { name, namespace } = (await fetch.get()).metadata ?? {};
      const collection = await api.pathOf({ ...DAEMON_SET, namespace });
      const original = await api.request<V1DaemonSet>({ path: `${collection}/${name}` });
      const { metadata: { uid, deletionTimestamp } = {}, status } = original;
      if (deletionTimestamp) throw new SetupError(`${fetch.toString()} is being deleted already`);
      const wasWhole = !!status?.numberReady && status.numberReady === status.desiredNumberScheduled;
      const daemonSet = new Fetch<V1DaemonSet>(api, { ...DAEMON_SET, namespace, name });
      const pods = new Fetch<V1Pod>(api, { ...POD, namespace });
      const isOwn = (pod: V1Pod): boolean => !!pod.metadata?.ownerReferences?.some((owner) => owner.uid === uid);
      const noneOwn = (all: V1Pod[]): boolean => !all.some(isOwn);
      return {
        undo: [{ type: 'recreate', collection, object: asNew(original), uid }],
        async act() {
          const body = { propagationPolicy: 'Foreground', preconditions: { uid } };
          await api.request({ method: 'DELETE', path: `${collection}/${name}`, body });
          await waitUntil(pods, noneOwn, { allowEmpty: true, ...UNTIL_DEADLINE });
          await waitUntilDeleted(daemonSet, UNTIL_DEADLINE);
        },
        async recovered() {
          const isBack = (await daemonSet.list()).length > 0;
          if (wasWhole && isBack) await waitUntilRolledOut(daemonSet, UNTIL_DEADLINE);
        },
      };
    },
  });
}
