// What each disturbance does to the traffic. A request that has arrived whole is shown to every armed disturbance in
// turn. All of them count it, and the first that is due strikes it. None does more than a network or a server could:
// bytes are delayed or cut off, but never changed, reordered or left out of a stream that goes on.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { abortable, type Resource, type Scope, type WaitOptions, within } from '../scope/index.js';
import { checkArguments, firstOf, indent, is, optionsOf, throwAll, waitOptions, wholeNumber } from '../text/index.js';
import { Crashes } from './crash.js';
import { ArmedDisturbance } from './disturbance.js';
import type { Controller } from './driver.js';
import { type Exchange, RETRY_AFTER } from './exchange.js';
import type { Proxy } from './proxy.js';
import { aFilter, aMatch, aWatchMatch, concerns, describeMatch, matches } from './requests.js';
import { asRequest, describeRequest, type Traffic } from './traffic.js';
import type {
  ControllerRequest,
  Crash,
  Disturbance,
  HoldOptions,
  HoldWatchOptions,
  Interception,
  QuietOptions,
  RefuseOptions,
  RequestMatch,
  WatchedEvent,
} from './types.js';

const QUIET_FOR = 500;
const holdParameters = { match: aMatch, options: optionsOf({ every: is.flag }) };

/** Says of each request in turn whether the match's `nth` has come. */
function counter(match: RequestMatch): (exchange: Exchange) => boolean {
  let seen = 0;
  return ({ request }) => concerns(match, request) && ++seen >= (match.nth ?? 1);
}

/** A controller that has been told to try again later is silent until then, but not done. */
const activeUntil = ({ time, endedAt = time, status, disturbed }: ControllerRequest): number =>
  endedAt + (disturbed === 'refused' && status === 429 ? RETRY_AFTER : 0);

export class ProxyInterception implements Interception {
  private readonly armed = new Set<ArmedDisturbance>();
  readonly traffic: Traffic;
  private readonly crashes: Crashes;
  private readonly resource: Resource;
  private isClosed = false;

  /** `ending` undoes what came before: it puts the controller back and closes the proxy. */
  constructor(
    private readonly proxy: Proxy,
    controller: Controller,
    scope: Scope,
    ending: Resource,
  ) {
    this.traffic = proxy.traffic;
    this.crashes = new Crashes(proxy, controller);
    proxy.onRequest = (exchange) => this.take(exchange);
    this.resource = scope.defer(`intercept ${this.traffic.controller}`, async () => {
      this.isClosed = true;
      const failures = new Set<unknown>();
      const note = (error: unknown): void => void failures.add(error);
      for (const disturbance of [...this.armed].reverse()) await disturbance.release().catch(note);
      await this.crashes.back().catch(note);
      await controller.close().catch(note);
      await ending.close().catch(note);
      if (this.traffic.failure.aborted) note(this.traffic.failure.reason);
      throwAll([...failures]);
    });
  }

  holdWatch(match: RequestMatch, options: HoldWatchOptions = {}): Disturbance {
    checkArguments('interception.holdWatch', arguments, { match: aWatchMatch, options: optionsOf({ from: aMatch }) });
    const { from } = options;
    const watches = { ...match, verb: 'watch' } as const;
    const title = `hold ${describeMatch(watches)}${from ? `, from ${describeMatch(from)}` : ''}`;
    const disturbance = this.arm(title, from ?? watches);
    const held = new Set<Exchange>();
    const hold = (exchange: Exchange): void => {
      const { request, selection } = exchange;
      // A list that refills the cache would bring it up to date as well.
      const isRelist = request.verb === 'list' && this.proxy.watched.has(selection);
      if (!concerns(watches, isRelist ? { ...request, verb: 'watch' } : request)) return;
      request.disturbed = 'held';
      held.add(exchange);
      exchange.hold(disturbance);
      disturbance.reach(request);
    };
    const begin = (): void => {
      disturbance.awaited = watches;
      disturbance.onRequest = (exchange) => (hold(exchange), false);
      for (const exchange of this.proxy.open) if (exchange.request.id > 0) hold(exchange);
    };
    disturbance.onRelease = () => held.forEach((exchange) => exchange.release(disturbance));
    const isDue = from && counter(from);
    if (isDue) disturbance.onRequest = (exchange) => (isDue(exchange) && begin(), false);
    else begin();
    return disturbance;
  }

