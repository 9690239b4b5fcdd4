import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type Engine, restoreEngine, type StoredEngine, storeEngine } from '../host/index.js';
import {
  cachePath,
  hasErrorCode,
  holdLock,
  type ProcessId,
  readText,
  variable,
  writeFileAtomically,
} from '../os/index.js';
import { SetupError } from '../text/index.js';

const VERSION = 1;

export interface ClusterRecord {
  name: string;
  project: string;
  engine: Engine;
  /** Whether kind installed its pod network. Without one no pod can run until the user installs their own. */
  hasPodNetwork: boolean;
  /** `kept` is never removed but by `down`; `temporary` always goes with its last user; `shared` does so in CI. */
  lifetime: 'kept' | 'shared' | 'temporary';
  /** When each node had last started at the time a pod was seen to work. Absent while the cluster is being made. */
  verifiedBoots?: string;
  users: (ProcessId & { id: string })[];
  usedAt: number;
}

type StoredRecord = Omit<ClusterRecord, 'engine'> & StoredEngine & { version: number };

export const stateDirOf = (name: string): string => cachePath('clusters', name);
export const kubeconfigOf = (name: string): string => join(stateDirOf(name), 'kubeconfig');
const recordPath = (name: string): string => join(stateDirOf(name), 'cluster.json');

/** Nothing, if there is no record or it is damaged: the cluster is then made anew. */
export async function readRecord(name: string): Promise<ClusterRecord | undefined> {
  let record: StoredRecord | null;
  try {
    record = JSON.parse(await readText(recordPath(name))) as StoredRecord | null;
  } catch (error) {
    if (error instanceof SyntaxError || hasErrorCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    throw error;
  }
  if (Number(record?.version) > VERSION) {
    throw new SetupError(
      `${recordPath(name)} was written by a newer kubeproof (format ${record?.version})`,
      'upgrade kubeproof, or remove that cluster with the version that made it',
    );
  }
  return record?.version === VERSION ? { ...record, engine: restoreEngine(record) } : undefined;
}

export async function writeRecord(record: ClusterRecord): Promise<ClusterRecord> {
  const stored: StoredRecord = { ...record, ...storeEngine(record.engine), version: VERSION };
  await writeFileAtomically(recordPath(record.name), `${JSON.stringify(stored, undefined, 2)}\n`, 0o600);
  return record;
}

/** Every cluster in this cache, the most recently used first. */
export async function listRecords(): Promise<ClusterRecord[]> {
  const names = existsSync(cachePath('clusters')) ? readdirSync(cachePath('clusters')) : [];
  const records = await Promise.all(names.map(readRecord));
  return records.filter((record) => record !== undefined).sort((a, b) => b.usedAt - a.usedAt);
}

/** Only the holder of this lock makes, checks or removes the cluster, or changes its record. */
export async function withClusterLock<T>(name: string, act: () => Promise<T>): Promise<T> {
  const lock = await holdLock(cachePath('locks', name), 'exclusive', { waitingFor: `the cluster ${name}` });
  try {
    return await act();
  } finally {
    await lock.close();
  }
}

/** The folder that owns a cluster: KUBEPROOF_PROJECT, else the nearest with a package.json, else this one. */
export function projectFolder(): string {
  const named = variable('PROJECT');
  if (named) return existsSync(named) ? realpathSync(named) : resolve(named);
  for (let folder = process.cwd(); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, 'package.json'))) return folder;
  }
  return process.cwd();
}
