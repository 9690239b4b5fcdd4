import { ipsOf } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { resolvesTo } from '../support/data-plane.js';
import { JudgedService } from '../support/judged-service.js';
import { setReady, startPods, withPods } from '../support/pods.js';
import type { Settings } from '../support/settings.js';

export function nameCases(scenario: DefineScenario, settings: Settings): void {
  scenario("answers a headless Service's name with its ready addresses", withPods, async (t) => {
    const web = await JudgedService.create(t, settings, { clusterIP: 'None' });
    const portless = { name: 'all', clusterIP: 'None', ports: [], publishNotReadyAddresses: true };
    const all = await JudgedService.create(t, settings, portless);
    const { well, sick } = await startPods(t.ns, { well: {}, sick: { ready: false } });

    await web.lists({ well: 'ready', sick: 'unready' });
    await all.lists({ well: '', sick: '' }, { by: 'ports' });
    await resolvesTo(web, ipsOf(well));
    await resolvesTo(all, [well, sick].flatMap(ipsOf));

    await Promise.all([setReady(t.ns, 'well', false), setReady(t.ns, 'sick', true)]);
    await web.lists({ well: 'unready', sick: 'ready' });
    await resolvesTo(web, ipsOf(sick));
  });

  scenario("gives a pod a hostname and a DNS name only under the Service's subdomain", withPods, async (t) => {
    const web = await JudgedService.create(t, settings, { clusterIP: 'None' });
    const { member } = await startPods(t.ns, {
      member: { spec: { hostname: 'one', subdomain: 'web' } },
      guest: { spec: { hostname: 'two', subdomain: 'other' } },
    });

    await web.lists({ member: 'one', guest: undefined }, { by: 'hostname' });
    await resolvesTo(web, ipsOf(member), 'one');
    await resolvesTo(web, [], 'two');
  });
}
