import { expect } from 'chai';
import { ipsOf, isFinished, waitUntil, waitUntilDeleted } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { ScriptedPods, withoutKubeProxy } from '../../support/index.js';
import { JudgedService } from '../support/judged-service.js';
import { createPods, startPods, withPods } from '../support/pods.js';
import type { Settings } from '../support/settings.js';

export function lifecycleCases(scenario: DefineScenario, settings: Settings): void {
  scenario('drops pods evicted by the kubelet or through the API', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    // An evicted pod that exits 0 ends as Succeeded, so this one has to be killed.
    const stubborn = { hold: true, spec: { terminationGracePeriodSeconds: 1 } };
    await startPods(t.ns, { greedy: { ...stubborn, storageLimit: '4Mi' }, drained: {} });
    await web.lists({ greedy: 'ready', drained: 'ready' });

    await t.ns.get('Pod', 'drained').evict();
    await t.ns.exec('greedy', ['dd', 'if=/dev/zero', 'of=/tmp/ballast', 'bs=1M', 'count=8']);
    await waitUntilDeleted(t.ns.get('Pod', 'drained'));
    const [greedy] = await waitUntil(t.ns.get('Pod', 'greedy'), (pods) => pods.every(isFinished), {
      description: 'the kubelet has evicted the pod',
      timeout: 120_000,
    });

    expect(greedy?.status).to.include({ phase: 'Failed', reason: 'Evicted' });
    await web.resync();
    await web.lists({});
  });

  scenario('drops pods that have succeeded or failed, even with publishNotReadyAddresses', withPods, async (t) => {
    const web = await JudgedService.create(t, settings, { publishNotReadyAddresses: true });
    const spec = { restartPolicy: 'Never' };
    await startPods(t.ns, { good: { spec }, bad: { spec } });
    await web.lists({ good: 'ready', bad: 'ready' });

    await Promise.all([t.ns.fixture('good').exit(0), t.ns.fixture('bad').exit(1)]);
    const finished = await waitUntil(t.ns.pods('app=web'), (pods) => pods.every(isFinished), {
      description: 'both pods have finished',
    });

    expect(finished.map(({ status }) => status?.phase)).to.have.members(['Succeeded', 'Failed']);
    await web.resync();
    await web.lists({});
  });

  scenario('lists a Pending pod that has an IP, and none without', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    await createPods(t.ns, {
      initializing: { as: 'init' },
      unscheduled: { spec: { schedulingGates: [{ name: 'kubeproof.test/never' }] } },
    });

    const [pod] = await waitUntil(t.ns.get('Pod', 'initializing'), (pods) => pods.flatMap(ipsOf).length > 0, {
      description: 'the pod has an IP',
    });

    expect(pod?.status?.phase).to.equal('Pending');
    await web.lists({ initializing: 'unready' });
  });

  scenario('leaves a pod whose Node is missing out of slices, unless unready pods are published', async (t) => {
    await new ScriptedPods(t, 'no-such-node').create('orphan');

    const labels = withoutKubeProxy;
    const web = await JudgedService.create(t, settings, { labels });
    const all = await JudgedService.create(t, settings, { name: 'all', labels, publishNotReadyAddresses: true });

    await Promise.all([web.lists({}, { inEndpoints: { orphan: 'ready' } }), all.lists({ orphan: 'ready' })]);
  });
}
