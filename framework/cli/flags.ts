import { resolve } from 'node:path';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { defaultKubernetes } from '../host/index.js';
import type { StartOptions } from '../kind/index.js';
import { type ConnectOptions, loadConfig, namesExistingCluster } from '../launch/index.js';

export type ClusterFlags = StartOptions & ConnectOptions;

export interface SessionFlags extends ClusterFlags {
  artifacts?: string;
  keep?: boolean;
}

const START_FLAGS = ['config', 'kubernetes', 'nodeImage', 'fromPackages', 'fresh'];

/** An unset shell variable gives an empty value, which must not quietly mean the default. */
export function nonEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It must not be empty.');
  return value;
}

export function withStartFlags(command: Command): Command {
  return command
    .option('--config <file>', 'a kind config, or default, single-node, ipv4, ipv6 or three-node', nonEmpty)
    .option('--kubernetes <version>', `the Kubernetes version (default: ${defaultKubernetes})`, nonEmpty)
    .option('--node-image <image>', 'a kind node image, instead of a version', nonEmpty)
    .option('--from-packages', 'build the node image from packages instead of pulling it')
    .option('--fresh', 'do not reuse a cluster');
}

export function withSessionFlags(command: Command): Command {
  const existing = (flags: string, help: string): Option =>
    new Option(flags, help).argParser(nonEmpty).conflicts(START_FLAGS);
  return withStartFlags(command)
    .addOption(existing('--kubeconfig <file>', 'use an existing cluster'))
    .addOption(existing('--context <name>', "its context; required if the cluster is not kind's"))
    .option('--artifacts <dir>', 'where reports and evidence go (default: artifacts)', nonEmpty)
    .option('--keep', "leave a failed test's namespace and the setup in place until the next run");
}

const defined = <T extends object>(options: T): Partial<T> =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<T>;

/** Flags win over the config file, and drop whatever in it they contradict. */
export function mergeClusterOptions(fromFile: ClusterFlags, flags: ClusterFlags): ClusterFlags {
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

export async function clusterOptionsOf(flags: ClusterFlags): Promise<ClusterFlags> {
  return mergeClusterOptions((await loadConfig()).cluster ?? {}, flags);
}

export function testEnvOf({ artifacts, keep }: SessionFlags): Record<string, string> {
  return {
    ...(artifacts ? { KUBEPROOF_ARTIFACTS: resolve(artifacts) } : {}),
    ...(keep ? { KUBEPROOF_KEEP: '1' } : {}),
  };
}
