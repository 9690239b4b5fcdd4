import type { V1Job } from '@kubernetes/client-node';
import { join, retry, type Namespace, type Resource, type View } from 'kubeproof';
import { checkArguments, checkSettings, isRecord, optionsOf, satisfying } from '#arguments';
import * as v from 'valibot';
import { schemas } from '../../support/index.js';
import { defaultLag, judgeJobs, type JobFinding, type JobState } from '../oracle/index.js';

/** A namespace's Jobs and pods, as they have changed since `recordJobs`. */
export interface JobRecording extends Resource {
  /** What the oracle finds in everything so far. Violations that are still within the lag are waited out. */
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
  const jobs = ns.fetch<V1Job>({ apiVersion: 'batch/v1', kind: 'Job' });
  const view = await join({ jobs, pods: ns.pods() }, (sets) => sets);
  return {
    async findings() {
      checkArguments('recording.findings', arguments, {});
      return decidedFindings(view, lag);
    },
    close: () => view.close(),
    [Symbol.asyncDispose]: () => view.close(),
  };
}

export async function decidedFindings(view: View<JobState['value']>, lag: number): Promise<JobFinding[]> {
  const judge = async () => {
    const end = Date.now();
    return judgeJobs(await view.states(), { lag, end });
  };
  let verdict = await judge();
  // Later violations are not this call's business: a busy Job always has some.
  const cutoff = Date.now();
  const decided = () => verdict.pending.every(({ time }) => time > cutoff);
  if (decided()) return verdict.findings;
  await retry.until(
    async () => {
      verdict = await judge();
      return decided();
    },
    { delay: 500, timeout: lag + 60_000 },
  );
  return verdict.findings;
}
