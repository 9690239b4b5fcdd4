import type { TestContext } from 'kubeproof/mocha';
import { ScriptedPods, withoutKubeProxy as labels, type Race, type RaceGroup } from '../../support/index.js';
import { deletionOvertakesAnswer } from '../known-bugs.js';
import { JudgedService } from '../support/judged-service.js';
import { handWritten } from './mirroring.js';
import type { Settings } from '../support/settings.js';

// The controller syncs at the release, and again after 1 s and 3 s. One with the bug stays stuck, so more is not worth it.
const THREE_SYNCS = 4000;

export function raceSchedules({ schedule }: RaceGroup, settings: Settings): void {
  schedule('a slice is put back though its deletion overtakes the answer to a write', {}, async (t, race) => {
    const pods = new ScriptedPods(t, race.node);
    const oneSlice = { labels, ipFamilyPolicy: 'SingleStack' };
    const web = await JudgedService.create(t, { ...settings, race }, oneSlice);
    const witness = await JudgedService.create(t, settings, {
      ...oneSlice,
      name: 'witness',
      selector: { app: 'none' },
    });
    await Promise.all([web.lists({}), witness.lists({})]);
    await race.proxy.waitUntilQuiet({ resource: 'endpointslices', namespace: t.ns.name });

    const answer = race.allowFor(
      race.proxy.holdAnswer({ verb: 'update', resource: 'endpointslices', namespace: t.ns.name }),
    );
    await pods.create('a');
    await answer.reached();
    await web.fetches.slices.delete();
    // The controller hears of slices in order: once it has put this one back, it has dealt with that deletion.
    await witness.fetches.slices.delete();
    await witness.lists({});
    await answer.release();

    await web.judgeFromNow();
    await web.obeysTheRules([deletionOvertakesAnswer], THREE_SYNCS);
  });
}

type Script = (web: JudgedService, pods: ScriptedPods, t: TestContext) => Promise<unknown>;

export function raceSearches({ search }: RaceGroup, settings: Settings): void {
  const play = async (t: TestContext, race: Race, script: Script, spec = {}) => {
    const pods = new ScriptedPods(t, race.node);
    const web = await JudgedService.create(t, { ...settings, race }, { labels, ...spec });
    await script(web, pods, t);
    await race.settle();
    await web.obeysTheRules();
  };
  const add = (title: string, script: Script, spec?: object) => search(title, (t, race) => play(t, race, script, spec));

  add('a pod that comes, flaps and goes', async (web, pods, t) => {
    await pods.create('a');
    await web.lists({ a: 'ready' });
    await pods.report('a', { ready: false });
    await web.lists({ a: 'unready' });
    await pods.report('a', { ready: true });
    await web.lists({ a: 'ready' });
    await t.ns.get('Pod', 'a').delete({ gracePeriodSeconds: 0 });
  });

  add('changed ports and a changed selector', async (web, pods) => {
    await pods.create('a');
    await pods.create('b', { labels: { app: 'next' } });
    await web.lists({ a: 'ready' });
    await web.update({ ports: [{ port: 81 }] });
    await web.lists({ a: '81/TCP' }, { by: 'ports' });
    await web.update({ selector: { app: 'next' } });
  });

  add('slices that are deleted by hand', async (web, pods) => {
    await pods.create('a');
    await web.lists({ a: 'ready' });
    await web.fetches.slices.delete();
  });

  add('a Service that is deleted and made again', async (web, pods) => {
    await pods.create('a');
    await web.lists({ a: 'ready' });
    await web.recreate();
  });

  add(
    'hand-written Endpoints that change',
    async (web, _pods, t) => {
      await t.ns.apply(handWritten(['192.0.2.1'], labels));
      await web.obeysTheRules();
      await t.ns.apply(handWritten(['192.0.2.2'], labels));
    },
    { selector: undefined },
  );
}
