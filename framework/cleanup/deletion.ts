import type { KubernetesObject } from '@kubernetes/client-node';
import { isApiError, isTransient } from '../api/index.js';
import { currentScope, Scope, type WaitOptions } from '../scope/index.js';
import { messageOf, progress } from '../text/index.js';
import { awaitGone } from './await-gone.js';
import { throwAll } from './holdings.js';
import { dropAllPods, dropPodsOf } from './hurry.js';
import { runOf } from './marks.js';
import { describeRef, isInDoomedNamespace, namespaceRef, type Ref, type Session } from './session.js';
import { persistently, readStored, unlessGone } from './stored.js';

export const OWNS_PODS = [
  'Deployment',
  'ReplicaSet',
  'ReplicationController',
  'StatefulSet',
  'DaemonSet',
  'Job',
  'CronJob',
];
const BUILT_IN_FINALIZER = /(^|\.)kubernetes\.io\//;
/** How long pods may take to stop where the namespace stays. */
const GRACE = 3_000;
// After a controller's last pod has slipped past admission, and before the namespace controller first looks, at 5 s.
const SECOND_SWEEP = 2_000;

/** Deletes an object if `run` made it. A namespace is left to finish in the background. */
export async function deleteObject(session: Session, ref: Ref, run: string): Promise<void> {
  const { admin } = session;
  const goesWithNamespace = isInDoomedNamespace(session, ref);
  const deleted = await persistently(`delete ${describeRef(ref)}`, async (): Promise<KubernetesObject | undefined> => {
    const object = await readStored(admin, ref);
    if (!object || runOf(object) !== run) return undefined;
    const body = {
      preconditions: { uid: object.metadata?.uid },
      // Where the namespace stays, the next test must not meet this workload's pods.
      propagationPolicy: !goesWithNamespace && OWNS_PODS.includes(ref.kind) ? 'Foreground' : 'Background',
      gracePeriodSeconds: goesWithNamespace && ref.kind === 'Pod' ? 0 : undefined,
    };
    await admin.text({ method: 'DELETE', path: await admin.pathOf(ref), body }).catch(unlessGone);
    return object;
  });
  if (!deleted) return;
  if (ref.kind === 'Namespace') finishInBackground(session, ref.name);
  else await awaitObject(session, ref, deleted);
}

/** Waits for a deleted object to go, since an operator that is deleted next must first see to its finalizers. */
export async function awaitObject(session: Session, ref: Ref, deleted: KubernetesObject): Promise<void> {
  const { admin } = session;
  const { uid = '', finalizers = [] } = deleted.metadata ?? {};
  if (isInDoomedNamespace(session, ref) && finalizers.every((name) => BUILT_IN_FINALIZER.test(name))) return;
  const hurry = async (signal: AbortSignal) => {
    if (ref.namespace) await dropPodsOf(admin, ref.namespace, uid, signal);
    // A volume is held by its claim, and the claim by the pods that use it.
    if (ref.kind !== 'PersistentVolume') return;
    const namespace = (deleted as { spec?: { claimRef?: { namespace?: string } } }).spec?.claimRef?.namespace;
    if (namespace && isInDoomedNamespace(session, { namespace })) await dropAllPods(admin, namespace, signal);
  };
  await awaitGone(admin, ref, { uid, hurry, patience: GRACE });
}

function finishInBackground({ admin, deleting }: Session, namespace: string): void {
  deleting.add(namespace);
  const sweep = () => {
    if (!deleting.has(namespace)) return;
    dropAllPods(admin, namespace, AbortSignal.timeout(10_000)).catch((error: unknown) => {
      // A server that restarts is away, then denies everybody. The wait for the namespace sweeps again.
      if (deleting.has(namespace) && !isTransient(error) && !isApiError(error, 401, 403))
        progress(`the pods of ${namespace} keep their grace period: ${messageOf(error)}`);
    });
  };
  sweep();
  setTimeout(sweep, SECOND_SWEEP).unref();
}

/** Waits for these namespaces, or all that are being deleted in the background. Each failure is reported once. */
export async function awaitNamespaces(session: Session, options: WaitOptions = {}, only?: string[]): Promise<void> {
  const { admin, deleting } = session;
  const names = [...deleting].filter((name) => only?.includes(name) ?? true);
  const scope = currentScope().signal.aborted ? new Scope('the deletion of namespaces') : currentScope();
  const awaitOnce = (name: string) =>
    awaitNamespace(name).finally(() => {
      if (!scope.signal.aborted && !options.signal?.aborted) deleting.delete(name);
    });
  const results = await scope.run(() => Promise.allSettled(names.map(awaitOnce)));
  throwAll(results.flatMap((result) => (result.status === 'rejected' ? [result.reason as unknown] : [])));

  async function awaitNamespace(name: string): Promise<void> {
    const ref = namespaceRef(name);
    const { metadata } = (await persistently(`read ${describeRef(ref)}`, () => readStored(admin, ref))) ?? {};
    // Without a deletion time it is a namesake, made since.
    if (!metadata?.deletionTimestamp) return;
    const hurry = (signal: AbortSignal) => dropAllPods(admin, name, signal);
    await awaitGone(admin, ref, { ...options, uid: metadata.uid, hurry, patience: SECOND_SWEEP });
  }
}
