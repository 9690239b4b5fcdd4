// The engine of every wait. A `RuleWatcher` follows the fetch and asks the rule for a verdict at each event. When the
// rule asks about another kind, such as the pods of a Deployment, the watcher follows that kind too from then on.
// A wait has one watcher for each of its fetches. It ends when all their verdicts are met at once, at a hopeless
// obstacle, or at the deadline, and turns the last two into a `WaitError`.
import { setMaxListeners } from 'node:events';
import type { KubernetesObject } from '@kubernetes/client-node';
import { copyOf, isApiError, type KindRef } from '../api/index.js';
import { byName, groupKindOf } from '../objects/index.js';
import {
  abortable,
  beginCheck,
  captureCallSite,
  type Deadline,
  startDeadline,
  step,
  type WaitOptions,
} from '../scope/index.js';
import { asError, firstOf, formatDuration, indent, messageOf, progress, terminalText } from '../text/index.js';
import { Fetch, type Observation, observe, queryOf } from '../watch/index.js';
import { diagnose } from './diagnosis.js';
import type { FailFastOptions, Rule, Verdict } from './rules/rule.js';

/** The options of a wait that can tell when it is hopeless. */
export interface ReadinessOptions extends WaitOptions {
  /** `false` waits out the timeout even when the cluster shows that it is hopeless. */
  failFast?: boolean | FailFastOptions;
}

/** A wait timed out, or the cluster showed that it cannot succeed. The message says what was found, and why. */
export class WaitError extends Error {
  override readonly name = 'WaitError';
}

const CRASH_LOOP = { restarts: 3, after: 30_000 };
// An early failure is due within 2 s. After a timeout, a slow server may take longer to say why.
const TIME_TO_DIAGNOSE = { early: 1_500, timeout: 5_000 };
// A crash loop can become hopeless with no event, just by lasting.
const TICK = 500;
const TICKS_PER_REMINDER = 30;
const TARGETS_EXPLAINED = 5;

function crashLoopRule(failFast: ReadinessOptions['failFast'], deadline: Deadline): () => number {
  const given = typeof failFast === 'object' ? failFast : {};
  const { restarts = CRASH_LOOP.restarts, after = given.restarts === undefined ? CRASH_LOOP.after : 0 } = given;
  return () => (deadline.elapsed() >= after ? restarts : Infinity);
}

/** Some objects, and the rule that they are to meet. */
export interface Target<T extends KubernetesObject> {
  fetch: Fetch<T>;
  rule: Rule<T>;
}

type WatcherState = Pick<RuleWatcher<KubernetesObject>, 'fetch' | 'verdict' | 'objects' | 'trouble'>;

const isBehind = ({ verdict, trouble }: WatcherState): boolean => !verdict?.met || Boolean(trouble);

const isHopeless = ({ verdict }: WatcherState): boolean =>
  verdict?.met === false && verdict.obstacles.some(({ hopeless }) => hopeless);

const describeTrouble = (trouble: unknown): string =>
  isApiError(trouble) ? `${trouble.code} ${trouble.reason}: ${trouble.message}` : messageOf(trouble);

function describeProgress(watchers: WatcherState[]): string {
  const { fetch, verdict, trouble } = watchers.find(isBehind) ?? {};
  if (trouble) return messageOf(trouble);
  if (verdict?.met !== false) return 'no answer from the API server yet';
  return `found ${verdict.found.split('\n')[0]}${watchers.length > 1 ? ` for ${String(fetch)}` : ''}`;
}

