import { expect } from 'chai';
import { stuckAfterResume } from '../known-bugs.js';
import { indexOf, isTerminating } from '../oracle/facts.js';
import { policies, type JobScenario } from '../support/driven-job.js';

export function suspensionScenarios(scenario: JobScenario): void {
  scenario('a Job that is created suspended has no pods until it is resumed', { suspend: true }, async (job) => {
    await job.reaches('Suspended');
    await job.keepsOnly([], { backOff: 0 });

    await job.change({ suspend: false });
    await job.running(1);
    await job.reports({ active: 1, ready: 1 });
  });

  scenario(
    'Failed: a resumed Job waits for the pod that its suspension deleted',
    { podReplacementPolicy: 'Failed', provokes: stuckAfterResume },
    async (job) => {
      const [old] = await job.running(1);
      await job.change({ suspend: true });
      await job.reaches('Suspended');
      await job.reports({ active: 0, failed: 0, terminating: 1 });

      await job.change({ suspend: false });
      await job.keepsOnly([old], { backOff: 0 });
      await job.exit(old, 1);
      await job.running(1);
    },
  );

  scenario(
    'TerminatingOrFailed: a resumed Job runs beside the pod that its suspension deleted',
    { podReplacementPolicy: 'TerminatingOrFailed' },
    async (job) => {
      await job.running(1);
      await job.change({ suspend: true });
      await job.reaches('Suspended');
      await job.reports({ active: 0, failed: 0, terminating: 1 });

      await job.change({ suspend: false });
      await job.running(1);
      await job.podsOnce('the old pod is still terminating', (pods) =>
        expect(pods.filter(isTerminating)).to.have.length(1),
      );
    },
  );

  for (const podReplacementPolicy of policies) {
    scenario(
      `${podReplacementPolicy}: a pod that is scaled away counts as terminating, and never as failed`,
      { podReplacementPolicy, completions: 2, parallelism: 2 },
      async (job) => {
        await job.running(2);
        await job.change({ parallelism: 1 });
        await job.reports({ active: 1, failed: 0, terminating: 1 });

        const pods = await job.podsOnce('the surplus pod is terminating', (pods) => pods.some(isTerminating));
        await job.exit(pods.find(isTerminating)!, 1);
        await job.reports({ active: 1, failed: 0, terminating: 0 });
      },
    );
  }

  scenario(
    'Failed, Indexed: an index that is scaled away and back waits for its old pod',
    { podReplacementPolicy: 'Failed', completionMode: 'Indexed', completions: 2, parallelism: 2 },
    async (job) => {
      const [zero, one] = await job.running(2);
      await job.change({ completions: 1, parallelism: 1 });
      await job.reports({ active: 1, terminating: 1 });
      await job.change({ completions: 2, parallelism: 2 });
      await job.keepsOnly([zero, one], { backOff: 0 });

      await job.exit(one, 1);
      expect((await job.running(2)).map(indexOf)).to.eql([0, 1]);
      await job.reports({ active: 2, failed: 0, terminating: 0 });
    },
  );
}
