import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject, V1Pod } from '@kubernetes/client-node';
import { ConnectionError, isApiError, isTransient } from '../api/index.js';
import { isFinished, POD, uidOf } from '../objects/index.js';
import { type WaitOptions, within } from '../scope/index.js';
import { indent, messageOf, plural, SetupError, terminalText } from '../text/index.js';
import { met, type Obstacle, type PodNeed, podsThatFit, podWithLog, type Rule, unmet, waitFor } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import type { Aim } from './aim.js';
import { defaultContainerOf, PodError, podPath, podTarget, type PodTarget, readPod } from './pod-target.js';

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

export const logNeed = ({ container }: { container?: string }): PodNeed =>
  podWithLog((pod) => container ?? defaultContainerOf(pod));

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

/** The search for a line in one pod's log, through the container's start, its restarts and API outages. */
class LogSearch {
  #lastLines: string[] = [];
  #obstacle: string | undefined;

  constructor(
    private readonly target: PodTarget,
    private readonly pattern: RegExp | string,
    private readonly container: string | undefined,
  ) {}

  /** What has been read so far, for an error. */
  get seen(): string {
    const lines = this.#lastLines;
    const seen = lines.length > 0 ? ['its last lines:', indent(lines.join('\n'))] : ['nothing was logged'];
    return terminalText([...seen, ...(this.#obstacle ? [this.#obstacle] : [])].join('\n'));
  }

  /** Resolves with the line, or with the pod if it has finished without it. */
  async run(signal: AbortSignal): Promise<string | V1Pod> {
    const { target, pattern, container } = this;
    for (let forbidden = 0; ; await sleep(RECONNECT_DELAY, undefined, { signal })) {
      try {
        const pod = await readPod(target, signal);
        assertHasContainer(pod, container);
        const recent: string[] = [];
        for await (const line of followLines(target, container ?? defaultContainerOf(pod), signal)) {
          if (typeof pattern === 'string' ? line.includes(pattern) : line.search(pattern) >= 0) return line;
          if (recent.push(line) > SHOWN_LINES) recent.shift();
          [this.#lastLines, this.#obstacle, forbidden] = [recent, undefined, 0];
        }
        if (isFinished(pod)) return pod;
      } catch (error) {
        // A restarting API server answers 403 for a moment. A 400 or 404 is a container or pod that is still to start.
        const mayPass = isApiError(error, 401, 403)
          ? ++forbidden < 6
          : isTransient(error) || isApiError(error, 400, 404);
        if (!mayPass) throw error;
        this.#obstacle = messageOf(error);
      }
    }
  }
}

/** Resolves with the first line that matches. */
export function waitForLog(aim: Aim, pattern: RegExp | string, options: LogWaitOptions = {}): Promise<string> {
  if (aim instanceof Fetch) return waitForLogOfAny(aim, pattern, options);
  const title = `wait for ${String(pattern)} in the log of pod ${aim.name}`;
  const search = new LogSearch(aim, pattern, options.container);
  const explain = () => indent(search.seen);
  const run = async (signal: AbortSignal) => {
    const result = await search.run(signal);
    if (typeof result === 'string') return result;
    throw new PodError('Finished', `${title} cannot succeed: the pod has ${result.status?.phase}\n\n${explain()}\n`);
  };
  return within(title, options, run, explain);
}

/** Any replica may be the one to log the line, so each pod is searched from when it has started until it is gone. */
async function waitForLogOfAny(fetch: Fetch, pattern: RegExp | string, options: LogWaitOptions): Promise<string> {
  const searches = new Map<string, { search: LogSearch; stop: AbortController; isOver: boolean }>();
  let outcome: { line: string } | { error: unknown } | undefined;
  const { fits } = logNeed(options);
  const expected = `a line with ${String(pattern)}`;
  const unsearched = podsThatFit(fetch.query, {
    expected,
    fits: (pod) => fits(pod) && !searches.get(uidOf(pod))?.isOver,
    awaitsWorkload: true,
  });

  const begin = (pod: V1Pod, judgeAgain: () => void): void => {
    const search = new LogSearch(podTarget(fetch.api, fetch.query.namespace!, pod), pattern, options.container);
    const entry = { search, stop: new AbortController(), isOver: false };
    searches.set(uidOf(pod), entry);
    const end = (result: string | V1Pod) => {
      if (typeof result === 'string') outcome ??= { line: result };
      entry.isOver = true;
    };
    const fail = (error: unknown) => void (entry.stop.signal.aborted || (outcome ??= { error }));
    void search.run(entry.stop.signal).then(end, fail).then(judgeAgain);
  };
  const rule: Rule<KubernetesObject> = (objects, context) => {
    if (outcome && 'error' in outcome) throw outcome.error;
    if (outcome) return met([]);
    const verdict = unsearched(objects, context);
    if (verdict.met) for (const pod of verdict.objects) if (!searches.has(uidOf(pod))) begin(pod, context.judgeAgain);
    const present = context.related(POD)?.map(uidOf);
    for (const [uid, { stop }] of searches) if (present && !present.includes(uid)) stop.abort();
    const obstacles = verdict.met ? verdict.objects.map((object): Obstacle => ({ object })) : verdict.obstacles;
    return unmet(
      expected,
      verdict.met || searches.size > 0 ? `none in ${plural(searches.size, 'pod')}` : verdict.found,
      obstacles.map((one) => ({
        ...one,
        why: [one.why, searches.get(uidOf(one.object))?.search.seen].filter(Boolean).join('\n'),
      })),
    );
  };
  try {
    await waitFor(fetch, `log ${String(pattern)}`, rule, { timeout: options.timeout, signal: options.signal });
    return (outcome as { line: string }).line;
  } finally {
    for (const { stop } of searches.values()) stop.abort();
  }
}

function assertHasContainer({ metadata, spec }: V1Pod, container: string | undefined): void {
  const names = [spec?.initContainers, spec?.containers, spec?.ephemeralContainers].flatMap(
    (list) => list?.map(({ name }) => name) ?? [],
  );
  if (container === undefined || names.includes(container)) return;
  throw new SetupError(`container ${container} is not valid for pod ${metadata?.name}`, `use ${names.join(', ')}`);
}
