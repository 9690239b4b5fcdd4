import type { V2HorizontalPodAutoscaler } from '@kubernetes/client-node';
import { expect } from 'chai';
import { createServiceAccount, nameOf, record, waitUntilReady, type Fetch, type Namespace } from 'kubeproof';
import type { DefineScenario, TestContext } from 'kubeproof/mocha';
import { podManifest } from '../support/pods.js';
import { startBackend } from '../support/programs.js';

const [group, version] = ['custom.metrics.k8s.io', 'v1beta2'];

/** A Deployment with one pod for each load, and an autoscaler that aims at an average of `target`. New pods have none. */
async function autoscaledApp(
  ns: Namespace,
  name: string,
  { loads, target }: { loads: number[]; target: number },
): Promise<Fetch<V2HorizontalPodAutoscaler>> {
  const labels = { app: name };
  const workload = { apiVersion: 'apps/v1', kind: 'Deployment' };
  const autoscaler = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' };
  const template = { metadata: { labels }, spec: (await podManifest(ns, name)).spec };
  const pods = { metric: { name: 'load' }, target: { type: 'AverageValue', averageValue: String(target) } };
  await ns.apply([
    { ...workload, metadata: { name }, spec: { replicas: loads.length, selector: { matchLabels: labels }, template } },
    {
      ...autoscaler,
      metadata: { name },
      spec: { scaleTargetRef: { ...workload, name }, maxReplicas: 6, metrics: [{ type: 'Pods', pods }] },
    },
  ]);
  const ready = await waitUntilReady(ns.pods(labels), { count: loads.length });
  for (const [index, pod] of ready.entries()) {
    await ns.ref(pod).patch({ metadata: { annotations: { 'kubeproof.test/load': `${loads[index]}` } } });
  }
  return ns.get('HorizontalPodAutoscaler', name);
}

/** A cluster has room for one adapter, and replacing somebody's would blind their autoscalers. */
async function skipIfCustomMetricsAreServed(t: TestContext): Promise<void> {
  const taken = (await t.cluster.all('APIService').list()).map(nameOf).find((name) => name.endsWith(`.${group}`));
  if (taken) t.skip(`needs to serve ${group}, and the cluster already has the APIService ${taken}`);
}

/** An unavailable APIService blocks the deletion of every namespace, so it comes after its server and goes before it. */
async function serveCustomMetrics(ns: Namespace): Promise<void> {
  const serviceAccountName = 'custom-metrics';
  const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['list'] }];
  await createServiceAccount(ns, serviceAccountName, { rules });
  const backend = await startBackend(ns, 'custom-metrics', { serviceAccountName, env: { POD_NAMESPACE: ns.name } });
  const kind = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' };
  const spec = { ...backend, group, version, groupPriorityMinimum: 100, versionPriority: 100 };
  await waitUntilReady(await ns.cluster.create({ ...kind, metadata: { name: `${version}.${group}` }, spec }));
}

const decisionOf = ([autoscaler]: V2HorizontalPodAutoscaler[]) => ({
  average: autoscaler?.status?.currentMetrics?.[0]?.pods?.current.averageValue,
  replicas: autoscaler?.status?.desiredReplicas ?? 0,
});

export function autoscaling(scenario: DefineScenario): void {
  scenario('an HPA scales on the average of a Pods metric, and not on one busy pod', async (t) => {
    await skipIfCustomMetricsAreServed(t);
    // By the average, the first needs 3 pods and the second 2. By the maximum or the sum, both would get 4 or more.
    const [overloaded, lopsided] = await Promise.all([
      autoscaledApp(t.ns, 'overloaded', { loads: [5, 25], target: 10 }).then(record),
      autoscaledApp(t.ns, 'lopsided', { loads: [2, 18], target: 10 }).then(record),
    ]);

    await serveCustomMetrics(t.ns);

    await overloaded.eventually((now) => expect(decisionOf(now)).to.deep.equal({ average: '15', replicas: 3 }), {
      description: 'an average of 15 calls for 3 replicas',
    });
    await lopsided.eventually((now) => expect(decisionOf(now)).to.deep.equal({ average: '10', replicas: 2 }), {
      description: 'an average of 10 calls for 2 replicas',
    });
    await waitUntilReady(t.ns.pods('app=overloaded'), { count: 3 });
    await waitUntilReady(t.ns.pods('app=lopsided'), { count: 2 });
    await overloaded.never((now) => decisionOf(now).replicas > 3, { description: 'it wants more than 3 replicas' });
    await lopsided.never((now) => decisionOf(now).replicas > 2, { description: 'it wants more than 2 replicas' });
  });
}
