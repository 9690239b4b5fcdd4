import type { V1Pod } from '@kubernetes/client-node';
import { expect } from 'chai';
import {
  isFinished,
  record,
  retry,
  signalContainer,
  uidOf,
  waitUntil,
  waitUntilCondition,
  waitUntilDeleted,
  waitUntilReady,
  type Cluster,
  type Namespace,
} from 'kubeproof';
import { disruptive, type DefineScenario, type TestContext } from 'kubeproof/mocha';
import { unlessOverloaded } from '../../support/index.js';
import { lastComparison, lastingMismatch, type Comparison } from '../oracle/index.js';
import { createPod, deleteAndWait, GATED, nodeOf, startPod, whenUnschedulable } from '../support/pods.js';

async function compareOnce(cluster: Cluster, scheduler: V1Pod): Promise<Comparison> {
  const readLog = () => cluster.namespace('kube-system').logs(scheduler);
  const earlier = lastComparison(await readLog());
  await signalContainer(cluster, scheduler, 'SIGUSR2');
  const readNew = async () => {
    const comparison = lastComparison(await readLog());
    if (!comparison || comparison.stamp === earlier?.stamp) throw new Error('the scheduler has logged no new dump');
    return comparison;
  };
  return retry.untilSuccess(readNew, { title: "the scheduler's comparison" });
}

/** Has each scheduler compare its cache with its informers. */
async function compareSchedulerCaches(cluster: Cluster): Promise<Comparison[]> {
  const schedulers = await waitUntilReady(cluster.pods('kube-system', 'component=kube-scheduler'));
  const compare = async (pod: V1Pod) =>
    lastingMismatch(await compareOnce(cluster, pod), await compareOnce(cluster, pod));
  return Promise.all(schedulers.map(compare));
}

const HOST = 'kubernetes.io/hostname';

const sameNodeAs = (matchLabels: Record<string, string>) => ({
  requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector: { matchLabels }, topologyKey: HOST }],
});

/** Pods that are deleted at every stage: gated, unschedulable, just bound and running. */
async function churn(ns: Namespace): Promise<void> {
  const labels = { app: 'churn' };
  for (const round of [1, 2, 3]) {
    await startPod(ns, `running-${round}`, { labels });
    await whenUnschedulable(await createPod(ns, `stuck-${round}`, { labels, nodeSelector: { [HOST]: 'nowhere' } }));
    await createPod(ns, `gated-${round}`, { labels, ...GATED });
    await Promise.all(['a', 'b', 'c', 'd'].map((name) => createPod(ns, `brief-${round}${name}`, { labels })));
    await ns.pods(labels).delete({ gracePeriodSeconds: round % 2 });
  }
  await waitUntilDeleted(ns.pods(labels));
}

export function affinity(scenario: DefineScenario, lag: number): void {
  scenario('a pod pending on affinity is scheduled promptly when its peer appears', async ({ ns }) => {
    const labels = { app: 'peer' };
    const follower = await createPod(ns, 'follower', { affinity: { podAffinity: sameNodeAs(labels) } });
    expect(await whenUnschedulable(follower)).to.include("didn't match pod affinity rules");

    const [peer] = await waitUntilCondition(await createPod(ns, 'peer', { labels }), 'PodScheduled');

    // A scheduler that misses the event looks again only after five minutes.
    const [placed] = await unlessOverloaded(() =>
      waitUntil(follower, ([pod]) => Boolean(pod?.spec?.nodeName), { description: 'the pod has a node', timeout: lag }),
    );
    expect(placed?.spec?.nodeName).to.equal(peer?.spec?.nodeName);
  });

  scenario('anti-affinity keeps pods on different nodes, and one too many pending', async ({ ns, cluster }) => {
    const labels = { app: 'rival' };
    const nodes = cluster.nodeNames.slice(0, 2);
    const nodeSelectorTerms = [{ matchExpressions: [{ key: HOST, operator: 'In', values: nodes }] }];
    const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
    const affinity = { nodeAffinity, podAntiAffinity: sameNodeAs(labels) };
    const rival = { labels, affinity, tolerations: [{ operator: 'Exists' }] };
    const history = await record(ns.pods(labels));
    // A pod that has finished no longer repels others.
    const taken = (pods: V1Pod[]) => pods.filter((pod) => nodeOf(pod) && !isFinished(pod)).map(nodeOf);

    expect(taken(await Promise.all(nodes.map((_, n) => startPod(ns, `rival-${n}`, rival))))).to.have.members(nodes);
    const extra = await createPod(ns, 'extra', rival);
    expect(await whenUnschedulable(extra)).to.match(/anti-affinity rules/);
    await deleteAndWait(ns.get('Pod', 'rival-0'));

    await unlessOverloaded(() =>
      waitUntil(ns.pods(labels), (pods) => expect(taken(pods)).to.have.members(nodes), {
        description: 'each node has one rival again',
        timeout: lag,
      }),
    );
    await history.always((pods) => new Set(taken(pods)).size === taken(pods).length, {
      description: 'no two rivals share a node',
    });
  });
}

export function schedulerCache(t: TestContext): void {
  disruptive('Scheduling: after churn, the cache comparer reports no missed or redundant pod', async () => {
    const survivor = await startPod(t.ns, 'survivor');
    await whenUnschedulable(await createPod(t.ns, 'queued', { nodeSelector: { [HOST]: 'nowhere' } }));
    // The comparer counts another scheduler's pending pod as missed. That shows that its silence means something.
    await createPod(t.ns, 'foreign', { schedulerName: 'somebody-else' });

    await churn(t.ns);

    const comparisons = await compareSchedulerCaches(t.cluster);
    const foreign = (await t.cluster.all('Pod').list()).filter(
      ({ spec }) => !spec?.nodeName && spec?.schedulerName !== 'default-scheduler',
    );
    for (const { missed, redundant, cached } of comparisons) {
      expect(missed, "missed pods, which must be only other schedulers'").to.have.members(foreign.map(uidOf));
      expect(redundant, 'redundant pods').to.deep.equal([]);
      expect(cached, 'cached pods').to.include(uidOf(survivor));
    }
  });
}
