import { expect } from 'chai';
import { unlessOverloaded } from '../../support/index.js';
import { indexOf } from '../oracle/facts.js';
import { completionModes, type JobScenario } from '../support/driven-job.js';

export function terminatingScenarios(scenario: JobScenario): void {
  scenario(
    'changing the policy to TerminatingOrFailed replaces a pod that is terminating already',
    { podReplacementPolicy: 'Failed' },
    async (job) => {
      const [old] = await job.running(1);
      await job.delete(old);
      await job.keepsOnly([old]);

      await job.change({ podReplacementPolicy: 'TerminatingOrFailed' });
      await job.running(1);
      await job.reports({ active: 1, failed: 1, terminating: 1 });
    },
  );

  scenario(
    'changing the policy to Failed holds back the next replacement',
    { podReplacementPolicy: 'TerminatingOrFailed' },
    async (job) => {
      const [old] = await job.running(1);
      const changedAt = Date.now();
      await job.change({ podReplacementPolicy: 'Failed' });
      await job.keepsOnly([old], { backOff: 0 });

      await job.delete(old);
      // Nothing shows when the controller has heard of the change. It was given the lag.
      await unlessOverloaded(() => job.keepsOnly([old]), changedAt);
      await job.reports({ active: 0, failed: 0, terminating: 1 });
    },
  );

  scenario(
    'Failed, Indexed: gives a free slot to the next index, not to one whose pod is terminating',
    { podReplacementPolicy: 'Failed', completionMode: 'Indexed', completions: 3, parallelism: 2 },
    async (job) => {
      const [zero, one] = await job.running(2);
      await job.delete(zero);
      await job.exit(one, 0);

      const [next] = await job.running(1);
      expect(indexOf(next)).to.equal(2);
      await job.reports({ active: 1, terminating: 1, failed: 0, completedIndexes: '1' });
    },
  );

  for (const completionMode of completionModes) {
    scenario(
      `Failed, ${completionMode}: a terminating pod that exits with 0 completes the Job`,
      { podReplacementPolicy: 'Failed', completionMode, completions: 1 },
      async (job) => {
        const [pod] = await job.running(1);
        await job.delete(pod);
        await job.reports({ terminating: 1 });

        await job.exit(pod, 0);
        await job.reaches('Complete');
        await job.reports({ succeeded: 1, failed: 0, terminating: 0 });
      },
    );
  }

  for (const code of [0, 1]) {
    scenario(
      `TerminatingOrFailed: a terminating pod that exits with ${code} stays counted as one failure`,
      { podReplacementPolicy: 'TerminatingOrFailed' },
      async (job) => {
        const [pod] = await job.running(1);
        await job.delete(pod);
        await job.reports({ failed: 1, terminating: 1 });

        await job.exit(pod, code);
        await job.reports({ succeeded: 0, failed: 1, terminating: 0 });
      },
    );
  }
}
