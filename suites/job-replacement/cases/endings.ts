import { expect } from 'chai';
import { nameOf } from 'kubeproof';
import { isLive, isTracked } from '../oracle/facts.js';
import type { JobScenario } from '../support/driven-job.js';

const twoIndexes = { completionMode: 'Indexed', completions: 2, parallelism: 2 };
const successRules = { 'a named index': { succeededIndexes: '1' }, 'a count': { succeededCount: 1 } };

export function endingScenarios(scenario: JobScenario): void {
  scenario(
    'SuccessCriteriaMet comes first, and Complete only when no pod is terminating',
    { podReplacementPolicy: 'TerminatingOrFailed' },
    async (job) => {
      const [old] = await job.running(1);
      await job.delete(old);
      const [replacement] = await job.running(1);
      await job.exit(replacement, 0);
      await job.reaches('SuccessCriteriaMet', 'CompletionsReached');
      await job.staysUnfinished();

      await job.exit(old, 1);
      await job.reaches('Complete', 'CompletionsReached');
      await job.reports({ succeeded: 1, failed: 1, terminating: 0 });
    },
  );

  scenario(
    'FailureTarget comes first, and Failed only when no pod is terminating',
    { completions: 2, parallelism: 2, backoffLimit: 0 },
    async (job) => {
      const [failing, bystander] = await job.running(2);
      await job.exit(failing, 1);
      await job.reaches('FailureTarget', 'BackoffLimitExceeded');
      await job.staysUnfinished();

      await job.exit(bystander, 0);
      await job.reaches('Failed', 'BackoffLimitExceeded');
      await job.reports({ succeeded: 0, failed: 2, terminating: 0 });
    },
  );

  scenario('a deadline fails the Job, once its pod has ended', { podReplacementPolicy: 'Failed' }, async (job) => {
    const [pod] = await job.running(1);
    await job.change({ activeDeadlineSeconds: 5 });
    await job.reaches('FailureTarget', 'DeadlineExceeded');
    await job.reports({ active: 0, failed: 1, terminating: 1 });

    await job.exit(pod, 0);
    await job.reaches('Failed', 'DeadlineExceeded');
  });

  for (const [what, rule] of Object.entries(successRules)) {
    scenario(
      `successPolicy: ${what} ends the Job, and the pod that is left over does not count as failed`,
      { ...twoIndexes, podReplacementPolicy: 'Failed', successPolicy: { rules: [rule] } },
      async (job) => {
        const [zero, one] = await job.running(2);
        await job.exit(one, 0);
        await job.reaches('SuccessCriteriaMet', 'SuccessPolicy');
        await job.reports({ active: 0, terminating: 1 });

        await job.exit(zero, 1);
        await job.reaches('Complete', 'SuccessPolicy');
        await job.reports({ succeeded: 1, failed: 0, completedIndexes: '1' });
      },
    );
  }

  // Every scenario ends with a deletion in the background, under the oracle.
  for (const propagation of ['Foreground', 'Orphan'] as const) {
    scenario(
      `deleting a Job with ${propagation} propagation leaves no finalizer, even on a terminating pod`,
      { podReplacementPolicy: 'Failed' },
      async (job) => {
        const [terminating] = await job.running(1);
        await job.delete(terminating);
        await job.podsOnce('the terminating pod still has its finalizer', (pods) =>
          expect(pods.filter(isTracked)).to.have.length(1),
        );

        await job.deleteJob(propagation);
        const pods = await job.podsOnce('no pod has the tracking finalizer', (pods) =>
          expect(pods.filter(isTracked).map(nameOf)).to.eql([]),
        );
        expect(pods.filter(isLive)).to.have.length(1);
      },
    );
  }
}
