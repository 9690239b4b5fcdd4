import type { V1Pod } from '@kubernetes/client-node';
import { expect } from 'chai';
import { isServing, retry, signalContainer, uidOf, waitUntil, type Namespace } from 'kubeproof';
import { disruptive, type DefineScenario, type TestContext } from 'kubeproof/mocha';
import { assertNoFindings, type Finding } from '../../support/index.js';
import { COUNTED_TWICE, knownBugs } from '../known-bugs.js';
import { deleteAndWait, pickNode, startPod } from '../support/pods.js';

const LATENCIES = [
  'kubelet_pod_start_sli_duration_seconds',
  'kubelet_pod_start_total_duration_seconds',
  'kubelet_pod_start_duration_seconds',
];

const statusOf = (pod?: V1Pod) => pod?.status?.containerStatuses?.[0];

async function killAndAwaitRestart(ns: Namespace, pod: V1Pod): Promise<V1Pod> {
  await signalContainer(ns.cluster, pod, 'SIGKILL');
  const isBack = (now: V1Pod) => statusOf(now)?.containerID !== statusOf(pod)?.containerID && isServing(now);
  const description = 'the pod is Ready in a new container';
  return (await waitUntil(ns.ref(pod), (pods) => pods.every(isBack), { description }))[0]!;
}

/** Gives a function that tells how far each latency's count has grown since this call. */
async function countStarts(ns: Namespace, kubelet: string): Promise<() => Promise<number[]>> {
  const before = await ns.cluster.metrics({ kubelet });
  return async () => {
    const now = await ns.cluster.metrics({ kubelet });
    return LATENCIES.map((name) => now.sum(`${name}_count`) - before.sum(`${name}_count`));
  };
}

function miscounts(rule: string, counts: number[], expected: number, what: string): Finding[] {
  return counts.flatMap((count, index) =>
    count === expected ? [] : [{ rule, message: `${LATENCIES[index]} counted ${what} ${count} times` }],
  );
}

export function containerRestarts(scenario: DefineScenario): void {
  scenario("a container killed behind the kubelet's back is noticed and restarted", async ({ ns }) => {
    const pod = await startPod(ns, 'web');

    const restarted = await killAndAwaitRestart(ns, pod);

    expect(uidOf(restarted), 'the pod').to.equal(uidOf(pod));
    expect(statusOf(restarted)?.restartCount, 'restarts').to.equal(1);
    const killed = { exitCode: 137, containerID: statusOf(pod)?.containerID };
    expect(statusOf(restarted)?.lastState?.terminated, 'the last state').to.include(killed);
    expect(await ns.fixture(restarted).info()).to.include({ pod: 'web' });
  });

  scenario('with restartPolicy Never, a killed container is noticed and fails its pod', async ({ ns, cluster }) => {
    const pod = await startPod(ns, 'web', { restartPolicy: 'Never' });

    await signalContainer(cluster, pod, 'SIGKILL');

    const [failed] = await waitUntil(ns.get('Pod', 'web'), ([now]) => now?.status?.phase === 'Failed', {
      description: 'the pod has failed',
    });
    expect(statusOf(failed)?.restartCount, 'restarts').to.equal(0);
    expect(statusOf(failed)?.state?.terminated, 'the state').to.include({ exitCode: 137 });
  });
}

export function startLatency(t: TestContext): void {
  // Alone, because the counts are the whole node's.
  disruptive('Lifecycle events: the start latency counts a new pod once, and not its restarts', async () => {
    const nodeName = await pickNode(t.cluster);
    const growth = await countStarts(t.ns, nodeName);

    const pod = await startPod(t.ns, 'web', { nodeName });
    await retry.untilSuccess(async () => expect(await growth(), LATENCIES.join(', ')).not.to.include(0), {
      title: 'the kubelet counting the start',
    });
    const started = await growth();
    await killAndAwaitRestart(t.ns, pod);
    // The kubelet counts what its watch shows it. Once it has acted on the deletion, it has seen the restart.
    await deleteAndWait(t.ns.get('Pod', 'web'));
    const since = (await growth()).map((count, index) => count - (started[index] ?? 0));

    const findings = [
      ...miscounts('start-counted-once', started, 1, 'one new pod'),
      ...miscounts('restart-not-counted', since, 0, 'a restart'),
    ];
    assertNoFindings(t, findings, { known: knownBugs, expect: [COUNTED_TWICE] });
  });
}
