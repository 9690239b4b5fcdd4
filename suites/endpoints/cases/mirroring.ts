import { expect } from 'chai';
import type { DefineScenario } from 'kubeproof/mocha';
import { withoutKubeProxy } from '../../support/index.js';
import { familyOf } from '../oracle/state.js';
import { callsInFamilyReach, startOutsideBackend } from '../support/data-plane.js';
import { JudgedService } from '../support/judged-service.js';
import type { Settings } from '../support/settings.js';

export const handWritten = (ips: string[], labels = {}): object => ({
  apiVersion: 'v1',
  kind: 'Endpoints',
  metadata: { name: 'web', labels },
  subsets: [{ addresses: ips.map((ip) => ({ ip })), ports: [{ name: 'http', port: 8080 }] }],
});

export function mirroringCases(scenario: DefineScenario, settings: Settings): void {
  const needs = { images: true, containers: true };
  scenario('mirrors hand-written Endpoints, and routes to a container outside the cluster', { needs }, async (t) => {
    const web = await JudgedService.create(t, settings, { selector: undefined });
    const ips = await startOutsideBackend(t.cluster, 'outside');

    await t.ns.apply([handWritten(ips)]);
    await web.obeysTheRules();

    for (const family of web.families) {
      const ip = ips.find((one) => familyOf(one) === family) ?? `an ${family} address of the container`;
      expect(web.slices(family)).to.deep.equal({ [ip]: 'ready' });
      await callsInFamilyReach(web, family, ['outside']);
    }
  });

  scenario('removes the mirrors for skip-mirror, and when the Service gets a selector', async (t) => {
    const web = await JudgedService.create(t, settings, { selector: undefined, labels: withoutKubeProxy });
    await t.ns.apply([handWritten(['192.0.2.1', '2001:db8::1'], withoutKubeProxy)]);
    const mirrored = async () => {
      await web.obeysTheRules();
      return Object.keys({ ...web.slices('IPv4'), ...web.slices('IPv6') });
    };
    const skipMirror = (value: string | null) =>
      web.fetches.endpoints.patch({ metadata: { labels: { 'endpointslice.kubernetes.io/skip-mirror': value } } });

    expect(await mirrored()).to.deep.equal(['192.0.2.1', '2001:db8::1']);
    await skipMirror('true');
    expect(await mirrored()).to.deep.equal([]);
    await skipMirror(null);
    expect(await mirrored()).to.deep.equal(['192.0.2.1', '2001:db8::1']);
    await web.update({ selector: { app: 'web' } });
    expect(await mirrored()).to.deep.equal([]);
  });
}
