import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { inspect } from 'node:util';
import type { Cluster } from '../cluster/index.js';
import { isBundledConfig } from '../kind/index.js';
import { readText } from '../os/index.js';
import { messageOf, SetupError } from '../text/index.js';

/** The options of `startCluster`, or those of `connectCluster`. */
export interface ClusterOptions {
  /** The path of a kind config, or the name of a bundled one. */
  config?: string;
  kubernetes?: string;
  nodeImage?: string;
  fromPackages?: boolean;
  fresh?: boolean;
  kubeconfig?: string;
  context?: string;
}

/** The default export of `kubeproof.config.ts`. */
export interface KubeproofConfig {
  cluster?: ClusterOptions;
  /** Installs the system under test, once per run. What it applies is undone after the last test's namespace is gone. */
  setup?: (cluster: Cluster) => unknown;
}

const FILE_NAMES = ['ts', 'mts', 'js', 'mjs', 'cjs'].map((extension) => `kubeproof.config.${extension}`);
const CONFIG_TYPES = { cluster: 'object', setup: 'function' };
const CLUSTER_TYPES: Record<keyof ClusterOptions, string> = {
  config: 'string',
  kubernetes: 'string',
  nodeImage: 'string',
  fromPackages: 'boolean',
  fresh: 'boolean',
  kubeconfig: 'string',
  context: 'string',
};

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

function checkFields(what: string, value: unknown, types: Record<string, string>): void {
  const known = Object.keys(types).join(', ');
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new SetupError(`${what} must be an object, not ${inspect(value)}`, `give { ${known} }`);
  }
  for (const [name, field] of Object.entries(value)) {
    if (!Object.hasOwn(types, name)) throw new SetupError(`${what} has an unknown field "${name}"`, `use ${known}`);
    if (field !== undefined && typeof field !== types[name]) {
      throw new SetupError(`in ${what}, ${name} is ${inspect(field)}`, `give a value of type ${types[name]}`);
    }
  }
}

export function namesExistingCluster({ kubeconfig, context }: ClusterOptions): boolean {
  return kubeconfig !== undefined || context !== undefined;
}

export function checkClusterOptions(what: string, options: ClusterOptions): void {
  checkFields(what, options, CLUSTER_TYPES);
  const { config, kubernetes, nodeImage, fromPackages, fresh } = options;
  if (namesExistingCluster(options) && (config || kubernetes || nodeImage || fromPackages || fresh)) {
    throw new SetupError(
      `${what} both names an existing cluster and describes a new one`,
      'give either kubeconfig and context, or the other options',
    );
  }
}

/** Reads the nearest config file, from `folder` up to its package's root. Paths in it are relative to the file. */
export async function loadConfig(folder = process.cwd()): Promise<KubeproofConfig & { path?: string }> {
  const path = findConfig(resolve(folder));
  if (!path) return {};
  const exported = await importConfig(path);
  checkFields(`the export of ${path}`, exported, CONFIG_TYPES);
  const { cluster, setup } = exported as KubeproofConfig;
  if (cluster === undefined) return { path, setup };
  checkClusterOptions(`"cluster" of ${path}`, cluster);
  const resolved = { ...cluster };
  for (const name of ['config', 'kubeconfig'] as const) {
    const value = cluster[name];
    if (value && !(name === 'config' && isBundledConfig(value))) resolved[name] = resolve(dirname(path), value);
  }
  return { path, setup, cluster: resolved };
}

const defined = <T extends object>(options: T): Partial<T> =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<T>;

/** Flags win over the config file, and drop whatever in it they contradict. */
export function mergeClusterOptions(fromFile: ClusterOptions, flags: ClusterOptions): ClusterOptions {
  const { config, kubernetes, nodeImage, fromPackages, fresh, kubeconfig, context } = flags;
  const given = defined({ config, kubernetes, nodeImage, fromPackages, fresh, kubeconfig, context });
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
