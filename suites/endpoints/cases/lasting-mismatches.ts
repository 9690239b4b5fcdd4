// Cases in which slices go on listing a pod that is over. Two of them wait out the whole lag, so they start first.
import { expect } from 'chai';
import type { DefineScenario, TestContext } from 'kubeproof/mocha';
import { addScriptedNode, ScriptedPods, withoutKubeProxy as labels } from '../../support/index.js';
import { phaseIsIgnored, sliceOutlivesSelector } from '../known-bugs.js';
import { JudgedService } from '../support/judged-service.js';
import type { Settings } from '../support/settings.js';

/** Resolves with a Service that listed the pod `a`, then had this change, and then saw the pod deleted. */
async function losePodAfter(t: TestContext, settings: Settings, change: object): Promise<JudgedService> {
  const pods = new ScriptedPods(t, await addScriptedNode(t));
  const changed = await JudgedService.create(t, settings, { name: 'changed', labels });
  const witness = await JudgedService.create(t, settings, { name: 'witness', labels });
  await pods.create('a');
  await Promise.all([changed.lists({ a: 'ready' }), witness.lists({ a: 'ready' })]);

  await changed.update(change);
  // Controllers hear of Services in order: once they act on this change, they know of that one.
  await witness.update({ ports: [{ port: 81 }] });
  await witness.lists({ a: '81/TCP' }, { by: 'ports' });
  await t.ns.get('Pod', 'a').delete({ gracePeriodSeconds: 0 });
  await witness.lists({});
  return changed;
}

export function lastingMismatchCases(scenario: DefineScenario, settings: Settings): void {
  scenario('drops a pod that finishes while it is unready', async (t) => {
    const pods = new ScriptedPods(t, await addScriptedNode(t));
    const web = await JudgedService.create(t, settings, { name: 'unsynced', labels, publishNotReadyAddresses: true });
    await pods.create('a', { ready: false });
    await web.lists({ a: 'ready, not serving' }, { inEndpoints: { a: 'ready' } });

    await pods.report('a', { ready: false, phase: 'Failed' });

    await web.obeysTheRules([phaseIsIgnored]);

    await web.resync();
    await web.recovers();
    await web.lists({});
  });

  scenario('leaves everything behind when it becomes ExternalName', async (t) => {
    const alias = await losePodAfter(t, settings, { type: 'ExternalName', externalName: 'example.invalid' });

    await alias.obeysTheRules();
    for (const family of t.cluster.ipFamilies) expect(alias.slices(family)).to.deep.equal({ a: 'ready' });
    expect(alias.endpoints()).to.deep.equal({ a: 'ready' });
  });

  scenario('keeps no slice for a pod that is gone after it has lost its selector', async (t) => {
    const bare = await losePodAfter(t, settings, { selector: null });

    await bare.obeysTheRules([sliceOutlivesSelector]);
    // Without a selector, the Endpoints object is the user's to keep.
    expect(bare.endpoints()).to.deep.equal({ a: 'ready' });
  });
}
