import { Helm } from '../manifests/index.js';
import { isKind, JOB } from '../objects/index.js';
import { runId, within } from '../scope/index.js';
import type { ClusterState } from './cluster-state.js';
import { describeRef, readStored, type Ref } from './stored-object.js';
import { type ChangeUndo, readChanges } from './undo-log.js';
import { releaseRecords } from './uninstall.js';

const AT_ONCE = 16;

async function refsOf(state: ClusterState, undo: ChangeUndo): Promise<Ref[]> {
  if (undo.type !== 'uninstall') return [undo.ref];
  // A release has two entries, of which one outlasts it.
  if ((await releaseRecords(state, undo, runId)).length === 0) return [];
  const helm = new Helm({ state }, undo.namespace, undo.release);
  const objects = await within(`helm get ${undo.release}`, {}, (signal) => helm.get('manifest', signal));
  return objects.map(({ apiVersion, kind, metadata: { name = '', namespace } }) => {
    return { apiVersion, kind, name, namespace: namespace || undo.namespace };
  });
}

async function absentAmong({ admin }: ClusterState, refs: Ref[]): Promise<Ref[]> {
  const absent: Ref[] = [];
  for (let start = 0; start < refs.length; start += AT_ONCE) {
    const some = refs.slice(start, start + AT_ONCE);
    const objects = await Promise.all(some.map((ref) => readStored(admin, ref)));
    absent.push(...some.filter((_, index) => !objects[index] || objects[index].metadata?.deletionTimestamp));
  }
  return absent;
}

/** Lists the objects that this process has made or changed. The result names one that has gone since. */
export async function listOwnObjects(state: ClusterState): Promise<() => Promise<string | undefined>> {
  const undos = readChanges(state.stateDir).flatMap(({ run, undo }) => (run === runId ? undo : []));
  const distinct = new Map(
    undos.map((undo) => [undo.type === 'uninstall' ? `${undo.namespace} ${undo.release}` : undo, undo]),
  );
  const all = (await Promise.all([...distinct.values()].reverse().map((undo) => refsOf(state, undo)))).flat();
  const absent = await absentAmong(state, all);
  // A finished Job may remove itself.
  const refs = all.filter((ref) => !absent.includes(ref) && !isKind(ref, JOB));
  return async () => (await absentAmong(state, refs)).map(describeRef)[0];
}