  holdRequest(match: RequestMatch, options: HoldOptions = {}): Disturbance {
    checkArguments('interception.holdRequest', arguments, holdParameters);
    const held: Exchange[] = [];
    const disturbance = this.strike(`hold ${describeMatch(match)}`, match, options, (exchange) => {
      exchange.request.disturbed = 'held';
      exchange.isParked = true;
      held.push(exchange);
      disturbance.reach(exchange.request);
    });
    disturbance.onRelease = () => held.forEach((exchange) => this.crashes.stops(exchange) || exchange.send());
    return disturbance;
  }

  holdAnswer(match: RequestMatch, options: HoldOptions = {}): Disturbance {
    checkArguments('interception.holdAnswer', arguments, holdParameters);
    const held: Exchange[] = [];
    const disturbance = this.strike(`hold the answer to ${describeMatch(match)}`, match, options, (exchange) => {
      exchange.request.disturbed = 'answer held';
      held.push(exchange);
      exchange.hold(disturbance);
      exchange.onAnswer = (isAnswered) => isAnswered && disturbance.reach(exchange.request);
      exchange.send();
    });
    disturbance.onRelease = () => held.forEach((exchange) => exchange.release(disturbance));
    return disturbance;
  }

  loseAnswer(match: RequestMatch): Disturbance {
    checkArguments('interception.loseAnswer', arguments, { match: aMatch });
    const disturbance = this.strike(`lose the answer to ${describeMatch(match)}`, match, {}, (exchange) => {
      exchange.request.disturbed = 'answer lost';
      exchange.hold(disturbance);
      const answered = new Promise<boolean>((resolve) => (exchange.onAnswer = resolve));
      const lost = answered.then((isAnswered) => {
        exchange.cut();
        if (isAnswered) disturbance.reach(exchange.request);
        disturbance.over();
      });
      disturbance.onRelease = () => lost;
      exchange.send();
    });
    return disturbance;
  }

  refuse(match: RequestMatch, options: RefuseOptions = {}): Disturbance {
    checkArguments('interception.refuse', arguments, {
      match: aMatch,
      options: optionsOf({ status: wholeNumber(400, 599) }),
    });
    const { status = 500 } = options;
    const disturbance = this.strike(`refuse ${describeMatch(match)} with ${status}`, match, {}, (exchange) => {
      exchange.request.disturbed = 'refused';
      exchange.refuse(status);
      disturbance.reach(exchange.request);
      disturbance.over();
    });
    return disturbance;
  }

  cutWatch(match: RequestMatch): Disturbance {
    checkArguments('interception.cutWatch', arguments, { match: aWatchMatch });
    const watches = { ...match, verb: 'watch' } as const;
    const cut = (exchange: Exchange): void => {
      exchange.request.disturbed = 'cut';
      exchange.cut();
      disturbance.reach(exchange.request);
      disturbance.over();
    };
    const disturbance = this.strike(`cut ${describeMatch(watches)}`, watches, {}, cut);
    const open = [...this.proxy.open].filter(({ request }) => concerns(watches, request));
    if (open.length > 0) disturbance.onRequest = () => false;
    open.forEach(cut);
    return disturbance;
  }

  crashAfter(match: RequestMatch): Crash {
    checkArguments('interception.crashAfter', arguments, { match: aMatch });
    const disturbance = this.strike(`crash after ${describeMatch(match)}`, match, {}, (exchange) => {
      const time = Date.now();
      exchange.request.disturbed = 'crashed after it';
      const { killed, back } = this.crashes.crash(exchange);
      exchange.send();
      const over = (async () => {
        disturbance.nextWrite = await killed;
        if (exchange.request.status !== undefined) disturbance.reach(exchange.request, time);
        await back;
        disturbance.over();
      })().catch((error: unknown) => disturbance.fail(error));
      disturbance.onRelease = () => over;
    });
    return disturbance;
  }

  async restart(options: WaitOptions = {}): Promise<void> {
    checkArguments('interception.restart', arguments, { options: optionsOf(waitOptions) });
    this.checkOpen();
    await within(`kill and restart ${this.traffic.controller}`, options, () => this.crashes.crash().back);
  }

  requests(match: RequestMatch = {}): ControllerRequest[] {
    checkArguments('interception.requests', arguments, { match: v.optional(aMatch) });
    return this.pick(this.traffic.requests, match, (request) => request);
  }

