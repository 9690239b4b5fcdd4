// Takes a Helm release back: `helm uninstall`, and then what helm makes but never removes.
import type { V1Secret, V1SecretList } from '@kubernetes/client-node';
import { unlessStatus } from '../api/index.js';
import { Helm, HookLogs, isHook } from '../manifests/index.js';
import { ownsPods } from '../objects/index.js';
import { within } from '../scope/index.js';
import { throwAll } from '../text/index.js';
import { type ClusterState, isInDoomedNamespace } from './cluster-state.js';
import { awaitObject } from './deletion.js';
import { describeRef, persistently, readStored, type Ref, RUN_LABEL } from './stored-object.js';
import type { ChangeUndo } from './undo-log.js';

type Uninstall = Extract<ChangeUndo, { type: 'uninstall' }>;

/** helm's Secret for each revision. With `run`, only a release which that run installed counts. */
export async function releaseRecords(
  { admin }: ClusterState,
  { namespace, release }: Pick<Uninstall, 'namespace' | 'release'>,
  run?: string,
  signal?: AbortSignal,
): Promise<V1Secret[]> {
  const labelSelector = `owner=helm,name=${release}${run ? `,${RUN_LABEL}=${run}` : ''}`;
  const path = `/api/v1/namespaces/${namespace}/secrets`;
  return (await admin.request<V1SecretList>({ path, query: { labelSelector }, signal })).items;
}

export async function uninstall(state: ClusterState, undo: Uninstall, run: string): Promise<void> {
  const failures: unknown[] = [];
  const isInstalled = async () => (await releaseRecords(state, undo, run)).length > 0;
  if (await isInstalled()) {
    const helm = new Helm({ state }, undo.namespace, undo.release);
    const [objects, hooks] = await within(`helm get ${undo.release}`, {}, (signal) =>
      Promise.all([helm.get('manifest', signal), helm.get('hooks', signal)]),
    );
    const waitsForPods = !isInDoomedNamespace(state, undo) && objects.some(ownsPods);
    // helm's own --wait would sit out every grace period, and name nothing on timeout.
    const args = ['uninstall', undo.release, `--cascade=${waitsForPods ? 'foreground' : 'background'}`];
    const remove = (...flags: string[]) =>
      within(`helm uninstall ${undo.release}`, {}, (signal) => helm.run([...args, ...flags], signal));
    const logs = new HookLogs(state.admin, undo.namespace, 'delete');
    await logs.during(hooks, remove).catch(async (error: unknown) => {
      if (!hooks.some((hook) => isHook(hook, 'delete'))) throw error;
      // A broken hook is reported, but must not keep the release for good.
      failures.push(await logs.explain(error, hooks));
      if (await isInstalled()) await remove('--no-hooks');
    });

    for (const { apiVersion, kind, metadata } of objects) {
      const ref = { apiVersion, kind, name: metadata.name ?? '', namespace: metadata.namespace || undo.namespace };
      const left = await readStored(state.admin, ref);
      if (left?.metadata?.deletionTimestamp)
        await awaitObject(state, { ...ref, namespace: left.metadata.namespace }, left);
    }
  }
  for (const ref of undo.leftBehind?.toReversed() ?? [])
    await deleteIfHelms(state, ref).catch((error) => failures.push(error));
  throwAll(failures);
}

/** helm cannot be made to put the run's label on these. A namesake that somebody else made stays. */
async function deleteIfHelms(state: ClusterState, ref: Ref): Promise<void> {
  const { admin } = state;
  const deleted = await persistently(`delete ${describeRef(ref)}`, async () => {
    const object = await readStored(admin, ref);
    const { uid, namespace, managedFields = [] } = object?.metadata ?? {};
    if (!managedFields.some(({ manager }) => manager === 'helm')) return undefined;
    if (isInDoomedNamespace(state, { namespace })) return undefined;
    const body = { preconditions: { uid }, propagationPolicy: ownsPods(ref) ? 'Foreground' : 'Background' };
    await admin.text({ method: 'DELETE', path: await admin.pathTo(ref), body }).catch(unlessStatus(404));
    return object;
  });
  if (deleted) await awaitObject(state, { ...ref, namespace: deleted.metadata?.namespace }, deleted);
}
