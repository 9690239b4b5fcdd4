import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import * as v from 'valibot';
import type { Cluster } from '../cluster/index.js';
import { isBundledConfig, startOptionFields, type StartOptions } from '../kind/index.js';
import { type HostProcess, readText, type SpawnOptions } from '../os/index.js';
import {
  checkSettings,
  fields,
  is,
  isRecord,
  messageOf,
  optionsOf,
  satisfying,
  type Schema,
  SetupError,
} from '../text/index.js';

/** Names a cluster that exists already, and says how to use it. */
export interface ConnectOptions {
  /** By default `KUBECONFIG`, then `~/.kube/config`. */
  kubeconfig?: string;
  /** Required for a cluster that is not kind's. */
  context?: string;
  /** Images are pushed under this prefix, such as `registry.example.com/team`, for the nodes to pull. */
  registry?: string;
  /** A fixture image that the nodes can get already, as `kubeproof fixture` makes. */
  fixtureImage?: string;
  /** A Docker config file with the nodes' login to a registry. Each new namespace gets it as a pull Secret. */
  pullSecret?: string;
  /** Runs the tests that have `needs: { disruption: true }`, as kind's clusters do by default. */
  allowDisruption?: boolean;
}

/** Brings images to a cluster that is not kind's. */
export interface ImageHook {
  /** Gets the name of a local image. It returns the reference that pods should use, or nothing if that is the same. */
  push(localImage: string): unknown;
}

const matching = (pattern: RegExp, expected: string): Schema =>
  satisfying((value) => typeof value === 'string' && pattern.test(value), expected);

/** The options that say how to use an existing cluster, and not which. */
export const usageFields = {
  registry: matching(
    /^(\w[\w.-]*|\[[\da-f:]+\])(:\d+)?(\/[a-z\d][a-z\d._-]*)*\/?$/,
    'a registry and a path in lower case, with no scheme or tag, such as registry.example.com/team',
  ),
  fixtureImage: matching(/^[\w[][\w.:/@[\]-]*(?<!:\/\/.*)$/, "an image's reference"),
  pullSecret: is.name,
  allowDisruption: is.flag,
};

export const connectOptionFields = { kubeconfig: is.name, context: is.name, ...usageFields };

export const imageHookSchema: Schema = fields({ push: is.callback });

/** The options of `startCluster`, or those of `connectCluster`. */
export interface ClusterOptions extends StartOptions, ConnectOptions {}

/** The second argument of `setup`. */
export interface SetupContext {
  /** Starts a program on the host with `KUBECONFIG` set, until the run ends. If it exits earlier, the tests fail. */
  spawn(argv: readonly string[], options?: SpawnOptions): Promise<HostProcess>;
  /** Names a file or folder that one of setup's own programs reads, so that a kept setup runs again when it changes. */
  dependsOn(path: string | URL): void;
}

/** The default export of `kubeproof.config.ts`. */
export interface KubeproofConfig {
  /** The cluster that the tests run on. Flags win over it. */
  cluster?: ClusterOptions;
  /** How images reach a cluster that is not kind's, where there is no `registry`. */
  images?: ImageHook;
  /** Installs the system under test, once per run. What it applies is undone after the last test's namespace is gone. */
  setup?: (cluster: Cluster, t: SetupContext) => unknown;
  /** How long `setup` may take, in milliseconds: 10 minutes by default. */
  setupTimeout?: number;
}

const FILE_NAMES = ['ts', 'mts', 'js', 'mjs', 'cjs'].map((extension) => `kubeproof.config.${extension}`);

export function namesExistingCluster({ kubeconfig, context }: ClusterOptions): boolean {
  return kubeconfig !== undefined || context !== undefined;
}

const usageOf = (options: ClusterOptions): string[] =>
  Object.keys(withoutUndefined(options)).filter((key) => key in usageFields);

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
  v.check(
    (given) => !isRecord(given) || namesExistingCluster(given) || usageOf(given).length === 0,
    'has registry, fixtureImage, pullSecret or allowDisruption, which are for an existing cluster\nfix: name its context too',
  ),
);

const configSchema = fields({
  cluster: v.optional(clusterOptionsSchema),
  images: v.optional(imageHookSchema),
  setup: v.optional(is.callback),
  setupTimeout: v.optional(is.duration),
});

export function configIn(folder: string): string | undefined {
  const found = FILE_NAMES.filter((name) => existsSync(join(folder, name)));
  if (found.length > 1) throw new SetupError(`${folder} has both ${found.join(' and ')}`, 'keep one of them');
  return found[0] && join(folder, found[0]);
}

export function findConfig(folder: string): string | undefined {
  const isTop = existsSync(join(folder, 'package.json')) || dirname(folder) === folder;
  return configIn(folder) ?? (isTop ? undefined : findConfig(dirname(folder)));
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
  for (const name of ['config', 'kubeconfig', 'pullSecret'] as const) {
    const value = cluster[name];
    if (value && !(name === 'config' && isBundledConfig(value))) resolved[name] = resolve(dirname(path), value);
  }
  return { path, ...rest, cluster: resolved };
}

export const withoutUndefined = <T extends object>(options: T): Partial<T> =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<T>;

/** Flags win over the config file, and drop whatever in it they contradict. */
export function mergeClusterOptions(fromFile: ClusterOptions, flags: ClusterOptions): ClusterOptions {
  const { kubernetes, nodeImage, fromPackages, kubeconfig } = flags;
  const given = withoutUndefined(
    Object.fromEntries(Object.entries(flags).filter(([key]) => key in clusterOptionFields)),
  );
  if (Object.keys(given).length === 0) return fromFile;
  if (usageOf(given).length === Object.keys(given).length) return { ...fromFile, ...given };
  if (namesExistingCluster(given) !== namesExistingCluster(fromFile)) return given;
  const contradicted = {
    ...(nodeImage ? { kubernetes: undefined, fromPackages: undefined } : {}),
    ...(kubernetes || fromPackages ? { nodeImage: undefined } : {}),
    // Consent to one file's context is not consent to another's of the same name.
    ...(kubeconfig ? { context: undefined } : {}),
    // Nor does another cluster get this one's password, or leave to disturb it.
    ...(kubeconfig || given.context !== fromFile.context ? { pullSecret: undefined, allowDisruption: undefined } : {}),
  };
  return withoutUndefined({ ...fromFile, ...contradicted, ...given });
}

export async function clusterOptionsOf(flags: ClusterOptions): Promise<ClusterOptions> {
  return mergeClusterOptions((await loadConfig()).cluster ?? {}, flags);
}

/** Refuses flags that a cluster which kubeproof starts would ignore. */
export function checkUsageFlags(options: ClusterOptions): void {
  const flag = usageOf(options)[0]?.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`);
  if (flag && !namesExistingCluster(options))
    throw new SetupError(`--${flag} is for an existing cluster`, 'name that with --context, or leave the flag out');
}
