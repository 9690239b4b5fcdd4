import { type Command, InvalidArgumentError, Option } from 'commander';
import { defaultKubernetes } from '../host/index.js';
import { messageOf } from '../text/index.js';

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

export function withCommandFlags(command: Command): Command {
  const existing = (flags: string, help: string): Option =>
    new Option(flags, help).argParser(nonEmpty).conflicts(START_FLAGS);
  return withStartFlags(command)
    .addOption(existing('--kubeconfig <file>', 'use an existing cluster'))
    .addOption(existing('--context <name>', "its context; required if the cluster is not kind's"))
    .option('--artifacts <dir>', 'where reports and evidence go (default: artifacts)', nonEmpty)
    .option('--keep', "leave a failed test's namespace and the setup in place until the next run");
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('Give a whole number, 1 or more.');
  return Number(text);
}

export function parseSeed(text: string): string {
  if (!/^-?\d{1,15}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return text;
}

export function parsePattern(text: string): string {
  try {
    new RegExp(nonEmpty(text));
    return text;
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}
