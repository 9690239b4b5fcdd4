import { expect } from 'chai';
import { connectCluster } from 'kubeproof';
import { notePodRoutes } from '#framework/faults/pod-routes';
import { currentScope } from '#framework/scope/index';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { rejectionOf } from '../../support/rejection.js';

describe("the wait for a restarted node's routes", () => {
  const t = useFakeCluster();
  const TO_WORKER = '10.244.1.0/24 via 172.18.0.3 dev eth0 \n';
  const TO_PLANE = '10.244.0.0/24 via 172.18.0.2 dev eth0 \nfd00:10::/64 via fc00::2 dev eth0 metric 1024\n';
  let cluster, outputs, waitForRoutes;

  function putNode(name, podCIDRs, addresses) {
    const status = { addresses: addresses.map((address) => ({ type: 'InternalIP', address })) };
    t.fake.put({ kind: 'Node', metadata: { name }, spec: { podCIDRs }, status });
  }

  async function note(before) {
    outputs = before;
    const provider = {
      nodes: async () => ['plane', 'worker', 'paused'].map((name) => ({ name })),
      exec: async (node) => ({ stdout: outputs[node], stderr: '', exitCode: node === 'paused' ? 1 : 0 }),
    };
    waitForRoutes = await notePodRoutes({ client: cluster.client, provider }, 'worker');
  }

  async function complaintWith(after) {
    Object.assign(outputs, after);
    const scope = currentScope().child('test');
    scope.deadline = Date.now() + 600;
    const { message } = await rejectionOf(scope.run(waitForRoutes));
    await scope.close();
    return message;
  }

  beforeEach(async () => {
    cluster = await connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context });
    putNode('plane', ['10.244.0.0/24', 'fd00:10::/64'], ['172.18.0.2', 'fc00::2']);
    putNode('worker', ['10.244.1.0/24'], ['172.18.0.3']);
  });
  afterEach(() => cluster.close());

  it('lasts until those of each family are back', async () => {
    await note({ plane: TO_WORKER, worker: TO_PLANE });
    expect(await complaintWith({ worker: TO_PLANE.split('\n')[0] })).to.include(
      'no route yet from worker to the pods of plane (fd00:10::/64)',
    );
    outputs.worker = TO_PLANE;
    await waitForRoutes();
  });

  it('lasts until the other nodes know its new address', async () => {
    await note({ plane: TO_WORKER, worker: TO_PLANE });
    putNode('worker', ['10.244.1.0/24'], ['172.18.0.30']);
    expect(await complaintWith({})).to.include('from plane to the pods of worker');
    outputs.plane = TO_WORKER.replace('0.3', '0.30');
    await waitForRoutes();
  });

  it('lasts until kindnet has written its config again, even with no route to make', async () => {
    await note({ plane: '', worker: 'written noon\n' });
    expect(await complaintWith({})).to.include('has not written its config');
    expect(await complaintWith({ worker: '' })).to.include('has not written its config');
    outputs.worker = 'written evening\n';
    await waitForRoutes();
  });
});
