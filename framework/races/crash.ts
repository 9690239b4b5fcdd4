// A kill takes time, and a controller would use it to write on. So the proxy fences it first: from the moment that the
// fatal request passes, reads go on and writes go nowhere. The server thus sees a process that died at that request,
// while the proxy sees which write would have come next. The fence is lifted once the process is dead and its
// connections are gone.
import { setTimeout as sleep } from 'node:timers/promises';
import { Scope } from '../scope/index.js';
import type { Controller } from './driver.js';
import type { Exchange } from './exchange.js';
import type { Proxy } from './proxy.js';
import { isChatter } from './requests.js';
import { limits } from './traffic.js';
import type { ControllerRequest } from './types.js';

export class Crashes {
  private latest: Promise<void> = Promise.resolve();
  private killing: Promise<unknown> = Promise.resolve();
  private restarting: Scope | undefined;
  private onWrite: ((request: ControllerRequest) => void) | undefined;
  private running = 0;
  private backAt = 0;

  constructor(
    private readonly proxy: Proxy,
    private readonly controller: Controller,
  ) {}

  get isDown(): boolean {
    return this.running > 0;
  }

  /** The last time at which it was not up. */
  get lastDown(): number {
    return this.isDown ? Date.now() : this.backAt;
  }

  /** Keeps a write from the server, if the fence is up. */
  stops(exchange: Exchange): boolean {
    const { request } = exchange;
    if (!this.proxy.isFenced || !request.isWrite) return false;
    request.disturbed = 'stopped by the crash';
    exchange.isParked = true;
    if (!isChatter(request)) this.onWrite?.(request);
    return true;
  }

  /** Fences the controller at once. `killed` has its next write, and is for when `fatal` has been answered. */
  crash(fatal?: Exchange): { killed: Promise<ControllerRequest | undefined>; back: Promise<void> } {
    // A controller that is dying already is not killed twice.
    if (this.proxy.isFenced) return { killed: this.killing.then(() => undefined), back: this.back() };
    this.proxy.fence();
    this.running++;
    // Its start would wait for writes that the fence now stops.
    this.restarting?.abort(new Error('the controller has crashed again'));
    const earlier = this.latest.catch(() => undefined);
    // A crash is seen to its end, whatever has become of the test that asked for it. With no parent, its waits
    // have no test's deadline, and are not taken for a test's forgotten `await`.
    const scope = (this.restarting = new Scope('a crash'));
    const killed = (async () => {
      try {
        const [next] = await Promise.all([fatal && this.nextWriteAfter(fatal), earlier]);
        await scope.run(() => this.controller.kill());
        return next;
      } finally {
        await this.proxy.liftFence();
      }
    })();
    this.killing = killed;
    killed.catch(() => undefined);
    this.latest = killed
      .then(() => scope.run(() => this.controller.restart()))
      .finally(() => {
        this.running--;
        this.backAt = Date.now();
        return scope.close();
      });
    const back = this.back();
    back.catch(() => undefined);
    return { killed, back };
  }

  /** Resolves when the controller is up, however often it crashes on the way. */
  async back(): Promise<void> {
    for (let awaited; awaited !== this.latest;) await (awaited = this.latest).catch(() => undefined);
    await this.latest;
  }

  private async nextWriteAfter(fatal: Exchange): Promise<ControllerRequest | undefined> {
    const { namespace } = fatal.request;
    const next = new Promise<ControllerRequest>((resolve) => {
      this.onWrite = (request) => {
        // Work for another namespace is another story.
        if (!namespace || (request.namespace ?? namespace) === namespace) resolve(request);
      };
    });
    await new Promise((resolve) => (fatal.onAnswer = resolve));
    return Promise.race([next, sleep(limits.nextWriteMs, undefined, { ref: false })]).finally(
      () => (this.onWrite = undefined),
    );
  }
}
