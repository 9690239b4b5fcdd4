import { expect } from 'chai';
import { isTerminating, waitUntilDeleted, type Namespace } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { expectRefusal, nodeOf, pickNode, startPod } from '../support/pods.js';

// One bare request: a node may not list, which Fetch.delete would do first.
function deleteAsNode(ns: Namespace, node: string, pod: string): Promise<unknown> {
  const { client } = ns.cluster.as({ user: `system:node:${node}`, groups: ['system:nodes'] });
  return client.request({ method: 'DELETE', path: `/api/v1/namespaces/${ns.name}/pods/${pod}` });
}

export function nodeRestriction(scenario: DefineScenario): void {
  scenario('a node can delete a pod that is bound to it', async ({ ns }) => {
    const pod = await startPod(ns, 'web');

    await deleteAsNode(ns, nodeOf(pod), 'web');

    await waitUntilDeleted(ns.get('Pod', 'web'));
  });

  scenario("a node gets 403 for another node's pod", async ({ ns, cluster }) => {
    const pod = await startPod(ns, 'web');
    // An identity needs no Node object, so one node is enough.
    const other = cluster.nodeNames.find((name) => name !== nodeOf(pod)) ?? 'another-node';

    const attempt = deleteAsNode(ns, other, 'web');

    await expectRefusal(
      "deleting another node's pod",
      attempt,
      403,
      /only delete pods with spec.nodeName set to itself/,
    );
    expect(isTerminating(await ns.get('Pod', 'web').get()), 'the pod is terminating').to.equal(false);
  });

  scenario('a node gets 404 for a missing pod', async ({ ns, cluster }) => {
    const attempt = deleteAsNode(ns, await pickNode(cluster), 'missing');

    await expectRefusal('deleting a missing pod', attempt, 404, /"missing" not found/);
  });
}
