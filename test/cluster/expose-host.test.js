import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { createServingCertificate, retry } from 'kubeproof';
import { concurrently } from 'kubeproof/mocha';
import { currentScope } from '#framework/scope/index';
import { freePorts } from '../support/fixture-process.js';
import { rejectionOf } from '../support/rejection.js';

async function listening(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  currentScope().defer('close the server', () => server.close().closeAllConnections());
  return server.address().port;
}

concurrently('exposeHost', (scenario) => {
  scenario('the API server calls a webhook on the host at once, in a restricted namespace', async ({ cluster }) => {
    const ns = await cluster.createNamespace({ labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } });
    const { cert, key, caBundle } = await createServingCertificate(ns, 'hook');
    const server = createTlsServer({ cert, key }, async (request, answer) => {
      const { apiVersion, kind, request: asked } = await json(request);
      const response = { uid: asked.uid, allowed: false, status: { message: 'the host says no' } };
      answer.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
    });
    let connections = 0;
    server.on('connection', () => connections++);

    await ns.exposeHost('hook', await listening(server), { port: 443 });
    expect(connections).to.equal(0);

    const webhook = {
      name: 'host.kubeproof.test',
      clientConfig: { caBundle, service: { namespace: ns.name, name: 'hook' } },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns.name } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['limitranges'] }],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    };
    const kind = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
    await cluster.apply({ ...kind, metadata: { name: ns.name }, webhooks: [webhook] });
    // The API server takes a moment to learn of a webhook. Its first call to it must work.
    const create = () => ns.create({ apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'a' } }, { dryRun: true });
    const refusal = await retry.untilSuccess(() => rejectionOf(create()));
    expect(refusal.message).to.include('the host says no');
  });

  scenario(
    'a pod is reset while the port is closed, and answered once it opens, by a new relay too',
    async ({ ns }) => {
      const [port] = await freePorts(1);
      const [probe, exposed] = await Promise.all([ns.probe(), ns.exposeHost('laptop', port)]);
      const call = async () => (await probe.call([`http://${exposed.host}:${port}/`]))[0];
      const relays = ns.pods({ 'kubeproof.test/role': 'relay' });

      expect(await call()).to.include({ cause: 'closed' });
      await ns.waitForLog(await relays.get(), `nothing accepts connections on port ${port}`);

      await listening(
        createServer((_, answer) => answer.end('from the host')),
        port,
      );
      expect(await call()).to.include({ body: 'from the host' });

      await relays.delete();
      await retry.untilSuccess(async () => expect(await call()).to.include({ body: 'from the host' }));

      await exposed.close();
      expect([await relays.list(), await ns.all('Service').list()]).to.deep.equal([[], []]);
    },
  );
});
