// The program that holds a cluster and its `setup` for all the workers of one run. workers.ts starts it, and says why.
import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { RUN_LABEL } from '../cleanup/index.js';
import type { Cluster } from '../cluster/index.js';
import { connectCluster } from '../launch/index.js';
import { holdLock, isAlive, shareProcesses, thisProcess, writeFileAtomically } from '../os/index.js';
import { runScope } from '../scope/index.js';
import { safeError } from '../text/index.js';
import { waitUntilDeleted } from '../wait/index.js';
import { TestRun } from './run.js';
import type { SetupOrder, SetupRecord } from './workers.js';

const { path, runner, options } = JSON.parse(process.argv[2] ?? '') as SetupOrder;
const folder = dirname(path);
const record: SetupRecord = { version: 1, owner: thisProcess(), cwd: process.cwd() };
const note = (news: Partial<SetupRecord>) => writeFileAtomically(path, JSON.stringify(Object.assign(record, news)));
const run = TestRun.current();

/** An operator that `setup` installed must stay until it has removed its finalizers in the tests' namespaces. */
async function awaitWorkersNamespaces(cluster: Cluster): Promise<void> {
  // Connecting undoes what killed workers left.
  await connectCluster({ kubeconfig: cluster.kubeconfigPath, context: cluster.client.login.context });
  const labels = readdirSync(folder).flatMap((name) => /^(.*)\.worker$/.exec(name)?.[1] ?? []);
  const selector = `${RUN_LABEL} in (${labels.join(',')})`;
  await waitUntilDeleted(cluster.fetch({ apiVersion: 'v1', kind: 'Namespace', selector }));
}

async function install(): Promise<void> {
  record.processes = await shareProcesses(run.scope);
  const cluster = await run.cluster(options);
  run.scope.defer("wait for the workers' namespaces to go", () => run.scope.kept || awaitWorkersNamespaces(cluster));
}

// The worker that reads these ends before this process does.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
// Its end says that the worker has written the first record.
await text(process.stdin);
void install()
  .then(() => undefined, safeError)
  .then((failure) => {
    const error = failure && { name: failure.name, message: failure.message, stack: failure.stack };
    return note({ namespaces: run.scope.namespaces().map(({ name }) => name), error });
  });

while (isAlive(runner) && !existsSync(join(folder, 'end'))) await sleep(200);
await holdLock(join(folder, 'users.lock'), 'exclusive', { waitingFor: 'the other workers to end' });
run.scope.kept ||= existsSync(join(folder, 'kept'));
await runScope()
  .close()
  .catch((error: unknown) => note({ undoError: safeError(error).message }));
process.exit();
