import type { KubernetesObject } from '@kubernetes/client-node';
import { type Check, History, HistoryError } from '../history/index.js';
import { startStep, type WaitOptions } from '../scope/index.js';
import { type CountOptions, WaitError, waitUntil, waitUntilCondition } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import type { ConditionOptions } from './assertion-types.js';
import { waitUntilCount, waitUntilMatching, waitUntilReady } from './fetch-assertions.js';

type Objects = KubernetesObject[];
type Assert = (subject: unknown, ...parameters: never[]) => Promise<unknown>;

/** The part of chai that the plugin uses, which is the same from chai 4 on. */
interface ChaiLike {
  Assertion: {
    addMethod(name: string, method: (this: object, ...parameters: unknown[]) => unknown): void;
    addProperty(name: string, getter: (this: object) => unknown): void;
  };
}

interface ChaiUtilsLike {
  flag(assertion: object, name: string): unknown;
}

function fetchIn(subject: unknown): Fetch {
  if (subject instanceof Fetch) return subject as Fetch;
  throw new TypeError("this assertion takes a Fetch, as in expect(ns.pods('app=web')), not a History or the objects");
}

function historyIn(subject: unknown): History<KubernetesObject> {
  if (subject instanceof History) return subject as History<KubernetesObject>;
  throw new TypeError('this assertion takes a History, as in expect(await record(pods))');
}

/**
 * Keeps a step open until somebody asks for the result, which is how a test's end shows a forgotten `await`, even of
 * an assertion that has passed. `await` does not call a real promise's `then`, so this is not one.
 */
function mustBeAwaited<T>(title: string, result: () => Promise<T>): Pick<Promise<T>, 'then' | 'catch' | 'finally'> {
  const end = startStep(title);
  let asked: Promise<T> | undefined;
  const ask = (): Promise<T> => {
    if (!asked) (asked = result()).then(() => end(), end);
    return asked;
  };
  return {
    then: (onPassed, onFailed) => ask().then(onPassed, onFailed),
    catch: (onFailed) => ask().catch(onFailed),
    finally: (onSettled) => ask().finally(onSettled),
  };
}

const METHODS: Record<string, Assert> = {
  count: (subject, count: number, options?: WaitOptions) => waitUntilCount(fetchIn(subject), count, options),
  condition: (subject, type: string, options?: ConditionOptions) => waitUntilCondition(fetchIn(subject), type, options),
  matchObject: (subject, part: object, options?: WaitOptions) => waitUntilMatching(fetchIn(subject), part, options),
  reach: (subject, check: Check<Objects>, options?: WaitOptions) =>
    subject instanceof History ? subject.eventually(check, options) : waitUntil(fetchIn(subject), check, options),
  always: (subject, check: Check<Objects>, options?: WaitOptions) => historyIn(subject).always(check, options),
  never: (subject, check: Check<Objects>, options?: WaitOptions) => historyIn(subject).never(check, options),
  holdFor: (subject, duration: number, check: Check<Objects>, options?: WaitOptions) =>
    historyIn(subject).holdsFor(duration, check, options),
};

/** `chai.use(kubeproofChai)` adds assertions on a `Fetch` and a `History`. Each of them must be awaited. */
export function kubeproofChai({ Assertion }: ChaiLike, utils: ChaiUtilsLike): void {
  function subjectOf(assertion: object, name: string): unknown {
    if (!utils.flag(assertion, 'negate')) return utils.flag(assertion, 'object');
    throw new TypeError(
      `.not.${name} would pass when nothing matches or nothing has happened yet; assert what should be true instead`,
    );
  }

  /** Puts the second argument of `expect` in front, as chai does. */
  async function withMessage<T>(assertion: object, result: Promise<T>): Promise<T> {
    const message = utils.flag(assertion, 'message');
    try {
      return await result;
    } catch (error) {
      if (typeof message === 'string' && message && (error instanceof WaitError || error instanceof HistoryError)) {
        error.stack = error.stack?.replace(error.message, (own) => `${message}: ${own}`);
        error.message = `${message}: ${error.message}`;
      }
      throw error;
    }
  }

  const titleOf = (subject: unknown, name: string): string =>
    `expect(${subject instanceof Fetch ? subject.toString() : 'history'}).${name}`;

  for (const [name, assert] of Object.entries(METHODS)) {
    Assertion.addMethod(name, function (...parameters) {
      const subject = subjectOf(this, name);
      const result = withMessage(this, assert(subject, ...(parameters as never[])));
      return mustBeAwaited(titleOf(subject, name), () => result);
    });
  }

  // Both `.ready` and `.ready({ count })` assert, since a method that nobody calls would pass in silence.
  Assertion.addProperty('ready', function () {
    const fetch = fetchIn(subjectOf(this, 'ready'));
    const start = (options?: CountOptions): Promise<Objects> => withMessage(this, waitUntilReady(fetch, options));
    let result: Promise<Objects> | undefined;
    const awaitable = mustBeAwaited(titleOf(fetch, 'ready'), () => (result ??= start()));
    const call = (options?: CountOptions): unknown => {
      result = start(options);
      return awaitable;
    };
    return Object.assign(call, awaitable);
  });
}
