import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import * as v from 'valibot';
import type { Cluster } from '../cluster/index.js';
import { isBundledConfig, startOptionFields, type StartOptions } from '../kind/index.js';
import { readText } from '../os/index.js';
import { checkSettings, fields, is, isRecord, messageOf, optionsOf, type Schema, SetupError } from '../text/index.js';
import { connectOptionFields, type ConnectOptions } from './connect.js';

/** The options of `startCluster`, or those of `connectCluster`. */
export interface ClusterOptions extends StartOptions, ConnectOptions {}

/** The default export of `kubeproof.config.ts`. */
export interface KubeproofConfig {
  /** The cluster that the tests run on. Flags win over it. */
  cluster?: ClusterOptions;
  /** Installs the system under test, once per run. What it applies is undone after the last test's namespace is gone. */
  setup?: (cluster: Cluster) => unknown;
  /** How long `setup` may take, in milliseconds: 10 minutes by default. */
  setupTimeout?: number;
}

const FILE_NAMES = ['ts', 'mts', 'js', 'mjs', 'cjs'].map((extension) => `kubeproof.config.${extension}`);

export function namesExistingCluster({ kubeconfig, context }: ClusterOptions): boolean {
  return kubeconfig !== undefined || context !== undefined;
}

const clusterOptionFields = { ...startOptionFields, ...connectOptionFields };

/** Of `ClusterOptions`, which may be left out. */
export const clusterOptionsSchema: Schema = v.pipe(
  optionsOf(clusterOptionFields),
  v.check((given) => {
    const options: ClusterOptions = isRecord(given) ? given : {};
    return (
      !namesExistingCluster(options) ||
      !Object.entries(options).some(([key, value]) => value && key in startOptionFields)
    );
  }, 'both names an existing cluster and describes a new one\nfix: give either kubeconfig and context, or the other options'),
);

const configSchema = fields({
  cluster: v.optional(clusterOptionsSchema),
  setup: v.optional(is.callback),
  setupTimeout: v.optional(is.duration),
});

function findConfig(folder: string): string | undefined {
  const found = FILE_NAMES.filter((name) => existsSync(join(folder, name)));
  if (found.length > 1) throw new SetupError(`${folder} has both ${found.join(' and ')}`, 'keep one of them');
  if (found[0]) return join(folder, found[0]);
  const isTop = existsSync(join(folder, 'package.json')) || dirname(folder) === folder;
  return isTop ? undefined : findConfig(dirname(folder));
}

async function importConfig(path: string): Promise<unknown> {
  const { createJiti } = await import('jiti');
  // The cache would be written into node_modules.
  const jiti = createJiti(path, { fsCache: false, interopDefault: false });
  try {
    const exported = await jiti.evalModule(await readText(path), { filename: path, async: true, forceTranspile: true });
    return typeof exported === 'object' && exported && 'default' in exported ? await exported.default : exported;
  } catch (error) {
    throw new SetupError(`${path} cannot be loaded: ${messageOf(error)}`, 'correct the file', { cause: error });
  }
}

export function checkClusterOptions(what: string, options: ClusterOptions): void {
  checkSettings(what, options, clusterOptionsSchema, 'cluster');
}

/** Reads the nearest config file, from `folder` up to its package's root. Paths in it are relative to the file. */
export async function loadConfig(folder = process.cwd()): Promise<KubeproofConfig & { path?: string }> {
  const path = findConfig(resolve(folder));
  if (!path) return {};
  const exported = await importConfig(path);
  checkSettings(path, exported, configSchema, 'export');
  const { cluster, ...rest } = exported as KubeproofConfig;
  if (cluster === undefined) return { path, ...rest };
  const resolved = { ...cluster };
  for (const name of ['config', 'kubeconfig'] as const) {
    const value = cluster[name];
    if (value && !(name === 'config' && isBundledConfig(value))) resolved[name] = resolve(dirname(path), value);
  }
  return { path, ...rest, cluster: resolved };
}

const defined = <T extends object>(options: T): Partial<T> =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<T>;

/** Flags win over the config file, and drop whatever in it they contradict. */
export function mergeClusterOptions(fromFile: ClusterOptions, flags: ClusterOptions): ClusterOptions {
  const { kubernetes, nodeImage, fromPackages, kubeconfig } = flags;
  const given = defined(Object.fromEntries(Object.entries(flags).filter(([key]) => key in clusterOptionFields)));
  if (Object.keys(given).length === 0) return fromFile;
  if (namesExistingCluster(given) !== namesExistingCluster(fromFile)) return given;
  const contradicted = {
    ...(nodeImage ? { kubernetes: undefined, fromPackages: undefined } : {}),
    ...(kubernetes || fromPackages ? { nodeImage: undefined } : {}),
    // Consent to one file's context is not consent to another's of the same name.
    ...(kubeconfig ? { context: undefined } : {}),
  };
  return defined({ ...fromFile, ...contradicted, ...given });
}

export async function clusterOptionsOf(flags: ClusterOptions): Promise<ClusterOptions> {
  return mergeClusterOptions((await loadConfig()).cluster ?? {}, flags);
}
