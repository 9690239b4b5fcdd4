import { expect } from 'chai';
import { uidOf } from 'kubeproof';
import type { DefineScenario, TestContext } from 'kubeproof/mocha';
import { addScriptedNode, ScriptedPods, withoutKubeProxy } from '../../support/index.js';
import { sliceOutlivesSelector } from '../known-bugs.js';
import { callsReach } from '../support/data-plane.js';
import { JudgedService } from '../support/judged-service.js';
import { podNamed, startPods, withPods } from '../support/pods.js';
import type { Settings } from '../support/settings.js';

/** Resolves with a Service that listed the pod `a`, then had this change, and then saw the pod deleted. */
async function losePodAfter(t: TestContext, settings: Settings, change: object): Promise<JudgedService> {
  const pods = new ScriptedPods(t, await addScriptedNode(t));
  const changed = await JudgedService.create(t, settings, { name: 'changed', labels: withoutKubeProxy });
  const witness = await JudgedService.create(t, settings, { name: 'witness', labels: withoutKubeProxy });
  await pods.create('a');
  await Promise.all([changed.lists({ a: 'ready' }), witness.lists({ a: 'ready' })]);

  await changed.update(change);
  // Controllers hear of Services in order: once they act on this change, they know of that one.
  await witness.update({ ports: [{ port: 81 }] });
  await witness.lists({ a: '81/TCP' }, { by: 'ports' });
  await podNamed(t.ns, 'a').delete({ gracePeriodSeconds: 0 });
  await witness.lists({});
  return changed;
}

export function selectionCases(scenario: DefineScenario, settings: Settings): void {
  scenario('follows relabelled pods and a changed selector', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    await startPods(t.ns, { a: {}, b: { labels: { app: 'next' } } });
    await web.lists({ a: 'ready' });

    await podNamed(t.ns, 'b').patch({ metadata: { labels: { app: 'web' } } });
    await podNamed(t.ns, 'a').patch({ metadata: { labels: { app: 'next' } } });
    await web.lists({ b: 'ready' });
    await callsReach(web, ['b']);

    await web.update({ selector: { app: 'next' } });
    await web.lists({ a: 'ready' });
    await callsReach(web, ['a']);
  });

  scenario(
    'matches nothing in another namespace: one empty slice per family, and calls are refused',
    withPods,
    async (t) => {
      const web = await JudgedService.create(t, settings);
      const elsewhere = await t.sandbox();
      await elsewhere.run(async (other) => {
        const twin = await JudgedService.create(other, settings);
        await startPods(other.ns, { stranger: {} });
        await twin.lists({ stranger: 'ready' });
      });

      await web.resync();
      await web.lists({});
      expect(web.state.slices.map(({ addressType }) => addressType)).to.have.members(t.cluster.ipFamilies);
      await callsReach(web, []);
    },
  );

  scenario('points at the new pod when one is recreated under its name', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    const first = await startPods(t.ns, { a: {} });
    await web.lists({ a: uidOf(first.a) }, { by: 'uid' });

    await podNamed(t.ns, 'a').delete({ gracePeriodSeconds: 0 });
    const second = await startPods(t.ns, { a: {} });

    expect(uidOf(second.a)).not.to.equal(uidOf(first.a));
    await web.lists({ a: uidOf(second.a) }, { by: 'uid' });
    await callsReach(web, ['a']);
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

  scenario('puts back a slice that was edited or deleted by hand', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    await startPods(t.ns, { a: {} });
    await web.lists({ a: 'ready' });

    await web.fetches.slices.patch([{ op: 'replace', path: '/endpoints/0/conditions/ready', value: false }]);
    await web.lists({ a: 'ready' });

    expect(await web.fetches.slices.delete()).to.have.length(t.cluster.ipFamilies.length);
    await web.lists({ a: 'ready' });
  });
}
