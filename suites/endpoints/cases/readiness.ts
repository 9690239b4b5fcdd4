import { expect } from 'chai';
import { nameOf, podIPsFor, waitUntilPodsAreReady, waitUntilRolledOut } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { unlessOverloaded } from '../../support/index.js';
import { callsReach, proxiedCallsReach, urlOf } from '../support/data-plane.js';
import { JudgedService } from '../support/judged-service.js';
import { deploy, setReady, startPods, withPods } from '../support/pods.js';
import type { Settings } from '../support/settings.js';

const allReady = (names: string[]) => Object.fromEntries(names.map((name) => [name, 'ready']));

export function readinessCases(scenario: DefineScenario, settings: Settings): void {
  scenario('follows a Deployment as it scales and a pod goes unready', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    const deployment = await deploy(t.ns, { replicas: 1 });
    let names: string[] = [];

    for (const count of [1, 3, 2]) {
      await deployment.scale(count);
      await waitUntilRolledOut(deployment);
      names = (await waitUntilPodsAreReady(t.ns.pods('app=web'), { count })).map(nameOf);
      await web.lists(allReady(names));
      const addresses = web.families.flatMap((family) => Object.values(web.slices(family, 'address')));
      expect(addresses).to.have.members(await podIPsFor(t.cluster, t.ns.name, 'app=web'));
      await callsReach(web, names);
    }

    const [sick, ...healthy] = names as [string, ...string[]];
    await setReady(t.ns, sick, false);
    await web.lists({ ...allReady(healthy), [sick]: 'unready' });
    await callsReach(web, healthy);
  });

  scenario('drops no call in a rolling update with a preStop drain', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    const deployment = await deploy(t.ns, { replicas: 2, drainSeconds: Math.ceil(settings.lag / 1000) });
    const before = (await waitUntilPodsAreReady(t.ns.pods('app=web'), { count: 2 })).map(nameOf);
    await web.lists(allReady(before));
    await callsReach(web, before);

    const started = Date.now();
    const streams = await Promise.all(web.families.map((family) => settings.clients.ns.traffic(urlOf(web, family))));
    await deployment.restart();
    await waitUntilRolledOut(deployment, { timeout: 60_000 + settings.lag });
    const after = (await waitUntilPodsAreReady(t.ns.pods('app=web'), { count: 2 })).map(nameOf);
    await web.lists(allReady(after));

    for (const stream of streams) {
      const { failures, answeredBy } = await stream.stop();
      // The drain lasts as long as the lag, so a call fails if the routes are later than that.
      await unlessOverloaded(() => expect(failures, 'failed calls').to.deep.equal([]), started);
      expect(after).to.include.members(Object.keys(answeredBy).filter((name) => !before.includes(name)));
      expect(answeredBy).to.have.any.keys(before).and.include.all.keys(after);
    }
  });

  scenario('sends calls to a draining pod only while no pod is ready, then refuses them', withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    await startPods(t.ns, { old: { hold: true }, new: {} });

    await t.ns.get('Pod', 'old').delete();
    await web.lists({ old: 'unready, serving, terminating', new: 'ready' }, { inEndpoints: { new: 'ready' } });
    await callsReach(web, ['new']);

    await setReady(t.ns, 'new', false);
    await web.lists({ old: 'unready, serving, terminating', new: 'unready' }, { inEndpoints: { new: 'unready' } });
    await callsReach(web, ['old']);

    await setReady(t.ns, 'old', false);
    await web.lists({ old: 'unready, terminating', new: 'unready' }, { inEndpoints: { new: 'unready' } });
    await callsReach(web, []);
  });

  scenario('treats unready and terminating pods as ready with publishNotReadyAddresses', withPods, async (t) => {
    const web = await JudgedService.create(t, settings, { publishNotReadyAddresses: true });
    await startPods(t.ns, { sick: { ready: false }, leaving: { hold: true } });

    await t.ns.get('Pod', 'leaving').delete();
    await web.lists(
      { sick: 'ready, not serving', leaving: 'ready, terminating' },
      { inEndpoints: { sick: 'ready', leaving: 'ready' } },
    );
    await callsReach(web, ['sick', 'leaving']);

    await web.update({ publishNotReadyAddresses: false });
    await web.lists(
      { sick: 'unready', leaving: 'unready, serving, terminating' },
      { inEndpoints: { sick: 'unready' } },
    );
    await callsReach(web, ['leaving']);
  });

  scenario("reaches only ready pods through the API server's Service proxy", withPods, async (t) => {
    const web = await JudgedService.create(t, settings);
    await startPods(t.ns, { a: {}, b: {} });
    await web.lists({ a: 'ready', b: 'ready' });
    await proxiedCallsReach(web, ['a', 'b']);

    await setReady(t.ns, 'a', false);
    await web.lists({ a: 'unready', b: 'ready' });
    await proxiedCallsReach(web, ['b']);
  });
}
