import type { V1PodDisruptionBudgetSpec } from '@kubernetes/client-node';
import { expect } from 'chai';
import { isServing, waitUntil, waitUntilDeleted, type Namespace } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { expectRefusal, startPod } from '../support/pods.js';

/** Waits for the controller's count: until then the API server refuses every eviction. */
async function createBudget(ns: Namespace, spec: V1PodDisruptionBudgetSpec, currentHealthy: number): Promise<void> {
  await ns.apply({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: 'budget' }, spec });
  await waitUntil(
    ns.all('PodDisruptionBudget'),
    ([budget]) => expect(budget?.status).to.include({ observedGeneration: 1, currentHealthy }),
    { description: `the budget counts ${currentHealthy} healthy pods` },
  );
}

async function expectEvicted(ns: Namespace, name: string): Promise<void> {
  await ns.get('Pod', name).evict();
  await waitUntilDeleted(ns.get('Pod', name));
}

async function expectProtected(ns: Namespace, name: string): Promise<void> {
  const pod = ns.get('Pod', name);
  const { details } = await expectRefusal(`evicting ${name}`, pod.evict(), 429, /violate the pod's disruption budget/);
  expect(details?.causes?.[0], 'the cause').to.include({ reason: 'DisruptionBudget' });
  expect(isServing(await pod.get()), `${name} still serves`).to.equal(true);
}

export function disruptionBudgets(scenario: DefineScenario): void {
  const labels = { app: 'web' };

  scenario('a null selector protects nothing', async ({ ns }) => {
    await startPod(ns, 'web', { labels });

    await createBudget(ns, { minAvailable: 1 }, 0);

    await expectEvicted(ns, 'web');
  });

  // In policy/v1beta1 it matched nothing, so a budget that is moved to policy/v1 unchanged starts to protect.
  scenario('an empty selector protects the whole namespace, and no other', async ({ ns, cluster }) => {
    const elsewhere = await cluster.createNamespace();
    await Promise.all([startPod(ns, 'web', { labels }), startPod(ns, 'bare'), startPod(elsewhere, 'web', { labels })]);

    await createBudget(ns, { minAvailable: 2, selector: {} }, 2);

    await expectProtected(ns, 'web');
    await expectProtected(ns, 'bare');
    await expectEvicted(elsewhere, 'web');
  });

  scenario('a budget allows evictions until it is spent', async ({ ns }) => {
    await Promise.all([startPod(ns, 'first', { labels }), startPod(ns, 'second', { labels })]);
    await createBudget(ns, { minAvailable: 1, selector: { matchLabels: labels } }, 2);

    await ns.get('Pod', 'first').evict();

    await expectProtected(ns, 'second');
    await waitUntilDeleted(ns.get('Pod', 'first'));
    await expectProtected(ns, 'second');
  });
}
