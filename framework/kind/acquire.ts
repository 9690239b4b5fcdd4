// Finds or makes the cluster for a set of options. Its name is a hash of everything that it is made from, so the same
// inputs find it again. Under the cluster's lock it is reused if it is healthy or in use, and otherwise replaced; then
// this process is added to the users in its record. The last user to leave removes it, if its lifetime says so.
import { randomBytes } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import {
  checkCanStart,
  type Engine,
  ensureKindFor,
  ensureNodeImage,
  kubernetesVersionOf,
  requireEngine,
} from '../host/index.js';
import { isAlive, thisProcess } from '../os/index.js';
import { currentScope, type Resource, runScope, watchMachine } from '../scope/index.js';
import { formatDuration, progress, SetupError } from '../text/index.js';
import { announceContents } from './contents.js';
import { createCluster } from './create.js';
import { excuseWrites, findChangedMount, snapshotMounts } from './mounts.js';
import { listNodes } from './nodes.js';
import { type ClusterPlan, type ClusterRequest, planCluster, readRequest, type StartOptions } from './plan.js';
import { type ClusterRecord, projectFolder, readRecord, stateDirOf, withClusterLock, writeRecord } from './record.js';
import { checkPublishedAddress } from './remote-engine.js';
import { removeCluster, retireEngine } from './remove.js';
import { bootsOf, examine, undoAbandonedFaults } from './reuse.js';
import { checkStartupIfPossible } from './startup-check.js';

export interface HeldCluster extends Resource {
  record: ClusterRecord;
}

const isCi = (): boolean => !['', '0', 'false'].includes((process.env.CI ?? '').toLowerCase());

async function create(plan: ClusterPlan, lifetime: ClusterRecord['lifetime']): Promise<ClusterRecord> {
  const { name, engine, config } = plan;
  const version = plan.nodeImage.version ?? (await kubernetesVersionOf(engine, plan.nodeImage.reference));
  if (!plan.nodeImage.version) await checkCanStart(engine, version, config.kubeadmConfigPatches);
  await announceContents(plan);
  const start = performance.now();
  const machine = watchMachine();
  let isFinished = false;
  const unlessFinished = currentScope().defer(`remove ${name}`, () => isFinished || removeCluster(plan));
  try {
    const [, kind] = await Promise.all([removeCluster(plan), ensureKindFor(engine, version)]);
    await mkdir(stateDirOf(name), { recursive: true, mode: 0o700 });
    const mounts = snapshotMounts(config);
    const facts = { name, engine, project: projectFolder(), hasPodNetwork: false };
    // Written first, so that `down` finds what a kill leaves.
    const record = await writeRecord({ ...facts, lifetime, users: [], usedAt: Date.now() });
    const { addOns, taints } = await createCluster(plan, version, kind);
    const nodes = await listNodes(plan);
    const unchecked = await checkStartupIfPossible(plan, nodes, taints);
    const state = unchecked ? `is up, ${unchecked},` : 'is ready';
    progress(`${name} ${state} after ${formatDuration(performance.now() - start)}`);
    isFinished = true;
    return {
      ...record,
      hasPodNetwork: !unchecked,
      addOns,
      verifiedBoots: bootsOf(nodes),
      mounts: excuseWrites(mounts, 'start-up'),
    };
  } finally {
    await machine.close();
    await unlessFinished.close();
  }
}

async function reuseOrCreate(plan: ClusterPlan, fresh: boolean): Promise<ClusterRecord> {
  const found = await readRecord(plan.name);
  if (!found) return create(plan, 'shared');
  // A record from before mounts were watched has none.
  const mounts = (found.mounts ??= snapshotMounts(plan.config));
  const users = found.users.filter(isAlive);
  if (users.length > 0) {
    if (fresh) return create({ ...plan, name: `${plan.name}-${randomBytes(2).toString('hex')}` }, 'temporary');
    // A user may have broken it on purpose for a moment, so its health says nothing, unless it is plainly dead.
    if ((await listNodes(found)).some(({ state }) => state !== 'exited')) {
      const changed = findChangedMount(mounts, { isInUse: true });
      if (changed) progress(`${found.name} is in use, so it is shared although ${changed}; --fresh makes another`);
      const obstacle = await undoAbandonedFaults(found);
      if (!obstacle) return { ...found, users };
      throw new SetupError(`${found.name} is in use and ${obstacle}`, 'run the command again with --fresh');
    }
  }
  const verdict = fresh ? 'a fresh one was asked for' : (findChangedMount(mounts) ?? (await examine(found)));
  if (typeof verdict !== 'string') return { ...found, users, verifiedBoots: bootsOf(verdict) };
  progress(`replacing ${found.name}: ${verdict}`);
  return create(plan, found.lifetime);
}

async function release(name: string, id: string): Promise<void> {
  const removed = await withClusterLock(name, async () => {
    const record = await readRecord(name);
    if (!record) return undefined;
    const users = record.users.filter((user) => user.id !== id && isAlive(user));
    if (users.length === 0 && (record.lifetime === 'temporary' || (record.lifetime === 'shared' && isCi()))) {
      await removeCluster(record);
      progress(`removed ${name}`);
      return record;
    }
    await writeRecord({ ...record, users, mounts: record.mounts && excuseWrites(record.mounts, 'use') });
    if (!users.some(({ pid }) => pid === process.pid)) {
      progress(`${name} is kept for the next run; remove it with \`npx kubeproof down\``);
    }
    return undefined;
  });
  if (removed) await retireEngine(removed.engine);
}

/** Refuses what is known not to work on this engine, before an image is fetched. */
export async function checkRequest(engine: Engine, { config, image }: ClusterRequest): Promise<void> {
  await checkPublishedAddress(engine, config);
  if (image.kubernetes) await checkCanStart(engine, image.kubernetes, config.kubeadmConfigPatches);
}

/** Sets up what is missing and holds a working cluster until `close()` or the end of the process. */
export async function acquireCluster(options: StartOptions, { keep = false } = {}): Promise<HeldCluster> {
  const request = await readRequest(options);
  const engine = await requireEngine(options);
  const engineInUse = await engine.hold?.();
  try {
    await engine.start();
    await checkRequest(engine, request);
    const plan = await planCluster(request, engine, await ensureNodeImage(engine, request.image));
    const id = randomBytes(6).toString('hex');
    const record = await withClusterLock(plan.name, async () => {
      const cluster = await reuseOrCreate(plan, options.fresh ?? false);
      const users = [...cluster.users, { ...thisProcess(), id }];
      return writeRecord({ ...cluster, users, usedAt: Date.now(), lifetime: keep ? 'kept' : cluster.lifetime });
    });
    return { record, ...runScope().defer(`release ${record.name}`, () => release(record.name, id)) };
  } finally {
    await engineInUse?.close();
  }
}
