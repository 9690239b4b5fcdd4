import type { V1Pod } from '@kubernetes/client-node';
import { expect } from 'chai';
import { nameOf } from 'kubeproof';
import { indexOf, isTerminating } from '../oracle/facts.js';
import { completionModes, policies, secondsBetween, type JobScenario } from '../support/driven-job.js';

const removals = { deleted: 'delete', evicted: 'evict' } as const;

const identityOf = (pod: V1Pod) => ({ index: indexOf(pod), hostname: pod.spec?.hostname });

export function replacementScenarios(scenario: JobScenario): void {
  scenario('waits 10 s to replace a failed pod, and 20 s after the next failure', {}, async (job) => {
    for (const failed of [1, 2]) {
      const [pod] = await job.running(1);
      await job.exit(pod, 1);
      await job.reports({ failed });
    }

    const [first, second, third] = await job.podsOnce('the third pod exists', (pods) => pods.length === 3);
    expect(secondsBetween(first!, second!)).to.be.at.least(10);
    expect(secondsBetween(second!, third!)).to.be.at.least(20);
  });

  for (const completionMode of completionModes) {
    const spec = { completionMode, completions: 2, parallelism: 1 };

    for (const [removed, remove] of Object.entries(removals)) {
      scenario(
        `Failed, ${completionMode}: replaces a pod that was ${removed} only once it has failed`,
        { ...spec, podReplacementPolicy: 'Failed' },
        async (job) => {
          const [old] = await job.running(1);
          await job[remove](old);
          await job.keepsOnly([old]);
          await job.reports({ active: 0, failed: 0, terminating: 1 });

          await job.exit(old, 1);
          const [replacement] = await job.running(1);
          expect(identityOf(replacement)).to.eql(identityOf(old));
          await job.reports({ active: 1, failed: 1, terminating: 0 });
        },
      );

      scenario(
        `TerminatingOrFailed, ${completionMode}: replaces a pod that was ${removed} while it still terminates`,
        { ...spec, podReplacementPolicy: 'TerminatingOrFailed' },
        async (job) => {
          const [old] = await job.running(1);
          await job[remove](old);
          await job.hasReported({ active: 0, failed: 1, terminating: 1 });

          const [replacement] = await job.running(1);
          expect(identityOf(replacement)).to.eql(identityOf(old));
          await job.podsOnce('only the old pod is terminating', (pods) =>
            expect(pods.filter(isTerminating).map(nameOf)).to.eql([nameOf(old)]),
          );
          await job.reports({ active: 1, failed: 1, terminating: 1 });
        },
      );
    }

    for (const podReplacementPolicy of policies) {
      scenario(
        `${podReplacementPolicy}, ${completionMode}: replaces a pod that fails by itself`,
        { ...spec, podReplacementPolicy },
        async (job) => {
          const [old] = await job.running(1);
          await job.exit(old, 1);

          const [replacement] = await job.running(1);
          expect(identityOf(replacement)).to.eql(identityOf(old));
          await job.reports({ active: 1, failed: 1, terminating: 0 });
        },
      );
    }
  }
}
