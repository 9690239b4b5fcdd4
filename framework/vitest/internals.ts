// All that kubeproof uses of vitest beyond `test`: the collector that makes a custom `test`, the lists of hooks, and
// the worker's config. Vitest has no way to put a test into an async context from outside, so each function that the
// user hands it is wrapped.
import * as vitest from 'vitest';
import { DEFAULT_TIMEOUT } from '../harness/index.js';
import { isSwitchedOn } from '../os/index.js';
import { inspectorUrl } from '../scope/index.js';

export type Test = vitest.RunnerTestCase;
export type Suite = vitest.RunnerTestSuite;
export type Callback = (...args: unknown[]) => unknown;
export type Hooks = Record<'beforeAll' | 'afterAll' | 'beforeEach' | 'afterEach', Callback[]>;

interface Collector {
  /** Missing at the top of a file. */
  suite?: Suite;
  options?: object;
  tasks: unknown[];
  test: { fn: Callback };
  on(type: keyof Hooks, hook: Callback): void;
}

interface Internals {
  createTaskCollector(define: Callback): vitest.TestAPI;
  getCurrentSuite(): Collector;
  getHooks?(suite: Suite): Hooks;
  getSuiteHooks?(suite: Suite): Hooks;
}

interface WorkerState {
  filepath: string;
  config: { testTimeout: number; hookTimeout: number; sequence: { hooks: string } };
}

const VITESTS_DEFAULTS = { testTimeout: 5_000, hookTimeout: 10_000 };
const BEFORE_4_1 = 'vitest/suite';

const internals = (Reflect.get(vitest, 'TestRunner') ?? (await import(/* @vite-ignore */ BEFORE_4_1))) as Internals;

export const worker = (): WorkerState => Reflect.get(globalThis, '__vitest_worker__') as WorkerState;
export const collector = (): Collector => internals.getCurrentSuite();
/** The live lists. */
export const hooksOf = (suite: Suite): Hooks =>
  (internals.getSuiteHooks?.(suite) ?? internals.getHooks?.(suite)) as Hooks;
/** Known for `before` hooks only. */
export const timeoutOf = (hook: Callback): number =>
  (Reflect.get(hook, Symbol.for('VITEST_CLEANUP_TIMEOUT')) as number | undefined) ?? 0;

/** For the rest of this file. Any value but vitest's default is the user's. */
export function lengthenDefaultTimeouts(): void {
  for (const name of ['testTimeout', 'hookTimeout'] as const)
    if (worker().config[name] === VITESTS_DEFAULTS[name]) vitest.vi.setConfig({ [name]: DEFAULT_TIMEOUT });
  // Vitest times hooks by a clock that nothing can stop.
  if (inspectorUrl() || isSwitchedOn('DEBUG')) vitest.vi.setConfig({ hookTimeout: 0 });
}

/** Vitest reads from a function's text and properties which fixtures it wants. */
export function standIn(original: Callback, wrapper: Callback): Callback {
  const described = Object.defineProperties(wrapper, Object.getOwnPropertyDescriptors(original));
  return Object.assign(described, { toString: () => original.toString() });
}

/** Calls `wrap` for each function among the arguments of `test.extend`, in either of its two forms. */
function wrapFixtures(args: unknown[], wrap: (fixture: Callback) => Callback): unknown[] {
  const one = (value: unknown): unknown => (typeof value === 'function' ? wrap(value as Callback) : value);
  if (typeof args[0] === 'string') return args.map(one);
  const entries = Object.entries(args[0] as object).map(([name, value]: [string, unknown]) => {
    const hasOptions = Array.isArray(value) && value.length === 2 && typeof value[1] === 'object';
    return [name, hasOptions ? value.map(one) : one(value)];
  });
  return [Object.fromEntries(entries)];
}

interface Wrappers<Options> {
  /** Sees the arguments as the user wrote them. Vitest 3 drops most options on their way through `extend`. */
  readOptions: (args: unknown[]) => Options;
  /** Gives the function for vitest to run, with no timeout of its own. */
  wrapTest: (task: () => Test, options: Options & { timeout: number }, body: Callback) => Callback;
  wrapFixture: (fixture: Callback) => Callback;
}

/** A `test` with all of vitest's forms, such as `each`, `concurrent` and `extend`. */
export function createTest<Options>({ readOptions, wrapTest, wrapFixture }: Wrappers<Options>): vitest.TestAPI {
  let written: unknown[] = [];
  const base = internals.createTaskCollector(function (this: unknown, name, second, third) {
    const { test, tasks } = collector();
    const body = [second, third].find((value) => typeof value === 'function') as Callback | undefined;
    const ours = readOptions(written);
    test.fn.call(this, name, second, third);
    if (!body) return;
    // Defining it once tells which timeout its options, suites, tags and the config give it.
    const { timeout } = tasks.pop() as Test;
    const options = [second, third].find((value) => typeof value === 'object');
    const wrapped = wrapTest(() => task, { ...ours, timeout }, body);
    test.fn.call(this, name, { ...options, timeout: 0 }, standIn(body, wrapped));
    const task = Object.assign(tasks.at(-1) as Test, { timeout });
  });

  // Each form is a function that the one before it returns, or has as a property.
  const watch = (target: unknown, key?: string | symbol): unknown =>
    typeof target !== 'function'
      ? target
      : new Proxy(target as Callback, {
          get: (fn, name): unknown =>
            name in Function.prototype || name === 'fn' ? Reflect.get(fn, name) : watch(Reflect.get(fn, name), name),
          apply(fn, self, args: unknown[]) {
            written = args;
            const definesFixtures = key === 'extend' || key === 'override' || key === 'scoped';
            const result = fn.apply(self, definesFixtures ? wrapFixtures(args, wrapFixture) : args);
            return result === self ? result : watch(result);
          },
        });
  return watch(base) as vitest.TestAPI;
}
