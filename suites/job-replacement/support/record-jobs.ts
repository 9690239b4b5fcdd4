import { join, retry, type Namespace, type Resource, type View } from 'kubeproof';
import { checkArguments, checkSettings, isRecord, optionsOf, satisfying } from '#arguments';
import * as v from 'valibot';
import { assertConclusive, schemas, WAIT_FOR_CALM } from '../../support/index.js';
import { defaultLag, judgeJobs, type JobFinding, type JobOracleOptions, type JobState } from '../oracle/index.js';

/** A namespace's Jobs and pods, as they have changed since `recordJobs`. */
export interface JobRecording extends Resource {
  /**
   * What the oracle finds in everything so far. Violations that are still within the lag are waited out. It rejects with
   * an `InconclusiveError` if overload may explain all that was found.
   */
  findings(): Promise<JobFinding[]>;
}

/** Records a namespace's Jobs and pods for the oracle. Call it before the Jobs are created. */
export async function recordJobs(ns: Namespace, options: { lag?: number } = {}): Promise<JobRecording> {
  checkArguments('recordJobs', arguments, {
    ns: satisfying((value) => isRecord(value) && 'cluster' in value && 'pods' in value, 'a namespace, such as t.ns'),
    options: optionsOf({ lag: v.unknown() }),
  });
  const { lag = defaultLag } = options;
  checkSettings('recordJobs()', lag, schemas.lag, 'options.lag');
  const view = await join({ jobs: ns.all('Job'), pods: ns.pods() }, (sets) => sets);
  return {
    async findings() {
      checkArguments('recording.findings', arguments, {});
      const findings = await decidedFindings(view, { lag }, () => true);
      assertConclusive(findings);
      return findings;
    },
    close: () => view.close(),
    [Symbol.asyncDispose]: () => view.close(),
  };
}

/** Waits out the violations that are within the lag. One that `matters` and is in doubt is also watched for a calm stretch. */
export async function decidedFindings(
  view: View<JobState['value']>,
  { lag, delays }: { lag: number; delays?: () => JobOracleOptions['delays'] },
  matters: (finding: JobFinding) => boolean = () => false,
): Promise<JobFinding[]> {
  const judge = async () => {
    const end = Date.now();
    return judgeJobs(await view.states(), { lag, end, delays: delays?.() });
  };
  let verdict = await judge();
  // Later violations are not this call's business: a busy Job always has some.
  const cutoff = Date.now();
  const isInDoubt = (finding: JobFinding) => finding.ongoing && finding.overload && matters(finding);
  const undecided = () => {
    const doubtful = Date.now() < cutoff + lag + WAIT_FOR_CALM ? verdict.findings.filter(isInDoubt) : [];
    return [...verdict.pending, ...doubtful].find(({ time }) => time <= cutoff);
  };
  if (!undecided()) return verdict.findings;
  const decide = async () => {
    verdict = await judge();
    const open = undecided();
    if (open) throw new Error(`still undecided: ${open.message}`);
    return verdict.findings;
  };
  return retry.untilSuccess(decide, {
    title: "the oracle's verdict on the Job",
    delay: 500,
    timeout: lag + WAIT_FOR_CALM + 60_000,
  });
}
