import { expect } from 'chai';
import { conditionOf, isFinished } from 'kubeproof';
import { failureCountForgotten } from '../known-bugs.js';
import { failureCountOf, indexOf, isActive } from '../oracle/facts.js';
import { secondsBetween, type JobScenario } from '../support/driven-job.js';

const onExit42 = (action: string) => ({ rules: [{ action, onExitCodes: { operator: 'In', values: [42] } }] });
const ignoringDisruptions = {
  rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }],
};
const indexed = (size: number) => ({ completionMode: 'Indexed', completions: size, parallelism: size });

export function failurePolicyScenarios(scenario: JobScenario): void {
  scenario(
    'podFailurePolicy: an evicted pod is replaced without counting, and a deleted one counts',
    { podFailurePolicy: ignoringDisruptions, backoffLimit: 0 },
    async (job) => {
      const [evicted] = await job.running(1);
      await job.evict(evicted);
      await job.podsOnce(
        'the evicted pod has DisruptionTarget',
        ([pod]) => !!pod && conditionOf(pod, 'DisruptionTarget')?.status === 'True',
      );
      await job.exit(evicted, 1);
      const [deleted] = await job.running(1);
      await job.reports({ active: 1, failed: 0 });

      await job.delete(deleted);
      await job.exit(deleted, 1);
      await job.reaches('Failed', 'BackoffLimitExceeded');
      await job.reports({ failed: 1 });
    },
  );

  scenario(
    'podFailurePolicy: FailJob judges a terminating pod by the exit code that it ends with',
    { podFailurePolicy: onExit42('FailJob') },
    async (job) => {
      const [pod] = await job.running(1);
      await job.delete(pod);
      await job.reports({ failed: 0, terminating: 1 });

      await job.exit(pod, 42);
      await job.reaches('Failed', 'PodFailurePolicy');
    },
  );

  scenario(
    'backoffLimitPerIndex: a replacement carries a raised failure count, and its failure fails only that index',
    { ...indexed(2), backoffLimitPerIndex: 1, podReplacementPolicy: 'Failed' },
    async (job) => {
      const [zero, one] = await job.running(2);
      await job.exit(one, 0);
      await job.exit(zero, 1);
      const [replacement] = await job.running(1);
      expect({ index: indexOf(replacement), failures: failureCountOf(replacement) }).to.eql({ index: 0, failures: 1 });

      await job.exit(replacement, 1);
      await job.reaches('Failed', 'FailedIndexes');
      await job.reports({ failed: 2, failedIndexes: '0', completedIndexes: '1' });
    },
  );

  scenario(
    'backoffLimitPerIndex: each index has a back-off of its own',
    { ...indexed(2), backoffLimitPerIndex: 1 },
    async (job) => {
      for (const pod of await job.running(2)) await job.exit(pod, 1);

      // A shared back-off would be 20 s by now, and the oracle allows each index 10 s.
      const replacements = await job.running(2);
      expect(replacements.map(failureCountOf)).to.eql([1, 1]);
      const pods = await job.podsOnce('both failed pods are replaced', (pods) => pods.length === 4);
      for (const failed of pods.filter(isFinished)) {
        expect(secondsBetween(failed, replacements[indexOf(failed)!]!)).to.be.at.least(10);
      }
    },
  );

  scenario(
    'backoffLimitPerIndex: an index keeps its failure count through a suspension',
    { ...indexed(1), backoffLimitPerIndex: 1, provokes: failureCountForgotten },
    async (job) => {
      const [first] = await job.running(1);
      await job.exit(first, 1);
      const [second] = await job.running(1);
      expect(failureCountOf(second)).to.equal(1);
      await job.reports({ failed: 1 });

      await job.change({ suspend: true });
      await job.podsOnce('no pod is active', (pods) => !pods.some(isActive));
      await job.change({ suspend: false });
      await job.running(1);
    },
  );

  scenario(
    'podFailurePolicy: FailIndex skips the retries, and maxFailedIndexes ends the Job',
    { ...indexed(2), backoffLimitPerIndex: 3, maxFailedIndexes: 0, podFailurePolicy: onExit42('FailIndex') },
    async (job) => {
      const [zero, one] = await job.running(2);
      await job.exit(one, 42);
      await job.reaches('FailureTarget', 'MaxFailedIndexesExceeded');
      await job.reports({ active: 0, terminating: 1, failedIndexes: '1' });

      await job.exit(zero, 0);
      await job.reaches('Failed', 'MaxFailedIndexesExceeded');
    },
  );
}