  events(match: RequestMatch = {}): WatchedEvent[] {
    checkArguments('interception.events', arguments, { match: v.optional(aMatch) });
    return this.pick(this.traffic.events, match, asRequest);
  }

  async waitUntilQuiet(match: RequestMatch = {}, options: QuietOptions = {}): Promise<void> {
    checkArguments('interception.waitUntilQuiet', arguments, {
      match: v.optional(aFilter),
      options: optionsOf({ ...waitOptions, quietFor: is.duration }),
    });
    this.checkOpen();
    const { quietFor = QUIET_FOR } = options;
    const { controller, failure } = this.traffic;
    let since = Date.now();
    let latest: string[] = [];
    const wait = async (signal: AbortSignal): Promise<void> => {
      for (;;) {
        await abortable(sleep(Math.max(since + quietFor - Date.now(), 10), undefined, { signal }), failure);
        // If this process was starved, what came meanwhile has not been read yet.
        await nextTurn();
        const recent = this.activitySince(since).filter(({ request }) =>
          concerns(request.verb === 'watch' ? { verb: 'watch', ...match } : match, request),
        );
        if (recent.length > 0) latest = [...new Set(recent.map(({ request }) => describeRequest(request)))];
        const last = recent.reduce((most, { time }) => Math.max(most, time), this.crashes.lastDown);
        if (last <= since && Date.now() - since >= quietFor) return this.crashes.back();
        since = Math.max(since, last);
      }
    };
    const explain = (): string =>
      this.crashes.isDown
        ? '  it has crashed, and is not back yet'
        : indent(`its latest traffic:\n${indent(firstOf(latest, 6).join('\n') || 'none')}`);
    await within(`waiting for ${controller} to go quiet`, options, wait, explain);
  }

  close(): Promise<void> {
    return this.resource.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** A request that waits for the server is active now, and a watch was when a disturbance last let it go. */
  private activitySince(since: number): { request: ControllerRequest; time: number }[] {
    const { requests, events, disturbances } = this.traffic;
    const waiting = [...this.proxy.open].filter((one) => !one.isStream && !one.isHeld && !one.isParked);
    return [
      ...requests
        .filter((request) => request.verb !== 'watch' && activeUntil(request) > since)
        .map((request) => ({ request, time: activeUntil(request) })),
      ...events.filter(({ time }) => time > since).map((event) => ({ request: asRequest(event), time: event.time })),
      ...disturbances.flatMap(({ request, releasedAt: time = 0 }) =>
        request && time > since ? { request, time } : [],
      ),
      ...waiting.map(({ request }) => ({ request, time: Date.now() })),
    ];
  }

  private pick<T>(all: T[], match: RequestMatch, requestOf: (item: T) => ControllerRequest): T[] {
    this.traffic.failure.throwIfAborted();
    const found = all.filter((item) => matches(match, requestOf(item)));
    return match.nth ? found.slice(match.nth - 1, match.nth) : found;
  }

  private checkOpen(): void {
    this.traffic.failure.throwIfAborted();
    if (this.isClosed)
      throw new Error(`the interception of ${this.traffic.controller} has ended. Is an await missing?`);
  }

  private arm(title: string, match: RequestMatch): ArmedDisturbance {
    this.checkOpen();
    const disturbance = new ArmedDisturbance(title, match, this.traffic, this.armed);
    this.traffic.disturbances.push(disturbance);
    return disturbance;
  }

  /** Arms a disturbance that takes a request over, and decides whether it is sent. */
  private strike(
    title: string,
    match: RequestMatch,
    { every = false }: HoldOptions,
    act: (exchange: Exchange) => void,
  ): ArmedDisturbance {
    const disturbance = this.arm(every ? `${title}, each time` : title, match);
    const isDue = counter(match);
    disturbance.onRequest = (exchange, isFree) => {
      if (!isDue(exchange) || !isFree) return false;
      if (!every) disturbance.onRequest = () => false;
      act(exchange);
      return true;
    };
    return disturbance;
  }

  private take(exchange: Exchange): void {
    if (this.crashes.stops(exchange)) return;
    // What a dying process reads is nobody's target.
    if (this.proxy.isFenced) return exchange.send();
    let isFree = true;
    for (const disturbance of this.armed) {
      try {
        if (disturbance.onRequest(exchange, isFree)) isFree = false;
      } catch (error) {
        // The user's `where` has thrown.
        disturbance.onRequest = () => false;
        disturbance.fail(error);
      }
    }
    if (isFree) exchange.send();
  }
}
