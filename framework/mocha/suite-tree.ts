import { SetupError } from '../text/index.js';

// Mocha is reached through its globals, so that this works with whichever copy and version runs the tests.
function interfaceFunction<T>(bdd: string, tdd: string): T {
  const found: unknown = Reflect.get(globalThis, bdd) ?? Reflect.get(globalThis, tdd);
  if (typeof found !== 'function') {
    throw new SetupError(
      'kubeproof/mocha was called outside a mocha test file',
      "run the file with mocha; with another runner, use startCluster() from 'kubeproof'",
    );
  }
  return found as T;
}

export function addSuite(title: string, define: () => void): Mocha.Suite {
  return interfaceFunction<Mocha.SuiteFunction>('describe', 'suite')(title, define);
}

export function addTest(title: string, fn?: Mocha.AsyncFunc): Mocha.Test {
  return interfaceFunction<Mocha.TestFunction>('it', 'test')(title, fn);
}

/** The `describe` that is being defined. Mocha shows it only as the parent of a new one. */
export function suiteBeingDefined(): Mocha.Suite {
  const parent = addSuite('kubeproof', () => undefined).parent as Mocha.Suite;
  parent.suites.pop();
  return parent;
}

/** From the root down to `suite` itself. */
export function lineageOf(suite: Mocha.Suite | undefined): Mocha.Suite[] {
  return suite ? [...lineageOf(suite.parent), suite] : [];
}

export type HookType = 'beforeAll' | 'beforeEach' | 'afterEach' | 'afterAll';

/** The live list, in the order in which mocha runs it. */
export function hooksOf(suite: Mocha.Suite, type: HookType): Mocha.Hook[] {
  return (suite as Mocha.Suite & { getHooks(type: HookType): Mocha.Hook[] }).getHooks(type);
}

/** Adds a hook with no mocha timeout: building an image or queueing for the cluster is not the test's time. */
export function addHook(suite: Mocha.Suite, type: HookType, title: string, fn: Mocha.AsyncFunc): void {
  if (suite.isPending()) return;
  suite[type](title, fn);
  hooksOf(suite, type).at(-1)?.timeout(0);
}

export function addFirstHook(suite: Mocha.Suite, type: HookType, title: string, fn: Mocha.AsyncFunc): void {
  addHook(suite, type, title, fn);
  const hooks = hooksOf(suite, type);
  hooks.unshift(...hooks.splice(-1));
}
