import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { ConnectionError, isApiError, isTransient } from '../api/index.js';
import { isFinished } from '../objects/index.js';
import { type WaitOptions, within } from '../scope/index.js';
import { indent, messageOf, SetupError, terminalText } from '../text/index.js';
import { defaultContainerOf, PodError, podPath, type PodTarget, readPod } from './pod-target.js';

/** Which part of a pod's log to read. */
export interface LogOptions extends WaitOptions {
  /** By default, the one that kubectl would choose. */
  container?: string;
  /** The log of the container's last run before a restart. */
  previous?: boolean;
  /** Only this many lines from the end. */
  tailLines?: number;
}

/** The options of `waitForLog`. */
export type LogWaitOptions = Omit<LogOptions, 'previous' | 'tailLines'>;

const RECONNECT_DELAY = 250;
const SHOWN_LINES = 10;

export function readLogs(target: PodTarget, options: LogOptions = {}): Promise<string> {
  return within(`read the log of pod ${target.name}`, options, async (signal) => {
    const container = options.container ?? defaultContainerOf(await readPod(target, signal));
    const query = { container, previous: options.previous, tailLines: options.tailLines };
    return target.api.text({ path: podPath(target, '/log'), query, signal });
  });
}

/** The lines of a container's current run from its first, until it stops. A broken stream throws. */
export async function* followLines(
  target: PodTarget,
  container: string | undefined,
  signal: AbortSignal,
): AsyncGenerator<string> {
  container ??= defaultContainerOf(await readPod(target, signal));
  const stream = await target.api.stream({ path: podPath(target, '/log'), query: { container, follow: true }, signal });
  let unfinished = '';
  try {
    for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
      const lines = (unfinished + chunk).split(/\r?\n/);
      unfinished = lines.pop() ?? '';
      yield* lines;
    }
  } catch (cause) {
    signal.throwIfAborted();
    throw new ConnectionError(`the log of pod ${target.name} broke off: ${messageOf(cause)}`, { cause });
  }
  if (unfinished) yield unfinished;
}

/** Resolves with the first line that matches, through the container's start, its restarts and API outages. */
export function waitForLog(target: PodTarget, pattern: RegExp | string, options: LogWaitOptions = {}): Promise<string> {
  const title = `wait for ${String(pattern)} in the log of pod ${target.name}`;
  const matches = (line: string) => (typeof pattern === 'string' ? line.includes(pattern) : line.search(pattern) >= 0);
  let lastLines: string[] = [];
  let obstacle: string | undefined;
  const explain = () => {
    const seen = lastLines.length > 0 ? ['its last lines:', indent(lastLines.join('\n'))] : ['nothing was logged'];
    return terminalText(indent([...seen, ...(obstacle ? [obstacle] : [])].join('\n')));
  };

  const search = async (signal: AbortSignal) => {
    for (let forbidden = 0; ; await sleep(RECONNECT_DELAY, undefined, { signal })) {
      try {
        const pod = await readPod(target, signal);
        assertHasContainer(pod, options.container);
        const recent: string[] = [];
        for await (const line of followLines(target, options.container ?? defaultContainerOf(pod), signal)) {
          if (matches(line)) return line;
          if (recent.push(line) > SHOWN_LINES) recent.shift();
          [lastLines, obstacle, forbidden] = [recent, undefined, 0];
        }
        if (isFinished(pod))
          throw new PodError('Finished', `${title} cannot succeed: the pod has ${pod.status?.phase}\n\n${explain()}\n`);
      } catch (error) {
        // A restarting API server answers 403 for a moment. A 400 or 404 is a container or pod that is still to start.
        const mayPass = isApiError(error, 401, 403)
          ? ++forbidden < 6
          : isTransient(error) || isApiError(error, 400, 404);
        if (!mayPass) throw error;
        obstacle = messageOf(error);
      }
    }
  };
  return within(title, options, search, explain);
}

function assertHasContainer({ metadata, spec }: V1Pod, container: string | undefined): void {
  const names = [spec?.initContainers, spec?.containers, spec?.ephemeralContainers].flatMap(
    (list) => list?.map(({ name }) => name) ?? [],
  );
  if (container === undefined || names.includes(container)) return;
  throw new SetupError(`container ${container} is not valid for pod ${metadata?.name}`, `use ${names.join(', ')}`);
}
