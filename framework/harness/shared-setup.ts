import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Cluster } from '../cluster/index.js';
import { holdLock, isAlive, type ProcessId, readText, thisProcess, writeFileAtomically } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import { keep } from './keep.js';

interface SetupRecord {
  version: 1;
  owner: ProcessId;
  namespaces: string[];
}

// The workers of one run are the children of one mocha.
const pathOf = (cluster: Cluster, suffix: string): string =>
  join(cluster.stateDir, 'setup', `${process.ppid}.${suffix}`);

async function liveRecord(path: string): Promise<SetupRecord | undefined> {
  if (!existsSync(path)) return undefined;
  const record = JSON.parse(await readText(path)) as SetupRecord;
  return isAlive(record.owner) ? record : undefined;
}

/** Under --parallel, the first worker to get here installs, and undoes it when the run ends. The others wait for it. */
export async function installOnceAmongWorkers(cluster: Cluster, install: () => Promise<void>): Promise<void> {
  const scope = currentScope();
  const [path, kept] = [pathOf(cluster, 'json'), pathOf(cluster, 'kept')];
  const lock = await holdLock(pathOf(cluster, 'lock'), 'exclusive', { waitingFor: "another worker's setup" });
  try {
    const record = await liveRecord(path);
    if (record) {
      for (const name of record.namespaces) scope.emit({ type: 'namespace', name, cluster });
      return;
    }
    await install();
    scope.defer('the record of setup', async () => {
      if (existsSync(kept)) keep(scope);
      for (const file of [path, kept, pathOf(cluster, 'lock')]) await rm(file, { force: true, recursive: true });
    });
    const namespaces = scope.namespaces().flatMap((used) => (used.cluster === cluster ? [used.name] : []));
    await writeFileAtomically(
      path,
      JSON.stringify({ version: 1, owner: thisProcess(), namespaces } satisfies SetupRecord),
    );
  } finally {
    await lock.close();
  }
}

/** Tells the installing worker that a test failed here under --keep. */
export async function askToKeepSetup(cluster: Cluster): Promise<void> {
  if (existsSync(pathOf(cluster, 'json'))) await writeFileAtomically(pathOf(cluster, 'kept'), '');
}
