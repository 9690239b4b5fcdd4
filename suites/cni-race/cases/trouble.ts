import assert from 'node:assert/strict';
import type { V1Pod } from '@kubernetes/client-node';
import { conditionOf, isServing, uidOf, waitUntil } from 'kubeproof';
import { restartNode, taintNode } from 'kubeproof/faults';
import { repairsOnlyOnce } from '../known-bugs.js';
import type { Driver } from '../support/driver.js';
import { mendingMode, type Case } from '../support/race.js';

const containersOf = (pod: V1Pod) => pod.status?.containerStatuses ?? [];

/** A restarted node's pods keep their old statuses for a while, so Ready alone proves nothing. */
const runsAgain = (before: V1Pod) => (pod: V1Pod) =>
  containersOf(pod).some((now, index) => now.ready && now.containerID !== containersOf(before)[index]?.containerID);

export const crowdCase = (driver: Driver): Case => ({
  title: 'twenty pods that race the installer all end up redirected',
  modes: [mendingMode(driver)],
  async run(race) {
    const web = await race.create.deployment('web');
    await race.broken(web); // However the race goes, one pod has lost it.
    await Promise.all([race.t.ns.get('Deployment', 'web').scale(20), race.start({ modes: [mendingMode(driver)] })]);
    await race.ready(web, 20);
  },
});

export const troubleCases = (driver: Driver): Case[] => [
  {
    title: 'a repaired pod whose sandbox is made again without the plugin is repaired again',
    modes: ['repair'],
    provokes: [repairsOnlyOnce],
    slow: true,
    needs: { kind: true },
    async run(race) {
      await race.start({ modes: ['repair'] });
      const web = await race.create.unluckyPod('web');
      const before = await race.ready(web);
      const failures = await race.failuresOf(before);
      assert.notEqual(failures, 0, 'it was never broken');

      await race.killSandbox(before);
      const after = await race.podOnce(web, 'the pod is Ready in a new sandbox', runsAgain(before));
      assert.ok((await race.failuresOf(after)) > failures, 'its new sandbox was never broken');
      assert.equal(uidOf(await race.ready(web)), uidOf(before));
    },
  },
  {
    title: 'a failing plugin holds the pod back, and it recovers with no repair',
    modes: ['delete'],
    needs: { kind: true },
    async run(race) {
      await race.start({ modes: ['delete'] });
      const fault = await race.system.breakPlugin();
      const web = await race.create.pod('web');
      await waitUntil(
        race.events,
        (all) =>
          all.some(
            ({ reason, involvedObject }) => reason === 'FailedCreatePodSandBox' && involvedObject.name === 'web',
          ),
        { description: 'pod web has the event FailedCreatePodSandBox' },
      );
      await race.history.never((pods) => pods.some((pod) => pod.status?.podIP), { description: 'the pod has an IP' });

      await fault.close();
      assert.equal(race.restartsOf(await race.ready(web)), 0, 'its validation failed at first');
    },
  },
  {
    title: "a Job's pod with restartPolicy Never fails undetected, and the Job's next pod is redirected",
    modes: ['delete'],
    async run(race) {
      const work = await race.create.job('work');
      const failed = await race.podOnce(
        work,
        "the Job's first pod has failed",
        (pod) => pod.status?.phase === 'Failed',
      );
      assert.equal(race.validationOf(failed)?.state?.terminated?.exitCode, driver.contract.validation.exitCode);

      await race.start({ modes: ['delete'] });
      await race.leftAlone(failed);
      await race.podOnce(work, "the Job's next pod is Ready", isServing);
    },
  },
  {
    title: 'the not-ready taint keeps pods off the node until the plugin is there',
    disruptive: true,
    skip: !driver.taint && 'the system does not remove a not-ready taint',
    async run(race) {
      const key = driver.taint!;
      await taintNode(race.t.cluster, race.node, { key, effect: 'NoSchedule' });
      const web = await race.create.pod('web');
      await race.podOnce(
        web,
        'the pod is Unschedulable',
        (pod) => conditionOf(pod, 'PodScheduled')?.reason === 'Unschedulable',
      );

      await race.start({ modes: [], untaint: true });
      assert.equal(race.restartsOf(await race.ready(web)), 0, 'its validation failed at first');
      const node = await race.t.cluster.get('Node', race.node).get();
      assert.ok(!node.spec?.taints?.some((left) => left.key === key), 'the taint is still there');
    },
  },
  {
    title: 'after a node restart, its pods are redirected again',
    disruptive: true,
    slow: true,
    needs: { kind: true, nodes: 2 },
    modes: [mendingMode(driver)],
    async run(race) {
      const mode = mendingMode(driver);
      await race.start({ modes: [mode] });
      const web = await race.create.deployment('web');
      const [before, agent] = [await race.ready(web), await race.system.agents.get()];

      await race.restarting(async () => {
        await restartNode(race.t.cluster, race.node);
        await race.podOnce(race.system.agents, 'the agent is Ready in a new container', runsAgain(agent));
      });
      await race.podOnce(web, 'the pod is Ready in a new container', runsAgain(before));
      const after = await race.ready(web);
      if (mode === 'repair') assert.equal(uidOf(after), uidOf(before));
    },
  },
];
