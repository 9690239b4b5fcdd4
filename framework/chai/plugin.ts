import type { KubernetesObject } from '@kubernetes/client-node';
import * as v from 'valibot';
import { type Check, History, HistoryError, Timeline } from '../history/index.js';
import { chaiCounter } from '../retry/index.js';
import { startStep } from '../scope/index.js';
import { ArgumentError, checkArguments, mapOf } from '../text/index.js';
import { type CountOptions, WaitError, waitUntil, waitUntilCondition, waitUntilReady } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import { type Objects, waitUntilContaining, waitUntilCount, waitUntilMatching } from './fetch-assertions.js';

type Assert = (subject: unknown, ...parameters: never[]) => Promise<unknown>;
type Method = (this: object, ...parameters: unknown[]) => unknown;

/** The part of chai that the plugin uses, which is the same from chai 4 on. */
interface ChaiLike {
  Assertion: {
    addMethod(name: string, method: Method): void;
    addProperty(name: string, getter: (this: object) => unknown): void;
    overwriteMethod(name: string, wrap: (original: Method) => Method): void;
  };
}

interface ChaiUtilsLike {
  flag(assertion: object, name: string): unknown;
}

function fetchIn(subject: unknown): Fetch {
  if (subject instanceof Fetch) return subject as Fetch;
  throw new ArgumentError(
    "this assertion takes a Fetch, as in expect(ns.pods('app=web')), not a History or the objects",
  );
}

function historyIn(subject: unknown): History<KubernetesObject> {
  if (subject instanceof History) return subject as History<KubernetesObject>;
  throw new ArgumentError('this assertion takes a History, as in expect(await record(pods))');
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

// Each passes on all of its arguments, so that the function behind it refuses those that it does not understand.
const METHODS: Record<string, Assert> = {
  count: (subject, ...rest: [number]) => waitUntilCount(fetchIn(subject), ...rest),
  condition: (subject, ...rest: [string]) => waitUntilCondition(fetchIn(subject), ...rest),
  matchObject: (subject, ...rest: [object]) => waitUntilMatching(fetchIn(subject), ...rest),
  containObject: (subject, ...rest: [object]) => waitUntilContaining(fetchIn(subject), ...rest),
  reach: (subject, ...rest: [Check<Objects>]) =>
    subject instanceof History ? subject.eventually(...rest) : waitUntil(fetchIn(subject), ...rest),
  always: (subject, ...rest: [Check<Objects>]) => historyIn(subject).always(...rest),
  never: (subject, ...rest: [Check<Objects>]) => historyIn(subject).never(...rest),
  holdFor: (subject, ...rest: [number, Check<Objects>]) => historyIn(subject).holdsFor(...rest),
};

// Unless negated, these pass only for somebody who does mean the handle.
const ABOUT_THE_HANDLE = ['instanceof', 'instanceOf', 'equal', 'equals', 'eq', 'eql', 'property'];

/** A Fetch, a history and a view hold no objects, so `exist`, `ok` or `not.empty` would be true whatever the cluster holds. */
function refuseChaisOwn({ Assertion }: ChaiLike, utils: ChaiUtilsLike): void {
  let meansHandle = false;
  for (const name of ABOUT_THE_HANDLE) {
    Assertion.overwriteMethod(
      name,
      (original) =>
        function (...parameters) {
          const before = meansHandle;
          meansHandle = !utils.flag(this, 'negate');
          try {
            return original.apply(this, parameters);
          } finally {
            meansHandle = before;
          }
        },
    );
  }
  // Every assertion of `expect`, `should` and `assert` ends in this method, so it also counts them for checks.
  const prototype = (Assertion as unknown as { prototype: { assert: Method } }).prototype;
  const { assert } = prototype;
  chaiCounter.assertionCalls ??= 0;
  prototype.assert = function (...parameters) {
    chaiCounter.assertionCalls = (chaiCounter.assertionCalls ?? 0) + 1;
    const subject = utils.flag(this, 'object');
    if (meansHandle || !(subject instanceof Fetch || subject instanceof Timeline))
      return assert.apply(this, parameters);
    const fix =
      subject instanceof Fetch
        ? 'await expect(fetch).to.have.count(n), or assert on `await fetch.list()`'
        : 'await one of its checks, such as always(check) or eventually(check)';
    throw new ArgumentError(
      `chai's own assertions would judge the handle of ${subject.toString()}, and never ask the cluster\n  fix: ${fix}`,
    );
  };
}

/** `chai.use(kubeproofChai)` adds assertions on a `Fetch` and a `History`. Each of them must be awaited. */
export function kubeproofChai(chai: ChaiLike, utils: ChaiUtilsLike): void {
  if (typeof chai?.Assertion?.addMethod !== 'function' || typeof utils?.flag !== 'function') {
    throw new ArgumentError('kubeproofChai(): it is for chai to call\n  fix: write use(kubeproofChai)');
  }
  const { Assertion } = chai;
  refuseChaisOwn(chai, utils);

  function subjectOf(assertion: object, name: string): unknown {
    if (!utils.flag(assertion, 'negate')) return utils.flag(assertion, 'object');
    throw new ArgumentError(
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
    const call = (...given: [CountOptions?]): unknown => {
      try {
        checkArguments('ready', given, { options: v.optional(mapOf(v.unknown())) });
        result = start(...given);
      } catch (error) {
        // Ends the step, which would otherwise be reported as a forgotten await.
        result = Promise.resolve([]);
        void awaitable.then();
        throw error;
      }
      return awaitable;
    };
    return Object.assign(call, awaitable);
  });
}
