import { expect } from 'chai';
import { restartControllerManager } from 'kubeproof/faults';
import { disruptive, useNamespace } from 'kubeproof/mocha';
import { enforceRestricted } from '../../support/index.js';
import { indexOf } from '../oracle/facts.js';
import { runJudged } from '../support/driven-job.js';

export function restartTests(lag: number): void {
  const t = useNamespace({ labels: enforceRestricted });
  const spec = { podReplacementPolicy: 'Failed', completionMode: 'Indexed', completions: 3, parallelism: 2 };

  disruptive(
    'under Failed, it still waits for a terminating pod',
    { needs: { images: true, nodeShell: true, disruption: true }, timeout: 240_000 },
    () =>
      runJudged(t, spec, lag, async (job) => {
        const [zero, one] = await job.running(2);
        await job.delete(zero);
        await job.reports({ active: 1, ready: 1, terminating: 1 });

        await restartControllerManager(t.cluster);
        // The free slot makes the new process choose an index. The lowest one is still taken.
        await job.exit(one, 0);
        const [next] = await job.running(1);
        expect(indexOf(next)).to.equal(2);
        await job.reports({ active: 1, succeeded: 1, failed: 0, terminating: 1 });

        await job.exit(zero, 0);
        await job.reports({ active: 1, succeeded: 2, failed: 0, terminating: 0 });
      }),
  );
}
