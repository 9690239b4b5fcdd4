import { CoreV1Api } from '@kubernetes/client-node';
import { expect } from 'chai';
import { revive } from '#framework/api/index';
import { rejectionOf } from '../../support/rejection.js';
import { reply, status, useScriptedApi } from '../../support/scripted-api.js';

describe('the API client', () => {
  const t = useScriptedApi();
  const answerWith = (...answer) => (t.api.intercept = ({ response }) => (reply(response, ...answer), true));

  it('uses one connection for raw and typed calls', async () => {
    await t.api.pods().list();
    await t.api.client.typed(CoreV1Api).listNamespacedPod({ namespace: 'test' });
    expect(new Set(t.api.requests.map(({ request }) => request.socket)).size).to.equal(1);
  });

  it('leaves that connection to the next call when a stream opens', async () => {
    await t.api.pods().list();
    await t.api.client.stream({ path: '/api/v1/namespaces/test/pods', query: { watch: true, resourceVersion: 1 } });
    await t.api.pods().list();
    const calls = t.api.requests.filter(({ type }) => type !== 'watch');
    expect(new Set(calls.map(({ request }) => request.socket)).size).to.equal(1);
  });

  it('turns a refusal into an ApiError, for typed clients too', async () => {
    answerWith(403, status(403, 'Forbidden', 'pods is forbidden'));
    const error = await rejectionOf(t.api.client.typed(CoreV1Api).listNamespacedPod({ namespace: 'test' }));
    expect(error).to.include({ name: 'ApiError', code: 403, reason: 'Forbidden', message: 'pods is forbidden' });
  });

  it('reads a refusal in plain text', async () => {
    answerWith(502, 'upstream gone\n');
    expect(await rejectionOf(t.api.client.request({ path: '/' }))).to.include({ code: 502, message: 'upstream gone' });
  });

  it("does not take a disruption budget's 429 for throttling", async () => {
    answerWith(429, { ...status(429, 'TooManyRequests'), details: { causes: [{ reason: 'DisruptionBudget' }] } });
    expect((await rejectionOf(t.api.client.request({ method: 'POST', path: '/', body: {} }))).code).to.equal(429);
    expect(t.api.requests).to.have.length(1);
  });

  it('never sends a write again that may have arrived', async () => {
    t.api.intercept = ({ response }) => (response.destroy(), true);
    expect((await rejectionOf(t.api.client.request({ method: 'POST', path: '/', body: {} }))).name).to.equal(
      'ConnectionError',
    );
    expect(t.api.requests).to.have.length(1);
  });

  it('gives up on an answer that stops halfway', async () => {
    t.api.intercept = ({ response }) => (response.write('{"items": ['), true);
    expect((await rejectionOf(t.api.client.request({ path: '/x', timeout: 100 }))).message).to.include(
      'did not answer GET /x in 100 ms',
    );
  });

  for (const [method, argument, message] of [
    ['request', { path: '/api/v1/pods', methd: 'DELETE' }, 'did you mean "method"?'],
    ['text', '/healthz', 'request must be an object'],
    ['stream', { path: 'api/v1/pods' }, "request.path must be a path from the server's root"],
    [
      'request',
      { path: '/api/v1/pods', query: { labelSelector: { app: 'web' } } },
      'request.query.labelSelector must be',
    ],
    ['pathOf', { apiVersion: 'v1', kind: 'Pod', name: undefined }, 'ref.name must be a string'],
    ['pathOf', { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' } }, 'ref.metadata is not known'],
    ['as', { user: 'ann', group: ['dev'] }, 'did you mean "groups"?'],
  ]) {
    it(`refuses ${method}(${JSON.stringify(argument)}) without asking the server`, async () => {
      expect((await rejectionOf((async () => t.api.client[method](argument))())).message).to.include(message);
      expect(t.api.requests).to.eql([]);
    });
  }

  it("gives no warning for many requests on a caller's one signal", async () => {
    const warnings = [];
    const note = (warning) => warnings.push(warning.name);
    process.on('warning', note);
    const { signal } = new AbortController();
    await Promise.all(Array.from({ length: 20 }, () => t.api.client.request({ path: '/api/v1', signal })));
    process.off('warning', note);
    expect(warnings).to.eql([]);
  });

  it('names the kinds of a group when one is unknown', async () => {
    expect((await rejectionOf(t.api.client.resource({ apiVersion: 'v1', kind: 'pod' }))).message).to.match(
      /no kind pod in v1: it has Pod/,
    );
  });
});

describe('reviving raw JSON', () => {
  it('makes Dates only where the types have them, and writes back the same JSON', () => {
    const time = '2026-01-02T03:04:05.123456Z';
    const metadata = { creationTimestamp: '2026-01-02T03:04:05Z', annotations: { at: time } };
    const text = JSON.stringify({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata,
      spec: { renewTime: time, later: 1 },
    });
    const lease = revive(JSON.parse(text));
    expect([lease.metadata.creationTimestamp, lease.spec.renewTime].map((value) => value instanceof Date)).to.eql([
      true,
      true,
    ]);
    expect(lease.metadata.annotations.at).to.equal(time);
    expect(JSON.stringify(lease)).to.equal(text);
  });

  it("has client-node's _from, and still sends from", () => {
    const policy = revive({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      spec: { ingress: [{ from: [{}] }] },
    });
    expect(policy.spec.ingress[0]._from).to.have.length(1);
    expect(JSON.stringify(policy.spec)).to.equal('{"ingress":[{"from":[{}]}]}');
  });

  it('leaves alone a custom resource that shares a built-in name', () => {
    const job = revive({ apiVersion: 'example.test/v1', kind: 'Job', status: { startTime: 'noon' } });
    expect(job.status.startTime).to.equal('noon');
  });
});
