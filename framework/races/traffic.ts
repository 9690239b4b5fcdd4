import { EventEmitter, setMaxListeners } from 'node:events';
import { firstOf, indent } from '../text/index.js';
import { isChatter, type LoggedRequest, matches, mismatches } from './requests.js';
import type { ControllerRequest, Disturbance, RequestMatch, WatchedEvent } from './types.js';

/** For one interception. docs/races.md lists them. */
export const limits = {
  requests: 100_000,
  events: 200_000,
  bytes: 64 << 20,
  /** How long a crashed controller gets to show its next write. */
  nextWriteMs: 250,
};

/** An interception had to keep more than its bound, so that what it did and saw is no longer whole. */
export class InterceptionLimitError extends Error {
  /** The name of the class. */
  override readonly name: string = 'InterceptionLimitError';
}

/** The event as a request for its object, so that one kind of match serves both. */
export function asRequest({ watch, type, namespace = '', name = '' }: WatchedEvent): ControllerRequest {
  return { ...watch, title: `${type} of ${watch.resource}/${name}`, namespace, name };
}

export const describeRequest = ({ title, namespace }: ControllerRequest): string =>
  namespace ? `${title} in ${namespace}` : title;

/** What has passed through one proxy, and how much of it is in memory. */
export class Traffic extends EventEmitter<{ answer: [ControllerRequest] }> {
  readonly requests: ControllerRequest[] = [];
  readonly events: WatchedEvent[] = [];
  readonly disturbances: Disturbance[] = [];
  /** Why the proxy last turned a caller away, or could not reach the server. */
  trouble: string | undefined;
  private readonly failing = new AbortController();
  /** Aborts when a bound is passed. */
  readonly failure: AbortSignal = this.failing.signal;
  private lastId = 0;
  private bytes = 0;

  /** `controller` names the target. */
  constructor(readonly controller: string) {
    super();
    this.setMaxListeners(0);
    setMaxListeners(0, this.failure);
  }

  addRequest(request: LoggedRequest): void {
    request.id = ++this.lastId;
    if (this.requests.length < limits.requests) this.requests.push(request);
    else this.fail(`made more than ${limits.requests} requests`, 'intercept it for a shorter time');
  }

  addEvent(event: WatchedEvent): void {
    if (this.events.length < limits.events) this.events.push(event);
    else this.fail(`was sent more than ${limits.events} events`, 'intercept it for a shorter time');
  }

  /** Counts bytes that are kept back, and says whether there is room for them. They are to be freed either way. */
  keep(bytes: number, request: ControllerRequest): boolean {
    this.bytes += bytes;
    if (this.bytes <= limits.bytes) return true;
    const problem = `had more than ${limits.bytes / 2 ** 20} MiB held back, so its ${describeRequest(request)} was cut`;
    this.fail(problem, 'release holds sooner, or hold less');
    return false;
  }

  free(bytes: number): void {
    this.bytes -= bytes;
  }

  /** For a match that nothing met: the requests since `since` that came closest. */
  nearest(match: RequestMatch, since: number): string {
    const distance = (request: ControllerRequest): number =>
      mismatches(match, request).reduce((sum, field) => sum + (field === 'resource' ? 2 : 1), 0);
    const lines = this.requests
      .filter((request) => !isChatter(request) || matches({ resource: match.resource ?? 'none' }, request))
      .map((request) => {
        const isOld = (request.verb === 'watch' ? (request.endedAt ?? Infinity) : request.time) < since;
        const line = describeRequest(request) + (isOld ? ' (before it was armed)' : '');
        return { line, id: request.id, distance: distance(request) + (request.resource ? 0 : 5) };
      })
      .sort((a, b) => a.distance - b.distance || b.id - a.id)
      .map(({ line }) => line);
    const seen = `the nearest requests of ${this.controller}:\n${indent(firstOf([...new Set(lines)], 6).join('\n'))}`;
    return [lines.length > 0 ? seen : `${this.controller} has made no request`, this.trouble]
      .filter(Boolean)
      .join('\n');
  }

  private fail(problem: string, fix: string): void {
    if (!this.failure.aborted) {
      this.failing.abort(new InterceptionLimitError(`${this.controller} ${problem}\n  fix: ${fix}`));
    }
  }
}
