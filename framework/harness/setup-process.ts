// The program that holds a cluster and its `setup` for all the workers of one run. workers.ts starts it, and says why.
// kept-setup.ts starts it to hold `setup` for many runs.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { RUN_LABEL } from '../cleanup/index.js';
import { type Cluster, collectKept } from '../cluster/index.js';
import { projectFolder } from '../kind/index.js';
import { connectCluster } from '../launch/index.js';
import { holdLock, isAlive, shareProcesses, thisProcess, writeFileAtomically } from '../os/index.js';
import { runScope, wasInterrupted } from '../scope/index.js';
import { safeError } from '../text/index.js';
import { waitUntilDeleted } from '../wait/index.js';
import { TestRun } from './run.js';
import { SetupKeeper } from './setup-keeper.js';
import type { SetupOrder, SetupRecord } from './workers.js';

const { path, runner, options, isKept = false } = JSON.parse(process.argv[2] ?? '') as SetupOrder;
const folder = dirname(path);
const record: SetupRecord = { version: 1, owner: thisProcess(), cwd: process.cwd(), project: projectFolder() };
const note = (news: Partial<SetupRecord>) =>
  writeFileAtomically(path, JSON.stringify(Object.assign(record, news)), 0o600);
const run = Object.assign(TestRun.current(), { isKeeper: isKept });
const keeper = isKept ? new SetupKeeper(folder, run.scope) : undefined;
const firstEnv = { ...process.env };
let [isEnding, isAbandoned] = [false, false];

/** An operator that `setup` installed must stay until it has removed its finalizers in the tests' namespaces. */
async function awaitWorkersNamespaces(cluster: Cluster): Promise<void> {
  // Connecting undoes what killed workers left.
  const connected = await connectCluster({ kubeconfig: cluster.kubeconfigPath, context: cluster.client.login.context });
  // What --keep left of an earlier run needs the operator too.
  if (keeper && !wasInterrupted()) await collectKept(connected);
  const labels = readdirSync(folder).flatMap((name) => /^(.*)\.worker$/.exec(name)?.[1] ?? []);
  if (labels.length === 0) return;
  const selector = `${RUN_LABEL} in (${labels.join(',')})`;
  await waitUntilDeleted(cluster.fetch({ apiVersion: 'v1', kind: 'Namespace', selector }));
}

async function install(): Promise<void> {
  record.processes = await shareProcesses(run.scope);
  if (keeper) {
    const { setup, cluster = {} } = await run.config();
    await note({ hasSetup: setup !== undefined, clusterOptions: JSON.stringify(cluster) });
  }
  const cluster = await run.cluster(options);
  run.scope.defer(
    "wait for the workers' namespaces to go",
    () => run.scope.kept || isAbandoned || awaitWorkersNamespaces(cluster),
  );
}

// The worker that reads these ends before this process does.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
// Its end says that the worker has written the first record.
await text(process.stdin);
void install()
  .then(() => undefined, safeError)
  .then(async (failure) => {
    const error = failure && { name: failure.name, message: failure.message, stack: failure.stack };
    const env = Object.fromEntries(Object.entries(process.env).filter(([name, value]) => firstEnv[name] !== value));
    const [cluster] = run.clusters;
    if (keeper && !isEnding) {
      const address = await keeper.serve(failure ? undefined : cluster);
      Object.assign(record, { address, stateDir: cluster?.stateDir, startedAt: Date.now() });
    }
    if (!keeper || !isEnding) await note({ namespaces: run.scope.namespaces().map(({ name }) => name), error, env });
  });

while ((keeper ? keeper.isNeeded : isAlive(runner)) && !existsSync(join(folder, 'end'))) await sleep(200);
isEnding = true;
isAbandoned = (await keeper?.prepareEnd(run.clusters[0])) ?? false;
await holdLock(join(folder, 'users.lock'), 'exclusive', { waitingFor: 'the other workers to end' });
run.scope.kept ||= existsSync(join(folder, 'kept'));
for (const scope of keeper ? [run, runScope()] : [runScope()]) {
  await scope.close().catch((error: unknown) => note({ undoError: record.undoError ?? safeError(error).message }));
}
if (keeper && !record.undoError) for (const file of [path, join(folder, 'stays')]) rmSync(file, { force: true });
process.exit();
