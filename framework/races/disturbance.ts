// The life that all disturbances share: armed, reached, released. What each one does to the traffic is in
// interception.ts, which fills in `onRequest` and `onRelease`.
import {
  abortable,
  captureCallSite,
  currentScope,
  type Resource,
  type WaitOptions,
  wasInterrupted,
  within,
} from '../scope/index.js';
import { asError, checkArguments, indent, optionsOf, waitOptions } from '../text/index.js';
import type { Exchange } from './exchange.js';
import type { Traffic } from './traffic.js';
import type { ControllerRequest, Crash, RequestMatch } from './types.js';

/** A disturbance ended before any request had met it, so its test has not shown what it set out to. */
export class NotReachedError extends Error {
  /** The name of the class. */
  override readonly name: string = 'NotReachedError';
}

export class ArmedDisturbance implements Crash {
  readonly armedAt = Date.now();
  request: ControllerRequest | undefined;
  nextWrite: ControllerRequest | undefined;
  reachedAt: number | undefined;
  releasedAt: number | undefined;
  /** Sees each request while it is armed. It may strike only one that `isFree`, and then returns true. */
  onRequest: (exchange: Exchange, isFree: boolean) => boolean = () => false;
  onRelease: () => unknown = () => undefined;
  /** The match that it waits for now. */
  awaited: RequestMatch;

  private readonly resource: Resource;
  private readonly outcome: Promise<ControllerRequest>;
  private resolve!: (request: ControllerRequest) => void;
  private reject!: (error: unknown) => void;
  private failure: Error | undefined;
  private isExcused = false;

  constructor(
    readonly title: string,
    match: RequestMatch,
    private readonly traffic: Traffic,
    armed: Set<ArmedDisturbance>,
  ) {
    this.awaited = match;
    this.outcome = new Promise((resolve, reject) => Object.assign(this, { resolve, reject }));
    this.outcome.catch(() => undefined);
    const atCallSite = captureCallSite();
    this.resource = currentScope().defer('end a disturbance', async () => {
      armed.delete(this);
      try {
        await this.onRelease();
      } finally {
        this.over();
      }
      traffic.failure.throwIfAborted();
      if (this.failure) throw this.failure;
      if (this.request) return;
      const error = atCallSite(new NotReachedError(`"${title}" was never reached\n\n${this.explain()}\n`));
      this.reject(error);
      if (!this.isExcused && !wasInterrupted()) throw error;
    });
    armed.add(this);
  }

  /** It has taken effect on this request, at `time`. */
  reach(request: ControllerRequest, time = Date.now()): void {
    if (this.request || this.releasedAt) return;
    [this.request, this.reachedAt] = [request, time];
    this.resolve(request);
  }

  /** It has no more effect. */
  over(): void {
    this.releasedAt ??= Date.now();
  }

  fail(error: unknown): void {
    this.reject((this.failure ??= asError(error)));
  }

  async reached(options: WaitOptions = {}): Promise<ControllerRequest> {
    checkArguments('disturbance.reached', arguments, { options: optionsOf(waitOptions) });
    const wait = (): Promise<ControllerRequest> => abortable(this.outcome, this.traffic.failure);
    const explain = (): string => {
      // The test has been told, and need not hear it again at its end.
      this.isExcused = true;
      return this.explain();
    };
    return within(`reaching "${this.title}"`, options, wait, explain);
  }

  async release(): Promise<void> {
    checkArguments('disturbance.release', arguments, {});
    return this.resource.close();
  }

  async cancel(): Promise<void> {
    checkArguments('disturbance.cancel', arguments, {});
    this.isExcused = true;
    return this.release();
  }

  close(): Promise<void> {
    return this.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  private explain(): string {
    return indent(this.traffic.nearest(this.awaited, this.armedAt));
  }
}