/** The paragraphs of a failed wait's message. */
async function explain(watchers: WatcherState[], deadline: Deadline, refusal: unknown): Promise<string[]> {
  const overload = deadline.expired && deadline.overload();
  const budget = Math.min(TIME_TO_DIAGNOSE[deadline.expired ? 'timeout' : 'early'], deadline.spare / 2);
  const signal = AbortSignal.timeout(Math.floor(budget));
  setMaxListeners(0, signal);

  const explainOne = async ({ fetch, verdict, objects, trouble }: WatcherState): Promise<string[]> => {
    const silence = verdict ? undefined : 'the API server has not answered';
    const cause = refusal ? undefined : (trouble ?? silence);
    const paragraphs = cause ? [describeTrouble(cause)] : [];
    if (verdict?.met === false) {
      paragraphs.push(`expected  ${verdict.expected}\nfound     ${indent(verdict.found, 10).trimStart()}`);
      paragraphs.push(...(await diagnose(fetch, verdict.obstacles, objects?.length === 0, signal)));
    }
    return watchers.length > 1 && paragraphs.length > 0
      ? [`${fetch.toString()}\n${indent(paragraphs.join('\n\n'))}`]
      : paragraphs;
  };
  const behind = watchers.filter(isBehind).sort((a, b) => Number(isHopeless(b)) - Number(isHopeless(a)));
  const rest = behind.slice(TARGETS_EXPLAINED).map(({ fetch }) => fetch.toString());
  return [
    refusal ? describeTrouble(refusal) : watchers.length === 0 && 'the API server has not answered',
    ...(await Promise.all(behind.slice(0, TARGETS_EXPLAINED).map(explainOne))).flat(),
    rest.length > 0 && `also: ${firstOf(rest, 20).join(', ')}`,
    overload,
  ].filter((paragraph) => typeof paragraph === 'string');
}

/** Resolves with the objects that meet `rule`, by name. `goal` completes "did not …". */
export function waitFor<T extends KubernetesObject>(
  fetch: Fetch<T>,
  goal: string,
  rule: Rule<T>,
  options: ReadinessOptions,
): Promise<T[]> {
  return waitForAll(fetch.toString(), goal, [{ fetch, rule }], options);
}

/** The same for several fetches, in their order. Finding out which they are counts towards the deadline. */
export async function waitForAll<T extends KubernetesObject>(
  subject: string,
  goal: string,
  targets: Target<T>[] | ((signal: AbortSignal) => Promise<Target<T>[]>),
  options: ReadinessOptions,
): Promise<T[]> {
  const atCallSite = captureCallSite();
  const title = `${subject} to ${goal}`;

  const leaveCheck = beginCheck();

  /** With `isRecheck`, the first whole verdict decides. */
  const run = async (isRecheck: boolean): Promise<T[]> => {
    const deadline = startDeadline(isRecheck ? {} : options);
    const crashLoopRestarts = crashLoopRule(options.failFast, deadline);
    const watchers: RuleWatcher<T>[] = [];
    const closeAll = () => watchers.forEach((watcher) => watcher.close());
    const watch = (found: Target<T>[]) =>
      new Promise<void>((resolve, reject) => {
        const onVerdict = (judged: WatcherState): void => {
          const givesUp = isRecheck
            ? watchers.every(({ isInformed }) => isInformed)
            : options.failFast !== false && isHopeless(judged);
          if (!givesUp && !watchers.every(({ verdict }) => verdict?.met)) return;
          closeAll();
          resolve();
        };
        const listener = { onVerdict, onError: reject };
        watchers.push(...found.map(({ fetch, rule }) => new RuleWatcher(fetch, rule, crashLoopRestarts, listener)));
        for (const watcher of watchers) watcher.start();
      });
    let ticks = 0;
    const ticker = setInterval(() => {
      for (const watcher of watchers) if (!watcher.trouble) watcher.judge();
      if (++ticks % TICKS_PER_REMINDER > 0) return;
      progress(`still waiting (${formatDuration(deadline.elapsed())}) for ${title}: ${describeProgress(watchers)}`);
    }, TICK);

    let refusal: unknown;
    try {
      const found = Array.isArray(targets) ? targets : await abortable(targets(deadline.signal), deadline.signal);
      await abortable(watch(found), deadline.signal);
      const results = watchers.map(({ verdict }) => verdict?.met && verdict.objects.map(copyOf).sort(byName));
      if (results.every((objects) => Array.isArray(objects))) return results.flat();
    } catch (error) {
      if (deadline.signal.aborted && !deadline.expired) throw error;
      if (!deadline.expired) refusal = error;
    } finally {
      clearInterval(ticker);
      deadline.cancel();
      closeAll();
    }
    const limit = deadline.description;
    const headline = deadline.expired
      ? `${subject} did not ${goal} in ${limit}`
      : isRecheck && !refusal
        ? `${subject} did ${goal}, but that did not last`
        : `${subject} cannot ${goal} (gave up after ${formatDuration(deadline.elapsed())} of ${limit})`;
    const body = indent((await explain(watchers, deadline, refusal)).join('\n\n'));
    throw atCallSite(new WaitError(terminalText(`${headline}\n\n${body}\n`), refusal ? { cause: refusal } : {}));
  };
  const objects = await step(`wait for ${title}`, () => run(false), 'wait');
  leaveCheck(() => step(`still true: ${title}`, () => run(true), 'wait'));
  return objects;
}

