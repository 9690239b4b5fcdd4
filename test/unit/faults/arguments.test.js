import { expect } from 'chai';
import { connectCluster } from 'kubeproof';
import * as faults from 'kubeproof/faults';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { rejectionOf } from '../../support/rejection.js';

describe('a fault', () => {
  const t = useFakeCluster();

  it('refuses what it does not understand, before any request', async () => {
    const cluster = await connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context });
    const taint = { key: 'a', effect: 'NoSchedule' };
    t.fake.requests.length = 0;
    for (const [name, given, message] of [
      ['pauseNode', [cluster, 'node', { untilNotready: true }], 'did you mean "untilNotReady"'],
      ['isolateNode', [cluster, undefined], 'node must be a string'],
      ['restartNode', [cluster, 'node', { untilNotReady: true }], 'untilNotReady is not known'],
      ['restartApiServer', [cluster.namespace('default')], 'must be a Cluster'],
      ['restartControllerManager', [cluster, 'job'], 'options must be an object'],
      ['stopController', [cluster, { timeout: 1 }], 'name must be a string'],
      ['setComponentFlag', [cluster, 'kube-scheduler', 'v'], 'value must be a string, or null'],
      ['restartKubelet', [cluster, 'node', { timeout: '1m' }], 'number of milliseconds'],
      ['configureKubelet', [cluster, 'node', {}], 'at least one field'],
      ['configureKubelet', [cluster, 'node', { maxPods: undefined }], 'settings.maxPods must be a value'],
      ['forgetDevicesOnClose', [cluster, 'node', ''], 'resource must be a string that is not empty'],
      ['editNodeFile', [cluster, 'node', '/etc/a'], 'text must be a string, or null'],
      ['removeDaemonSet', [{ kind: 'DaemonSet', name: 'a' }], 'must be a Fetch'],
      ['taintNode', [cluster, 'node', { key: 'a' }], 'taint.effect is missing'],
      // It would have let other tests run beside the fault.
      ['taintNode', [cluster, 'node', taint, { shared: true }], 'shared is not known'],
    ]) {
      expect((await rejectionOf(faults[name](...given))).message)
        .to.include(`${name}(): `)
        .and.include(message);
    }
    expect(t.fake.requests).to.deep.equal([]);
    await cluster.close();
  });
});
