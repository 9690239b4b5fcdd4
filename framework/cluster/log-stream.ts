import type { UndoGroup } from '../cleanup/index.js';
import { followLines, type PodTarget } from '../pods/index.js';
import { currentScope, type Resource } from '../scope/index.js';

/** A container's log, line by line from its start. It ends when the container stops or the stream is closed. */
export interface LogStream extends AsyncIterable<string>, Resource {}

export interface FollowOptions {
  container?: string;
  signal?: AbortSignal;
}

export function followLogs(undos: UndoGroup, pod: PodTarget, options: FollowOptions): LogStream {
  const closing = new AbortController();
  const resource = undos.add(`stop following the log of ${pod.name}`, () => closing.abort());
  const scope = currentScope();
  const signal = AbortSignal.any([closing.signal, scope.signal, ...(options.signal ? [options.signal] : [])]);
  async function* lines() {
    try {
      yield* followLines(pod, options.container, signal);
    } catch (error) {
      if (!closing.signal.aborted && !scope.signal.aborted) throw error;
    }
  }
  return { ...resource, [Symbol.asyncIterator]: lines };
}
