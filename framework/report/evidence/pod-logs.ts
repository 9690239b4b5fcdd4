// A pod's log is often gone by the time that its test fails. So a log is saved during the test at the moment when it is
// about to be lost: read once its container has ended, followed while its pod terminates, or taken from the node's own
// file if the pod has vanished. The logs of the pods that are still there are read after the failure.
import type { Readable } from 'node:stream';
import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import type { ApiClient, ApiRequest } from '../../api/index.js';
import { messageOf } from '../../text/index.js';
import type { Log } from '../trace/model.js';
import { type Gaps, limits } from './limits.js';

/** The end of a log. It is only ever cut between lines, since half a secret would escape redaction. */
export class LogTail {
  private kept = '';
  private cut = false;
  whole = false;

  async read(stream: Readable): Promise<void> {
    let seen = 0;
    for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
      this.kept += chunk;
      this.cut ||= this.kept.length > limits.logBytes;
      this.kept = this.kept.slice(-limits.logBytes);
      if ((seen += chunk.length) > limits.allLogBytes) return;
    }
    this.whole = true;
  }

  get text(): string {
    const text = this.whole ? this.kept : this.kept.slice(0, this.kept.lastIndexOf('\n') + 1);
    return this.cut ? text.replace(/^[^\n]*\n?/, '(earlier output was cut)\n') : text;
  }
}

/** A container's log file as its runtime writes it, turned into what the API would have served. */
export function fromRuntimeFormat(file: string): string {
  let continued = false;
  return file.replace(/^(\S+) std(?:out|err) ([FP]) ([^\n]*)\n/gm, (_, time: string, tag: string, text: string) => {
    const start = continued ? '' : `${time} `;
    continued = tag === 'P';
    return `${start}${text}${continued ? '' : '\n'}`;
  });
}

/** One run of one container. */
interface Run {
  container: string;
  attempt: number;
  previous: boolean;
  ended: boolean;
}

interface Capture extends Run {
  source: 'read' | 'follow' | 'node';
  tail: LogTail;
  done: Promise<void>;
  problem?: string;
}

/** Of every container that can print something, ephemeral ones included. */
export function allContainerStatusesOf({ status }: V1Pod): V1ContainerStatus[] {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = status ?? {};
  return [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
}

export function runsOf(pod: V1Pod): Run[] {
  const started = ({ containerID }: V1ContainerStatus) => Boolean(containerID);
  return allContainerStatusesOf(pod)
    .filter(started)
    .flatMap(({ name: container, restartCount: attempt, state, lastState }) => [
      // While a container waits to be restarted, its "last state" is the run that has the current number.
      ...(lastState?.terminated && !state?.waiting && attempt > 0
        ? [{ container, attempt: attempt - 1, previous: true, ended: true }]
        : []),
      { container, attempt, previous: false, ended: !state?.running },
    ]);
}

/** Saves the logs that are about to be lost while a test runs, and reads the rest when it has failed. */
export class PodLogs {
  private readonly captures = new Map<string, Capture[]>();
  private readsLeft = limits.logReads;
  private following = 0;

  constructor(
    private readonly api: ApiClient,
    private readonly signal: AbortSignal,
    private readonly gaps: Gaps,
  ) {}

  notice(pod: V1Pod, isGone: boolean): void {
    const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata ?? {};
    for (const run of runsOf(pod)) {
      if (this.of(pod, run).length > 0) continue;
      // The API serves no log of a pod that it has forgotten, but the node has the file for a moment longer.
      if (isGone || deletionGracePeriodSeconds === 0) this.capture(pod, run, 'node');
      else if (run.ended) this.capture(pod, run, 'read');
      else if (deletionTimestamp) this.capture(pod, run, this.following < limits.followedLogs ? 'follow' : 'read');
    }
  }

  /** Reads the logs of these live pods, the first ones first, and lets earlier reads end. */
  async complete(pods: V1Pod[]): Promise<void> {
    this.readsLeft = limits.logReads;
    for (const pod of pods) {
      const isSaved = (run: Run) => this.of(pod, run).some(({ ended, problem }) => ended && !problem);
      for (const run of runsOf(pod)) if (!isSaved(run)) this.capture(pod, run, 'read');
    }
    const reads = [...this.captures.values()].flat().filter(({ source }) => source !== 'follow');
    await Promise.all(reads.map(({ done }) => done));
  }

  logsOf(uid: string): Log[] {
    const logs = new Map<string, Log>();
    const captures = this.captures.get(uid) ?? [];
    for (const { container, attempt, source, tail, problem } of captures) {
      const wasRestarted = captures.some((other) => other.container === container && other.attempt > 0);
      const title = wasRestarted ? `${container}, run ${attempt + 1}` : container;
      const text = source === 'node' ? fromRuntimeFormat(tail.text) : tail.text;
      const why = problem ?? (tail.whole || source === 'follow' ? undefined : 'it did not arrive in full');
      const note = why && `${text ? 'The rest of this log' : 'This log'} could not be read: ${why}`;
      if (text || !logs.get(title)?.text) logs.set(title, { title, text, note });
    }
    return [...logs.values()];
  }

  private of(pod: V1Pod, { container, attempt }: Run): Capture[] {
    const captures = this.captures.get(pod.metadata?.uid ?? '') ?? [];
    return captures.filter((capture) => capture.container === container && capture.attempt === attempt);
  }

  private capture(pod: V1Pod, run: Run, source: Capture['source']): void {
    if (this.readsLeft-- <= 0)
      return this.gaps.add(`the logs of some pods were left out, after ${limits.logReads} reads`);
    const { uid = '' } = pod.metadata ?? {};
    const follows = source === 'follow' ? 1 : 0;
    const signal = AbortSignal.any([this.signal, ...(follows ? [] : [AbortSignal.timeout(limits.requestMs)])]);
    const tail = new LogTail();
    this.following += follows;
    const done = this.api
      .stream({ ...logRequest(pod, run, source), signal })
      .then((stream) => tail.read(stream))
      .catch((error: unknown) => void (capture.problem = messageOf(error)))
      .finally(() => (this.following -= follows));
    const capture: Capture = { ...run, source, tail, done };
    this.captures.set(uid, [...(this.captures.get(uid) ?? []), capture]);
  }
}

function logRequest(
  { metadata, spec }: V1Pod,
  { container, attempt, previous }: Run,
  source: Capture['source'],
): ApiRequest {
  const { namespace, name, uid } = metadata ?? {};
  if (source === 'node') {
    return {
      path: `/api/v1/nodes/${spec?.nodeName}/proxy/logs/pods/${namespace}_${name}_${uid}/${container}/${attempt}.log`,
    };
  }
  return {
    path: `/api/v1/namespaces/${namespace}/pods/${name}/log`,
    query: { container, previous, follow: source === 'follow', timestamps: true, tailLines: limits.logLines },
  };
}
