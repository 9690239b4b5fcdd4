// All that a reporter does, for any runner. An adapter tells it of each test that ends. It prints that at once, and at
// the end of the run prints the failures and writes the reports. One run of a runner is one round of `--repeat`.
import { join, relative, resolve, sep } from 'node:path';
import { variable, variables } from '../../os/index.js';
import {
  checkSettings,
  indent,
  is,
  optionsOf,
  type Paint,
  painter,
  redactDeeply,
  SEARCH_NOTE,
  SetupError,
  terminalLine,
} from '../../text/index.js';
import { artifactsFolder } from '../artifacts.js';
import { closingLine, closingNotes, failureList, passRateTable, testLine } from './console.js';
import type { Status, TestResult } from './model.js';
import { toReportedError } from './reported-error.js';
import { clearReports, publishRound, type Round, setupErrorResult } from './store.js';

/** How a test or a hook ended, as its runner saw it. */
export interface Ending extends Pick<TestResult, 'title' | 'file' | 'retries'> {
  state: 'passed' | 'failed' | 'skipped';
  error?: unknown;
  /** The error is that of a hook that comes before a test. */
  inSetup?: boolean;
  durationMs?: number;
  /** What the harness knows of it. */
  facts?: Partial<
    Pick<TestResult, 'skipReason' | 'knownBugs' | 'staleKnownBugs' | 'findings' | 'notes' | 'evidence' | 'durationMs'>
  >;
}

function statusOf({ state, facts, inSetup }: Ending, errorName?: string): Status {
  if (state === 'passed' && facts?.knownBugs?.length) return 'known-bug';
  return state === 'failed' && (inSetup || errorName === 'SetupError') ? 'setup-error' : state;
}

/** The options of the reporter, under any runner. */
export interface ReporterOptions {
  /** The folder for the reports and the evidence. By default it is `KUBEPROOF_ARTIFACTS`, or else `artifacts`. */
  artifacts?: string;
}

/** Call it before the runner starts its workers: their evidence finds the folder through the environment. */
export function applyReporterOptions(options: ReporterOptions | undefined): void {
  checkSettings("kubeproof's reporter", options, optionsOf({ artifacts: is.name }), 'options');
  Object.assign(process.env, variables({ ARTIFACTS: options?.artifacts && resolve(options.artifacts) }));
  Object.assign(process.env, variables({ REPORT: artifactsFolder() }));
}

function thisRound(): Omit<Round, 'tests'> {
  const text = variable('REPEAT') ?? '1/1';
  const [, number = 0, of = 0] = (/^(\d+)\/(\d+)$/.exec(text) ?? []).map(Number);
  if (number >= 1 && number <= of) return { number, of, startedAt: Date.now() };
  throw new SetupError(`KUBEPROOF_REPEAT is "${text}"`, 'give the round and the number of rounds, such as 2/3');
}

/** Each search leaves a replay that is another's alone, so only the whole run shows that none took it. */
function missedReplay(tests: TestResult[]): string | undefined {
  const tookIt = ({ error, notes = [] }: TestResult) => error ?? notes.some((note) => note.startsWith(SEARCH_NOTE));
  if (!variable('RACE')?.trim() || tests.some(tookIt)) return undefined;
  return 'KUBEPROOF_RACE names no search that ran; select its test under the title that it had, or unset the variable';
}

const SKIPS_SHOWN = 2;

export class RunReporter {
  readonly #folder = artifactsFolder();
  readonly #paint: Paint;
  readonly #round = thisRound();
  readonly #endings = new Map<unknown, () => Ending>();
  #headings: string[] = [];
  /** The latest tests, if they were skipped in one group for one reason. */
  #skips = { alike: '', count: 0 };

  constructor(color?: boolean) {
    this.#paint = painter(color);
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
    const alike = result.status === 'skipped' && result.skipReason ? JSON.stringify([headings, result.skipReason]) : '';
    if (alike !== this.#skips.alike) this.#endSkips(alike);
    if (alike && ++this.#skips.count > SKIPS_SHOWN) return;

    const firstNew = headings.findIndex((heading, depth) => heading !== this.#headings[depth]);
    headings.map(terminalLine).forEach((heading, depth) => {
      if (firstNew < 0 || depth < firstNew) return;
      console.log(depth === 0 ? `\n${this.#paint('bold', heading)}` : indent(heading, 2 * depth));
    });
    this.#headings = headings;
    console.log(indent(testLine(result, this.#paint), 2 * headings.length));
  }

  /**
   * `undoError` is why `setup` could not be undone, and `cutShort` why not all tests have run. Returns false if the run
   * must be red whatever its tests did.
   */
  finish(undoError?: Error, cutShort?: string): boolean {
    if (undoError) this.add(undoError, () => ({ title: ['the clean-up of setup'], state: 'failed', error: undoError }));
    this.#endSkips();
    process.off('exit', this.#exitedEarly);
    const { number, of } = this.#round;
    const tests = [...this.#endings.values()].map((read) => this.#resultOf(read()));
    cutShort ??= missedReplay(tests);
    if (cutShort) tests.push(setupErrorResult('running the tests', new SetupError(cutShort), number));
    console.log(['', ...failureList(tests, this.#paint)].join('\n'));

    const results = publishRound(this.#folder, { ...this.#round, tests });
    if (results.unwritten) console.log(failureList([results.unwritten], this.#paint).join('\n'));
    const lines = [
      ...(of > 1 ? passRateTable(results, this.#paint) : []),
      ...closingNotes(results.tests),
      ...(results.unwritten ? [] : [`Report: ${relative(process.cwd(), join(this.#folder, 'index.html'))}`]),
      closingLine(results.tests),
    ];
    console.log(number < of ? `Round ${number} of ${of} is done.` : lines.join('\n'));
    return !undoError && !cutShort && !results.unwritten;
  }

  #endSkips(alike = ''): void {
    const more = this.#skips.count - SKIPS_SHOWN;
    if (more > 0) console.log(indent(`- and ${more} more, for the same reason`, 2 * this.#headings.length));
    this.#skips = { alike, count: 0 };
  }

  readonly #exitedEarly = (code: number) => {
    this.finish(undefined, 'the test process exited before all tests had run');
    if (code === 0) process.exitCode = 2;
  };

  #resultOf(ending: Ending): TestResult {
    const { title, file, retries } = ending;
    const { evidence, durationMs, skipReason, knownBugs, staleKnownBugs, findings, notes } = ending.facts ?? {};
    const error = ending.state === 'failed' ? toReportedError(ending.error) : undefined;
    return {
      title,
      fullTitle: title.join(' '),
      ...redactDeeply({ skipReason, knownBugs, findings, notes }),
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
