import { expect } from 'chai';
import { disruptive, type DefineScenario, type TestContext } from 'kubeproof/mocha';
import { addScriptedNode, withoutKubeProxy as labels, ScriptedPods, scriptedZone } from '../../support/index.js';
import { judgeRewrites } from '../oracle/index.js';
import { JudgedService } from '../support/judged-service.js';
import type { Settings } from '../support/settings.js';

const numbered = (count: number, prefix = 'pod') => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

export function scriptedCases(scenario: DefineScenario, settings: Settings): void {
  scenario("gives each pod's node, and in slices its zone", async (t) => {
    const node = await addScriptedNode(t);
    const web = await JudgedService.create(t, settings, { labels });

    await new ScriptedPods(t, node).create('a');

    await web.lists({ a: node }, { by: 'nodeName' });
    for (const family of web.families) expect(web.slices(family, 'zone')).to.deep.equal({ a: scriptedZone });
  });

  const dualStack = { ipFamily: ['IPv4', 'IPv6'] as const };
  scenario('lists a pod in the families that it has, and Endpoints in the first', { needs: dualStack }, async (t) => {
    const pods = new ScriptedPods(t, await addScriptedNode(t));
    const web = await JudgedService.create(t, settings, { labels, ipFamilies: ['IPv6', 'IPv4'] });
    await pods.create('four', { families: ['IPv4'] });
    await pods.create('six', { families: ['IPv6'] });
    await pods.create('both');

    await web.obeysTheRules();
    expect(web.slices('IPv4')).to.have.keys('four', 'both');
    expect(web.slices('IPv6')).to.have.keys('six', 'both');
    expect(web.endpoints()).to.have.keys('six', 'both');

    await web.update({ ipFamilyPolicy: 'SingleStack' });
    await web.lists({ six: 'ready', both: 'ready' });
    expect(web.slices('IPv4')).to.deep.equal({});
  });

  scenario("rewrites one slice per family for one pod's change, with ports or without", async (t) => {
    const pods = new ScriptedPods(t, await addScriptedNode(t));
    await pods.createMany(numbered(Math.ceil(settings.maxEndpointsPerSlice * 1.2)));
    const web = await JudgedService.create(t, settings, { labels });
    const portless = await JudgedService.create(t, settings, {
      name: 'portless',
      labels,
      clusterIP: 'None',
      ports: [],
    });
    await Promise.all([web.obeysTheRules(), portless.obeysTheRules()]);
    const before = [web.state, portless.state] as const;

    await pods.report('pod-0', { ready: false });
    await Promise.all([web.obeysTheRules(), portless.obeysTheRules()]);

    expect(web.state.slices).to.have.length(2 * web.families.length);
    web.report(judgeRewrites(web.object, before[0], web.state));
    portless.report(judgeRewrites(portless.object, before[1], portless.state), ['kubernetes/kubernetes#133474']);
  });
}

export function scaleCase(t: TestContext, settings: Settings): void {
  disruptive('slices 1,100 pods, and cuts Endpoints to 1,000, unready first', { slow: true }, async () => {
    const pods = new ScriptedPods(t, await addScriptedNode(t));
    await pods.createMany(numbered(950));
    await pods.createMany(numbered(150, 'spare'), { ready: false, labels: { app: 'web', tier: 'spare' } });

    const web = await JudgedService.create(t, settings, { labels });
    await web.counts({ ready: 950, unready: 150 }, { ready: 950, unready: 50 });

    await web.update({ publishNotReadyAddresses: true });
    await web.counts({ ready: 950, 'ready, not serving': 150 }, { ready: 1000 });

    await t.ns.pods('tier=spare').delete({ gracePeriodSeconds: 0 });
    await web.counts({ ready: 950 }, { ready: 950 });
  });
}
