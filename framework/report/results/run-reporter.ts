// All that a reporter does, for any runner. An adapter tells it of each test that ends. It prints that at once, and at
// the end of the run prints the failures and writes the reports. One run of a runner is one round of `--repeat`.
import { join, relative, sep } from 'node:path';
import { variable } from '../../os/index.js';
import { indent, type Paint, painter, redactDeeply, SetupError, terminalLine } from '../../text/index.js';
import { closingLine, closingNotes, failureList, passRateTable, testLine } from './console.js';
import type { Status, TestResult } from './model.js';
import { toReportedError } from './reported-error.js';
import { artifactsFolder, clearReports, publishRound, type Round, setupErrorResult } from './store.js';

/** How a test or a hook ended, as its runner saw it. */
export interface Ending extends Pick<TestResult, 'title' | 'file' | 'retries'> {
  state: 'passed' | 'failed' | 'skipped';
  error?: unknown;
  /** The error is that of a hook that comes before a test. */
  inSetup?: boolean;
  durationMs?: number;
  /** What the harness knows of it. */
  facts?: Partial<
    Pick<TestResult, 'skipReason' | 'knownBugs' | 'staleKnownBugs' | 'findings' | 'evidence' | 'durationMs'>
  >;
}

function statusOf({ state, facts, inSetup }: Ending, errorName?: string): Status {
  if (state === 'passed' && facts?.knownBugs?.length) return 'known-bug';
  return state === 'failed' && (inSetup || errorName === 'SetupError') ? 'setup-error' : state;
}

export class RunReporter {
  readonly #folder = artifactsFolder();
  readonly #paint: Paint;
  readonly #round: Omit<Round, 'tests'>;
  readonly #endings = new Map<unknown, () => Ending>();
  #headings: string[] = [];

  constructor(color?: boolean) {
    this.#paint = painter(color);
    const [, number = 1, of = 1] = /^(\d+)\/(\d+)$/.exec(variable('REPEAT') ?? '') ?? [];
    this.#round = { number: Number(number), of: Number(of), startedAt: Date.now() };
    if (this.#round.number === 1) clearReports(this.#folder);
    process.once('exit', this.#exitedEarly);
  }

  /** `read` is called again at the end: hooks add facts to a test, and secrets are learnt, after its verdict. */
  add(key: unknown, read: () => Ending): void {
    // A test can fail after it has passed, by a late error; its first failure stands.
    if (this.#endings.get(key)?.().state === 'failed') return;
    this.#endings.set(key, read);

    const result = this.#resultOf(read());
    const headings = result.title.slice(0, -1);
    const firstNew = headings.findIndex((heading, depth) => heading !== this.#headings[depth]);
    headings.map(terminalLine).forEach((heading, depth) => {
      if (firstNew < 0 || depth < firstNew) return;
      console.log(depth === 0 ? `\n${this.#paint('bold', heading)}` : indent(heading, 2 * depth));
    });
    this.#headings = headings;
    console.log(indent(testLine(result, this.#paint), 2 * headings.length));
  }

  /** `cutShort` says why not all tests have run. */
  finish(cutShort?: string): void {
    process.off('exit', this.#exitedEarly);
    const { number, of } = this.#round;
    const tests = [...this.#endings.values()].map((read) => this.#resultOf(read()));
    if (cutShort) tests.push(setupErrorResult('running the tests', new SetupError(cutShort), number));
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

  readonly #exitedEarly = () => this.finish('the test process exited before all tests had run');

  #resultOf(ending: Ending): TestResult {
    const { title, file, retries } = ending;
    const { evidence, durationMs, skipReason, knownBugs, staleKnownBugs, findings } = ending.facts ?? {};
    const error = ending.state === 'failed' ? toReportedError(ending.error) : undefined;
    return {
      title,
      fullTitle: title.join(' '),
      ...redactDeeply({ skipReason, knownBugs, findings }),
      status: statusOf(ending, error?.name),
      round: this.#round.number,
      durationMs: Math.round(durationMs ?? ending.durationMs ?? 0),
      file: file ? relative(process.cwd(), file) : undefined,
      error,
      retries: retries || undefined,
      staleKnownBugs,
      evidence: evidence && relative(this.#folder, evidence).replaceAll(sep, '/'),
    };
  }
}