/** Applies a rule to every state of a fetch, and of whichever other kinds the rule asks about. */
class RuleWatcher<T extends KubernetesObject> {
  verdict: Verdict<T> | undefined;
  objects: T[] | undefined;
  private readonly observations = new Set<Observation>();
  private readonly others = new Map<string, { objects?: KubernetesObject[]; refusal?: Error }>();
  private closed = false;

  constructor(
    readonly fetch: Fetch<T>,
    private readonly rule: Rule<T>,
    private readonly crashLoopRestarts: () => number,
    private readonly listener: { onVerdict(watcher: WatcherState): void; onError: (error: Error) => void },
  ) {}

  /** Why it may be behind the cluster. */
  get trouble(): unknown {
    return [...this.observations].find(({ trouble }) => trouble)?.trouble;
  }

  /** Whether its verdict rests on all the kinds that the rule asks about. */
  get isInformed(): boolean {
    return Boolean(this.verdict) && [...this.others.values()].every(({ objects, refusal }) => objects ?? refusal);
  }

  start(): void {
    this.follow(this.fetch, this, this.listener.onError);
  }

  judge(): void {
    if (!this.objects || this.closed) return;
    try {
      this.verdict = this.rule([...this.objects], {
        related: (kind) => this.related(kind, true),
        relatedIfAllowed: (kind) => this.related(kind, false),
        crashLoopRestarts: this.crashLoopRestarts(),
        judgeAgain: () => this.judge(),
      });
      this.listener.onVerdict(this);
    } catch (error) {
      this.listener.onError(asError(error));
    }
  }

  close(): void {
    this.closed = true;
    for (const observation of this.observations) observation.close();
  }

  private related<R>({ apiVersion, kind }: KindRef, isNeeded: boolean): R[] | undefined {
    const key = groupKindOf({ apiVersion, kind });
    const other = this.others.get(key) ?? {};
    if (!this.others.has(key)) {
      this.others.set(key, other);
      const { api, query } = this.fetch;
      const onError = (error: Error): void => {
        if (!isApiError(error, 403)) return this.listener.onError(error);
        other.refusal = error;
        this.judge();
      };
      const fetch = new Fetch(api, queryOf({ apiVersion, kind, namespace: query.namespace }));
      this.follow(fetch, other, onError);
    }
    if (other.refusal && isNeeded) throw other.refusal;
    return other.refusal ? [] : (other.objects as R[] | undefined);
  }

  private follow(fetch: Fetch, holder: { objects?: KubernetesObject[] }, onError: (error: Error) => void): void {
    const onState = (objects: KubernetesObject[]): void => {
      holder.objects = objects;
      this.judge();
    };
    const observation = observe(fetch, {
      onState,
      onError: (error) => {
        this.observations.delete(observation);
        onError(error);
      },
    });
    this.observations.add(observation);
  }
}
