import { type Command, InvalidArgumentError, Option } from 'commander';
import * as v from 'valibot';
import { defaultKubernetes } from '../host/index.js';
import { startOptionFields } from '../kind/index.js';
import { usageFields } from '../launch/index.js';
import { findMistake, is, messageOf, type Schema } from '../text/index.js';

/** Checks a flag's text, and gives it back. */
const checkedBy =
  (schema: Schema) =>
  (text: string): string => {
    const mistake = findMistake('It', text, schema);
    if (mistake) throw new InvalidArgumentError(`${mistake.problem}.`);
    return text;
  };

/** An unset shell variable gives an empty value, which must not quietly mean the default. */
export const nonEmpty = checkedBy(is.name);

export const parseRegistry = checkedBy(usageFields.registry);

export const parseArchitectures = (text: string): string[] =>
  [
    ...new Set(
      checkedBy(v.pipe(v.string(), v.regex(/^[a-z\d]+(,[a-z\d]+)*$/, 'must be a list such as amd64,arm64')))(
        text,
      ).split(','),
    ),
  ].sort();

const parseCount = (text: string): number =>
  Number(checkedBy(v.pipe(v.string(), v.regex(/^[1-9]\d{0,5}$/, 'must be a whole number of at least 1')))(text));

const parseSeed = checkedBy(v.pipe(v.string(), v.regex(/^-?\d{1,15}$/, 'must be a whole number')));

export function withStartFlags(command: Command): Command {
  return command
    .option('--config <file>', 'a kind config, or default, single-node, ipv4, ipv6 or three-node', nonEmpty)
    .option('--kubernetes <version>', `the Kubernetes version (default: ${defaultKubernetes})`, nonEmpty)
    .option('--node-image <image>', 'a kind node image, instead of a version', nonEmpty)
    .option('--from-packages', 'build the node image from packages instead of pulling it')
    .option('--fresh', 'do not reuse a cluster')
    .option('--skip-startup-check', 'do not wait for a pod to run, where none can before the setup');
}

export function withCommandFlags(command: Command): Command {
  const existing = (flags: string, help: string, parse = nonEmpty): Option =>
    new Option(flags, help).argParser(parse).conflicts(Object.keys(startOptionFields));
  return withStartFlags(command)
    .addOption(existing('--kubeconfig <file>', 'use an existing cluster'))
    .addOption(existing('--context <name>', "its context; required if the cluster is not kind's"))
    .addOption(existing('--registry <prefix>', 'push images there for its nodes to pull', parseRegistry))
    .addOption(
      existing(
        '--fixture-image <image>',
        'a fixture that its nodes can get already',
        checkedBy(usageFields.fixtureImage),
      ),
    )
    .addOption(existing('--pull-secret <file>', "a Docker config file with its nodes' login to the registry"))
    .option('--allow-disruption', 'also run the tests that disturb all of it')
    .option('--artifacts <dir>', 'where reports and evidence go (default: artifacts)', nonEmpty)
    .option('--keep', "leave a failed test's namespace and the setup in place until the next run");
}

export function withRunFlags(command: Command): Command {
  command
    .option('--grep <pattern>', 'only the tests whose full title matches', parsePattern)
    .option('--slow', 'include the slow tests')
    .option('--repeat <n>', 'run everything n times', parseCount, 1)
    .option('--shard <i/n>', 'only the i-th of n shares of the tests', nonEmpty)
    .option('--seed <n>', 'repeat the random choices of an earlier run', parseSeed);
  return withCommandFlags(command);
}

function parsePattern(text: string): string {
  try {
    new RegExp(nonEmpty(text));
    return text;
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}
