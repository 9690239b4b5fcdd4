import { join, relative, resolve } from 'node:path';
import type { Runner } from 'mocha';
import {
  artifactsFolder,
  clearReports,
  closingLine,
  passRateTable,
  publishRound,
  type Round,
  setupErrorResult,
  testLine,
  type TestResult,
  closingNotes,
  failureList,
} from '../report/index.js';
import { indent, type Paint, painter, SetupError, terminalLine } from '../text/index.js';
import { type Reported, resultOf, type Verdict } from './reporter-result.js';

interface ReporterOptions {
  color?: boolean;
  reporterOption?: { artifacts?: string };
}

/** Prints each result as it comes, and writes junit.xml, results.json and index.html into the artifacts folder. */
class KubeproofReporter {
  readonly #folder: string;
  readonly #paint: Paint;
  readonly #round: Omit<Round, 'tests'>;
  readonly #verdicts = new Map<unknown, [Reported, Verdict]>();
  #headings: string[] = [];

  constructor(runner: Runner, { color, reporterOption }: ReporterOptions = {}) {
    // Through the environment, so that the evidence of --parallel's workers lands beside the reports.
    if (reporterOption?.artifacts) process.env.KUBEPROOF_ARTIFACTS = resolve(reporterOption.artifacts);
    this.#folder = artifactsFolder();
    this.#paint = painter(color);
    const [, number = 1, of = 1] = /^(\d+)\/(\d+)$/.exec(process.env.KUBEPROOF_REPEAT ?? '') ?? [];
    this.#round = { number: Number(number), of: Number(of), startedAt: Date.now() };
    if (this.#round.number === 1) clearReports(this.#folder);

    const endedEarly = () => {
      const error = new SetupError('the test process exited before all tests had run');
      this.#finish([setupErrorResult('running the tests', error, this.#round.number)]);
    };
    process.once('exit', endedEarly);
    runner.on('pass', (test) => this.#note(test, { event: 'pass' }));
    runner.on('pending', (test) => this.#note(test, { event: 'pending' }));
    runner.on('fail', (test, error) => this.#note(test, { event: 'fail', error }));
    runner.once('end', () => {
      process.off('exit', endedEarly);
      this.#finish([]);
    });
  }

  #note(runnable: object, verdict: Verdict): void {
    const test = runnable as Reported;
    const result = resultOf(test, verdict, this.#round.number, this.#folder);
    // A test can fail after it has passed, by a late error; its first failure stands. A hook can fail for each test.
    const key = test.type === 'test' ? (test.__mocha_id__ ?? test) : Symbol();
    if (this.#verdicts.get(key)?.[1].event === 'fail') return;
    this.#verdicts.set(key, [test.type === 'test' ? test : frozen(test), verdict]);

    const headings = result.title.slice(0, -1);
    const firstNew = headings.findIndex((heading, depth) => heading !== this.#headings[depth]);
    headings.forEach((heading, depth) => {
      if (firstNew < 0 || depth < firstNew) return;
      console.log(
        depth === 0 ? `\n${this.#paint('bold', terminalLine(heading))}` : indent(terminalLine(heading), 2 * depth),
      );
    });
    this.#headings = headings;
    console.log(indent(testLine(result, this.#paint), 2 * headings.length));
  }

  #finish(extra: TestResult[]): void {
    const { number, of } = this.#round;
    // Read again now: hooks add facts to a test, and secrets are learnt, after its verdict.
    const tests = [...this.#verdicts.values()].map(([test, verdict]) => resultOf(test, verdict, number, this.#folder));
    tests.push(...extra);
    console.log(['', ...failureList(tests, this.#paint)].join('\n'));

    const results = publishRound(this.#folder, { ...this.#round, tests });
    if (number < of) return console.log(`Round ${number} of ${of} is done.`);
    const lines = [
      ...(of > 1 ? passRateTable(results, this.#paint) : []),
      ...closingNotes(results.tests),
      `Report: ${relative(process.cwd(), join(this.#folder, 'index.html'))}`,
      closingLine(results.tests),
    ];
    console.log(lines.join('\n'));
  }
}

/** Mocha renames a hook for each test that it runs for. */
function frozen(hook: Reported): Reported {
  const [titlePath, fullTitle] = [hook.titlePath(), hook.fullTitle()];
  const { title, type, duration, file, kubeproof } = hook;
  return { title, type, duration, file, kubeproof, titlePath: () => titlePath, fullTitle: () => fullTitle };
}

// Mocha 10 loads a reporter with require() and takes the result for the class.
export { KubeproofReporter as default, KubeproofReporter as 'module.exports' };
