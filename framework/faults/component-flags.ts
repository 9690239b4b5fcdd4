import type { V1Pod } from '@kubernetes/client-node';
import { parse, stringify } from 'yaml';
import { SetupError } from '../text/index.js';

function commandOf(pod: V1Pod): string[] {
  const command = pod.spec?.containers[0]?.command;
  if (!command) throw new Error(`the manifest of ${pod.metadata?.name} has no command`);
  return command;
}

const isFlag = (argument: string, name: string): boolean => argument.split('=')[0] === `--${name}`;

export function flagIn(manifest: string, name: string): string | undefined {
  const argument = commandOf(parse(manifest) as V1Pod).findLast((each) => isFlag(each, name));
  return argument?.slice(name.length + 3);
}

/** A static pod's manifest with one flag set, or with `null` removed. */
export function withFlag(manifest: string, flag: string, value: string | null): string {
  const name = flag.replace(/^--/, '');
  if (!/^[a-z][\w-]*$/i.test(name)) throw new SetupError(`"${flag}" is not a flag's name`, 'give the value separately');
  const pod = parse(manifest) as V1Pod;
  const command = commandOf(pod);
  const others = command.filter((each) => !isFlag(each, name));
  command.splice(0, command.length, ...others, ...(value === null ? [] : [`--${name}=${value}`]));
  return stringify(pod, { version: '1.1', lineWidth: 0 });
}

/** The controllers that a controller manager's `/healthz?verbose` lists. */
export function controllersIn(health: string): string[] {
  return [...health.matchAll(/^\[[+-]\](\S+-controller) /gm)].map(([, name = '']) => name).sort();
}

/** Accepts the short names too: `job`, `endpointslice`, `endpoint`, `garbagecollector`. */
export function findController(running: string[], name: string): string {
  const bare = (text: string): string =>
    text
      .toLowerCase()
      .replace(/-?controller$|-/g, '')
      .replace(/s$/, '');
  const found = running.find((each) => bare(each) === bare(name));
  if (found) return found;
  throw new SetupError(`no controller "${name}" is running`, `use one of ${running.join(', ')}`);
}
