import { relative } from 'node:path';
import type { SerializedError } from 'vitest';
import type { ReportedHookContext, Reporter, TestCase, TestModule, TestSuite, Vitest } from 'vitest/node';
import { attendRun, waitAtGate } from '../harness/index.js';
import { packagePath } from '../os/index.js';
import { applyReporterOptions, type Ending, type ReporterOptions, RunReporter } from '../report/index.js';
import { asError, terminalText } from '../text/index.js';

type Task = TestCase | TestSuite | TestModule;

const namesOf = (task: Task): string[] => (task.type === 'module' ? [] : [...namesOf(task.parent), task.name]);
const titleOf = (task: Task): string[] => [...(task.project.name ? [task.project.name] : []), ...namesOf(task)];
const factsOf = (task: Task): Ending['facts'] => (task.meta() as { kubeproof?: Ending['facts'] }).kubeproof;

/** With the frames that vitest has mapped back to the source, and with the errors of hooks that failed after it. */
function errorOf([first, ...later]: readonly SerializedError[]): unknown {
  const frames = first?.stacks?.map(({ method, file, line, column }) => {
    const place = `${file}:${line}:${column}`;
    return `\n    at ${method ? `${method} (${place})` : place}`;
  });
  const errors = [...(Array.isArray(first?.errors) ? (first.errors as unknown[]) : []), ...later];
  return { ...first, errors, ...(frames?.length ? { stack: frames.join('') } : {}) };
}

/** Prints each result as it comes, and writes junit.xml, results.json and index.html into the artifacts folder. */
export default class KubeproofReporter implements Reporter {
  readonly #endRun = attendRun();
  #vitest: Vitest | undefined;
  #run: RunReporter | undefined;
  /** Under `kubeproof test --watch`, while the last run's reports must stay. */
  #isAhead = false;
  #hasStarted = false;
  /** The tests whose `beforeEach` hooks have begun and not ended. */
  readonly #inSetup = new Set<string>();

  constructor(options?: ReporterOptions) {
    applyReporterOptions(options);
  }

  /** Vitest calls this once. */
  onInit(vitest: Vitest): void {
    this.#vitest = vitest;
    const gate = waitAtGate();
    if (!gate) return;
    this.#isAhead = true;
    const opened = gate.then((isWanted) => {
      if (!isWanted) process.exit(0);
      this.#isAhead = false;
      if (this.#hasStarted) this.onTestRunStart();
    });
    // The workers wait too, once they have loaded kubeproof. A global setup must not run before its time.
    const configs = [vitest.config, ...vitest.projects.map(({ config }) => config)];
    if (configs.some(({ globalSetup }) => [globalSetup ?? []].flat().length > 0)) return opened as never;
    for (const config of new Set(configs)) {
      config.setupFiles = [packagePath('dist/framework/vitest/warm-up.js'), ...config.setupFiles];
      config.sequence.setupFiles = 'list';
    }
  }

  /** Vitest calls this for each run, of which watch mode has many. */
  onTestRunStart(): void {
    this.#hasStarted = true;
    if (!this.#isAhead) this.#run = new RunReporter();
  }

  /** Vitest prints what tests log only through a reporter. */
  onUserConsoleLog({ type, content }: { type: 'stdout' | 'stderr'; content: string }): void {
    if (this.#vitest?.config.silent !== true) process[type].write(terminalText(content));
  }

  /** Tells a failed `beforeEach` from a failed test, with `onHookEnd`. */
  onHookStart({ name, entity }: ReportedHookContext): void {
    if (name === 'beforeEach') this.#inSetup.add(entity.id);
  }

  /** Vitest does not call this for a hook that threw. */
  onHookEnd({ name, entity }: ReportedHookContext): void {
    if (name === 'beforeEach') this.#inSetup.delete(entity.id);
  }

  /** Reports a test. */
  onTestCaseResult(test: TestCase): void {
    const result = test.result();
    const inSetup = this.#inSetup.delete(test.id);
    // Vitest calls a test skipped that was only not selected.
    const isSelected = this.#vitest?.config.testNamePattern?.test(namesOf(test).join(' ')) ?? true;
    if (result.state === 'pending' || (result.state === 'skipped' && !isSelected)) return;
    this.#run?.add(test.id, () => ({
      title: titleOf(test),
      state: result.state,
      error: errorOf(result.errors ?? []),
      inSetup,
      file: test.module.moduleId,
      durationMs: test.diagnostic()?.duration,
      retries: test.diagnostic()?.retryCount,
      facts: { skipReason: result.state === 'skipped' ? result.note : undefined, ...factsOf(test) },
    }));
  }

  /** Reports a failed `beforeAll` or `afterAll`. */
  onTestSuiteResult(suite: TestSuite | TestModule): void {
    if (suite.errors().length === 0) return;
    const inSetup = [...suite.children.allTests()].every((test) => !/passed|failed/.test(test.result().state));
    const file = (suite.type === 'module' ? suite : suite.module).moduleId;
    const where = suite.type === 'module' ? ` of ${relative(process.cwd(), file)}` : '';
    const title = [...titleOf(suite), `${inSetup ? 'before' : 'after'} all tests${where}`];
    const error = errorOf(suite.errors());
    this.#run?.add(suite.id, () => ({ title, state: 'failed', error, inSetup, file, facts: factsOf(suite) }));
  }

  /** Reports a file that could not be loaded, or whose own hooks failed. */
  onTestModuleEnd(module: TestModule): void {
    this.onTestSuiteResult(module);
  }

  /** Writes the reports. */
  async onTestRunEnd(modules: readonly TestModule[], unhandled: readonly SerializedError[]): Promise<void> {
    // Vitest 3 does not announce the end of a file that could not be loaded.
    for (const module of modules) this.onTestSuiteResult(module);
    if (unhandled.length > 0 && !this.#vitest?.config.dangerouslyIgnoreUnhandledErrors) {
      const title = ['an error that no test caught'];
      this.#run?.add(title, () => ({ title, state: 'failed', error: errorOf(unhandled) }));
    }
    const isCutShort = modules.some((module) => /pending|queued/.test(module.state()));
    const cutShort = isCutShort ? 'the run ended before all tests had run' : undefined;
    if (!this.#run?.finish(await this.#endRun().catch(asError), cutShort)) process.exitCode ||= 2;
  }
}
