import { expect } from 'chai';
import { uidOf } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { callsReach } from '../support/data-plane.js';
import { JudgedService } from '../support/judged-service.js';
import { startPods, withPods } from '../support/pods.js';
import type { Settings } from '../support/settings.js';

export function selectionCases(scenario: DefineScenario, settings: Settings): void {
  scenario('follows relabelled pods and a changed selector', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    await startPods(t.ns, { a: {}, b: { labels: { app: 'next' } } });
    await web.lists({ a: 'ready' });

    await t.ns.get('Pod', 'b').patch({ metadata: { labels: { app: 'web' } } });
    await t.ns.get('Pod', 'a').patch({ metadata: { labels: { app: 'next' } } });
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

    await t.ns.get('Pod', 'a').delete({ gracePeriodSeconds: 0 });
    const second = await startPods(t.ns, { a: {} });

    expect(uidOf(second.a)).not.to.equal(uidOf(first.a));
    await web.lists({ a: uidOf(second.a) }, { by: 'uid' });
    await callsReach(web, ['a']);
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
