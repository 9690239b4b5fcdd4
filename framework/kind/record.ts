import { existsSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as v from 'valibot';
import { type Engine, restoreEngine, type StoredEngine, storeEngine } from '../host/index.js';
import {
  cachePath,
  DamagedFileError,
  holdLock,
  namesIn,
  packageFolder,
  type ProcessId,
  readStoredFile,
  type StoredFormat,
  variable,
  writeFileAtomically,
} from '../os/index.js';
import { is, listOf, progress } from '../text/index.js';
import type { MountState } from './mounts.js';

const VERSION = 1;

export interface ClusterRecord {
  name: string;
  project: string;
  engine: Engine;
  /** False where no pod could be expected to run before the user's setup. Only its API server is then checked. */
  hasPodNetwork: boolean;
  /** The Deployments and DaemonSets that it started with. */
  addOns?: string[];
  /** `kept` is never removed but by `down`; `temporary` always goes with its last user; `shared` does so in CI. */
  lifetime: 'kept' | 'shared' | 'temporary';
  /** When each node had last started at the time a pod was seen to work. Absent while the cluster is being made. */
  verifiedBoots?: string;
  users: (ProcessId & { id: string })[];
  usedAt: number;
  /** The host's files that it mounts, as they were when it was made. */
  mounts?: MountState[];
}

type StoredRecord = Omit<ClusterRecord, 'engine'> & StoredEngine & { version: number };

export const stateDirOf = (name: string): string => cachePath('clusters', name);
export const kubeconfigOf = (name: string): string => join(stateDirOf(name), 'kubeconfig');
const recordPath = (name: string): string => join(stateDirOf(name), 'cluster.json');

const FORMAT: StoredFormat = {
  name: 'cluster record',
  version: VERSION,
  schema: v.looseObject(
    {
      version: v.literal(VERSION),
      name: is.name,
      project: is.name,
      engine: v.looseObject({ endpoint: is.name }, 'is missing'),
      users: listOf(v.looseObject({ pid: v.number() }, 'is missing')),
    },
    'is missing',
  ),
  fix: 'the next run replaces that cluster, and `kubeproof down --all` removes it',
};

/** A damaged record is named and then counts as absent, so that its cluster is made anew. */
export function readRecord(name: string): Promise<ClusterRecord | undefined> {
  return Promise.resolve()
    .then(() => {
      const record = readStoredFile<StoredRecord>(recordPath(name), FORMAT);
      return record && { ...record, engine: restoreEngine(record) };
    })
    .catch((error: unknown) => {
      if (!(error instanceof DamagedFileError)) throw error;
      progress(error.message);
      return undefined;
    });
}

export async function writeRecord(record: ClusterRecord): Promise<ClusterRecord> {
  const stored: StoredRecord = { ...record, ...storeEngine(record.engine), version: VERSION };
  await writeFileAtomically(recordPath(record.name), `${JSON.stringify(stored, undefined, 2)}\n`, 0o600);
  return record;
}

/** Every cluster in this cache, the most recently used first. */
export async function listRecords(): Promise<ClusterRecord[]> {
  const names = namesIn(cachePath('clusters'));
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
  return packageFolder();
}
