import {
  BASIC_PROTOCOL,
  defaultContainerOf,
  lastOutput,
  openChannels,
  podPath,
  type PodRef,
  podTarget,
  readPod,
} from '../pods/index.js';
import { type WaitOptions, within } from '../scope/index.js';
import { indent } from '../text/index.js';
import type { Namespace } from './namespace.js';

export interface AttachOptions extends WaitOptions {
  container?: string;
  /** Typed into the process, whose container must have `stdin: true`. */
  stdin?: string;
  /** Detaches once the output matches or contains this. */
  until: RegExp | string;
}

const [STDIN, STDOUT, STDERR] = [0, 1, 2];

/** Joins a container's first process, as `kubectl attach` does. Resolves with what it printed meanwhile. */
export function attachToPod(ns: Namespace, pod: PodRef, options: AttachOptions): Promise<string> {
  const { stdin, until } = options;
  const target = podTarget(ns.cluster.client, ns.name, pod);
  const title = `attach to pod ${target.name} until ${String(until)}`;
  const chunks: Buffer[] = [];
  const output = (): string => Buffer.concat(chunks).toString();
  const isDone = (): boolean => (typeof until === 'string' ? output().includes(until) : output().search(until) >= 0);
  const explain = (): string => indent(lastOutput(Buffer.concat(chunks)) || 'it printed nothing');

  const run = async (signal: AbortSignal): Promise<string> => {
    const container = options.container ?? defaultContainerOf(await readPod(target, signal)) ?? '';
    const detach = new AbortController();
    const channels = await openChannels(target.api, {
      path: podPath(target, '/attach'),
      query: new URLSearchParams({ container, stdout: 'true', stderr: 'true', stdin: String(Boolean(stdin)) }),
      protocols: [BASIC_PROTOCOL],
      signal: AbortSignal.any([signal, detach.signal]),
      onData(channel, data) {
        if (channel !== STDOUT && channel !== STDERR) return;
        chunks.push(data);
        if (isDone()) detach.abort();
      },
    });
    if (stdin) await channels.send(STDIN, Buffer.from(stdin));
    await channels.closed;
    if (!isDone()) throw new Error(`${title}: the connection ended first\n\n${explain()}\n`);
    return output();
  };
  return within(title, options, run, explain);
}
