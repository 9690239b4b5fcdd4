import { expect } from 'chai';
import { isApiError, retry, SetupError } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import { noneActiveInBackOff } from '../known-bugs.js';
import type { JobScenario } from '../support/driven-job.js';

const creations = { TerminatingOrFailed: 'recreate_terminating_or_failed', Failed: 'recreate_failed' };

/** A hosted control plane does not show them. kind's must. */
async function skipWithoutMetrics(t: TestContext): Promise<void> {
  if (t.cluster.provider) return;
  await t.cluster.metrics('kube-controller-manager').catch((error: unknown) => {
    if (!(error instanceof SetupError) && !isApiError(error, 401, 403)) throw error;
    t.skip(`needs the controller manager's metrics: ${error.message}`);
  });
}

export function counterScenarios(scenario: JobScenario): void {
  scenario(
    'the counters go on following the pods while a replacement backs off',
    { completions: 3, parallelism: 3, provokes: noneActiveInBackOff },
    async (job) => {
      const [first, second] = await job.running(3);
      await job.reports({ active: 3, ready: 3 });

      // Two failures make a back-off of 20 s, which outlasts the lag on a slow machine too.
      await Promise.all([job.exit(first, 1), job.exit(second, 1)]);
      await job.running(3);
      await job.reports({ active: 3, ready: 3, failed: 2 });
    },
  );

  scenario('ready counts only the active pods that are Ready', {}, async (job, t) => {
    const [pod] = await job.running(1);
    await job.reports({ active: 1, ready: 1 });

    await t.ns.fixture(pod).setReady(false);
    await job.reports({ active: 1, ready: 0 });
  });

  // The metrics are cluster-wide, so only their growth has a lower bound.
  for (const [podReplacementPolicy, reason] of Object.entries(creations)) {
    scenario(
      `${podReplacementPolicy}: the metrics count a replacement as ${reason}, and every kind of sync`,
      { podReplacementPolicy, backoffLimit: 1, suspend: true, before: skipWithoutMetrics },
      async (job, t) => {
        const before = await t.cluster.metrics('kube-controller-manager');
        await job.change({ suspend: false });
        await job.exit(...(await job.running(1)), 1);
        await job.running(1);
        await job.change({ parallelism: 0 });
        await job.reports({ terminating: 1 });
        await job.change({ activeDeadlineSeconds: 1 });
        await job.reaches('FailureTarget');

        await retry.untilSuccess(
          async () => {
            const after = await t.cluster.metrics('kube-controller-manager');
            const expectGrowth = (name: string, labels: Record<string, string>) =>
              expect(after.sum(name, labels), `${name} ${JSON.stringify(labels)}`).to.be.above(
                before.sum(name, labels),
              );
            for (const why of ['new', reason]) expectGrowth('job_controller_job_pods_creation_total', { reason: why });
            for (const action of ['reconciling', 'tracking', 'pods_created', 'pods_deleted']) {
              expectGrowth('job_controller_job_syncs_total', { action });
            }
          },
          { title: "the growth of the controller's metrics" },
        );
      },
    );
  }
}
