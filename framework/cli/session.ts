import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { baseImageName, type Engine, withinReach } from '../host/index.js';
import { acquireCluster, type ClusterRecord, kubeconfigOf, projectFolder, readRecord } from '../kind/index.js';
import {
  type ConnectOptions,
  identifyCluster,
  inheritanceEnv,
  inheritedCluster,
  namesExistingCluster,
} from '../launch/index.js';
import { runScope } from '../scope/index.js';
import { type ClusterFlags, clusterOptionsOf, mergeClusterOptions, type SessionFlags, testEnvOf } from './flags.js';
import { runInForeground } from './foreground.js';

interface Target {
  engine?: Engine;
  /** Whether the cluster runs on that engine. */
  isKind: boolean;
  env: Record<string, string>;
}

/** A cluster, held until the command ends, and a way to run programs against it. */
export interface Session extends Omit<Target, 'env'> {
  run(argv: string[], env?: Record<string, string>): Promise<number>;
}

function kindTarget({ name, engine, fromPackages }: ClusterRecord): Target {
  const env = { KUBECONFIG: kubeconfigOf(name), KUBEPROOF_BASE_IMAGE: baseImageName(engine, fromPackages) };
  return { engine, isKind: true, env: { ...env, ...inheritanceEnv({ name }) } };
}

/** The command gets a copy with only the chosen context, so it can neither reach another nor change the original. */
async function existingTarget(options: ConnectOptions): Promise<Target> {
  const { kubeConfig, engine, kind } = await identifyCluster(options);
  const context = kubeConfig.currentContext;
  const chosen = kubeConfig.getContextObject(context);
  kubeConfig.contexts = kubeConfig.contexts.filter(({ name }) => name === context);
  kubeConfig.clusters = kubeConfig.clusters.filter(({ name }) => name === chosen?.cluster);
  kubeConfig.users = kubeConfig.users.filter(({ name }) => name === chosen?.user);

  const folder = await mkdtemp(join(tmpdir(), 'kubeproof-'));
  runScope().defer('remove the copy of the kubeconfig', () => rm(folder, { recursive: true, force: true }));
  const kubeconfig = join(folder, 'kubeconfig');
  await writeFile(kubeconfig, kubeConfig.exportConfig(), { mode: 0o600 });
  const env = { KUBECONFIG: kubeconfig, ...inheritanceEnv({ kubeconfig, context }) };
  return { engine, isKind: kind !== undefined, env };
}

/** A nested command with no cluster flag gets the outer one's cluster, which has taken the config file into account. */
async function inheritedTarget(flags: ClusterFlags): Promise<Target | undefined> {
  const inherited = inheritedCluster();
  if (!inherited || Object.keys(mergeClusterOptions({}, flags)).length > 0) return undefined;
  if ('context' in inherited) return existingTarget(inherited);
  const record = await readRecord(inherited.name);
  return record?.project === projectFolder() ? kindTarget(record) : undefined;
}

async function ownTarget(flags: ClusterFlags): Promise<Target> {
  const options = await clusterOptionsOf(flags);
  return namesExistingCluster(options) ? existingTarget(options) : kindTarget((await acquireCluster(options)).record);
}

export async function openSession(flags: SessionFlags): Promise<Session> {
  const { engine, isKind, env } = (await inheritedTarget(flags)) ?? (await ownTarget(flags));
  const shared = { ...env, ...testEnvOf(flags), KUBEPROOF_PROJECT: projectFolder() };
  return {
    engine,
    isKind,
    run([file = '', ...args], extra) {
      const start = engine && isKind ? withinReach(engine, [file, ...args]) : { file, args, env: {} };
      return runInForeground(start.file, start.args, { ...start.env, ...shared, ...extra });
    },
  };
}
