import { expect } from 'chai';
import * as k from 'kubeproof';
import { noteStrain } from '#framework/scope/overload';
import { rejectionOf } from '../../support/rejection.js';
import { reply, status, useScriptedApi } from '../../support/scripted-api.js';
import { pod, workload } from './world.js';

describe('a wait', () => {
  const t = useScriptedApi();
  const fetchOf = (apiVersion, kind) => new k.Fetch(t.api.client, { apiVersion, kind, namespace: 'test' });
  const messageOf = async (wait) => (await rejectionOf(wait)).message;
  const serve = (lists) => {
    t.api.intercept = ({ type, query, response }) => {
      const items = !query.watch && lists[type.split('/').at(-1)];
      return items && (reply(response, 200, { metadata: { resourceVersion: '1' }, items }) ?? true);
    };
  };

  it('refuses what it does not understand before it asks the cluster', async () => {
    const pods = t.api.pods();
    for (const [wait, problem] of [
      [k.waitUntilPodsAreReady(pods, 3), 'options must be an object'],
      [k.waitUntilPodsAreReady(pods, { cuont: 3 }), 'did you mean "count"'],
      [k.waitUntilPodsAreReady(pods, { count: 0 }), 'use waitUntilDeleted'],
      [k.waitUntilPodsAreReady(pods, { failFast: { restart: 1 } }), 'did you mean "restarts"'],
      [k.waitUntilCondition(pods, 'Ready=False'), "{ status: 'False' }"],
      [k.waitUntilCondition(pods, 'Ready', { status: false }), 'status must be one of'],
      [k.waitUntilSecretHas(fetchOf('v1', 'Secret'), []), 'at least one item'],
      [k.waitUntilEndpointsAreReady(fetchOf('serving.knative.dev/v1', 'Service')), 'Service.serving.knative.dev'],
      [k.waitUntilJobCompletes(fetchOf('batch.volcano.sh/v1alpha1', 'Job')), 'Job.batch'],
    ].map(([wait, problem]) => [rejectionOf(wait), problem])) {
      expect(await wait)
        .to.be.instanceOf(TypeError)
        .with.property('message')
        .that.includes(problem);
    }
    expect(t.api.requests).to.eql([]);
  });

  it('names a selected Deployment that has no pods, beside a ready bare one', async () => {
    t.api.put('bare', { status: pod('bare').status });
    serve({ deployments: [workload('Deployment')] });
    expect(await messageOf(k.waitUntilPodsAreReady(t.api.pods(), { timeout: 1_000 }))).to.match(
      /Deployment web.*no pods yet/s,
    );
  });

  it('passes on bare pods for a user who may list nothing else', async () => {
    t.api.put('bare', { status: pod('bare').status });
    t.api.intercept = ({ type, response }) =>
      type.includes('/test/') && (reply(response, 403, status(403, 'Forbidden')) ?? true);
    expect((await k.waitUntilPodsAreReady(t.api.pods())).map(k.nameOf)).to.eql(['bare']);
  });

  it('says so if the machine was overloaded before its timeout', async () => {
    const wait = messageOf(k.waitUntil(t.api.pods(), () => true, { timeout: 100, description: 'any pod' }));
    noteStrain({ from: Date.now(), to: Date.now() + 50, measure: 'scripted', severity: 1, description: 'CPU load 70' });
    expect(await wait).to.match(/\n\n {2}the machine or the control plane was overloaded meanwhile: .*CPU load 70/);
  });
});
