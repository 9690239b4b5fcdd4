// What a search says: of one failed trial, of what it covered, and of how to replay a trial.
import { createHash } from 'node:crypto';
import { variable } from '../os/index.js';
import { firstOf, indent, messageOf, plural, shellWord } from '../text/index.js';
import type { RaceFinding, RaceTrial, SearchResult } from './search-types.js';

/** A search for races found some. Its `cause` is that of the first finding. */
export class RaceError extends Error {
  /** The name of the class. */
  override readonly name: string = 'RaceError';
  /** The trials that failed twice, and then those that could not be repeated. */
  readonly findings: readonly RaceFinding[];
  /** What the search covered. */
  readonly result: SearchResult;

  /** @internal */
  constructor(result: SearchResult, note?: string) {
    const findings = [...result.findings, ...result.unconfirmed];
    const [first, ...others] = findings as [RaceFinding, ...RaceFinding[]];
    const once = (finding: RaceFinding): string =>
      result.unconfirmed.includes(finding)
        ? '\n  it failed once, and the search ended or missed its write in the repeats'
        : '';
    const paragraphs = [
      describeFinding(first) + once(first),
      ...others.map((finding) => indent(`also ${describeBriefly(finding)}${once(finding)}`)),
      ...result.unrepeated.map((finding) => indent(`only once, ${describeBriefly(finding)}`)),
      indent(result.summary),
      ...(note ? [indent(note)] : []),
    ];
    super(paragraphs.join('\n\n'), { cause: first.cause });
    this.findings = findings;
    this.result = result;
  }
}

export const describeFinding = ({ message, replay }: RaceFinding): string =>
  `${message.trimEnd()}\n\n  replay: ${replay}`;

export function describeBriefly({ message, replay, evidence }: RaceFinding): string {
  const lines = [
    indent(firstOf(message.split(/\n+/), 4).join('\n')).trimStart(),
    `  replay: ${replay}`,
    evidence && `  evidence: ${evidence}`,
  ];
  return lines.filter(Boolean).join('\n');
}

/** Tells the tests of a run apart, so that a replay needs no pattern for the runner. */
export const tagOf = (title: readonly string[]): string =>
  createHash('sha256').update(title.join('\n')).digest('hex').slice(0, 6);

/** `search` is the test's tag, and which of its searches this is. */
export function findingOf(trial: RaceTrial, cause: Error, search: string, wasReached: boolean): RaceFinding {
  // The test may need these to run at all, or to play the same scenario.
  const settings = { SLOW: variable('SLOW'), SEED: variable('SEED'), RACE: `${search}/${trial.id}` };
  const words = Object.entries(settings).flatMap(([name, value]) =>
    value ? [`KUBEPROOF_${name}=${shellWord(value)}`] : [],
  );
  const what = wasReached ? `with ${trial.title}` : `with no disturbance yet, in the trial with ${trial.title}`;
  return { trial, cause, message: `${what}: ${messageOf(cause)}`, replay: words.join(' ') };
}

export function summarize(result: Omit<SearchResult, 'summary'>, endedBy: string | undefined): string {
  const { trials, passed, findings, known, unrepeated, unconfirmed, unreached, untried } = result;
  const counts: [{ length: number }, string][] = [
    [passed, 'passed'],
    [findings, 'failed'],
    [unconfirmed, 'failed and could not be repeated'],
    [known, 'met a known bug'],
    [unrepeated, 'failed once and not again'],
    [unreached, 'never reached their write'],
    [untried, `were left out${endedBy ? ` by ${endedBy}` : ''}`],
  ];
  const parts = counts.filter(([{ length }]) => length > 0).map(([{ length }, what]) => `${length} ${what}`);
  const covered = trials.length - unreached.length - untried.length;
  const of = `${plural(result.writes.length, 'write')} and the watches of ${result.watches.join(', ') || 'nothing'}`;
  return `covered ${covered} of ${plural(trials.length, 'trial')} on ${of}, with seed ${result.seed}: ${parts.join(', ')}`;
}
