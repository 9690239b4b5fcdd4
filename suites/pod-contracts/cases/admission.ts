import { expect } from 'chai';
import { nameOf, retry, type Namespace } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { createPod, expectRefusal, GATED, podManifest } from '../support/pods.js';
import { askProgram, startBackend } from '../support/programs.js';

export interface Review {
  hook: string;
  name: string;
  operation: string;
  resource: string;
  subResource: string;
}

/** Only pods with this label are sent to the webhook. It denies those whose value is the hook's name. */
const DENIED_BY = 'kubeproof.test/denied-by';

/** Registers one server twice: as the hook `pods` for that resource, and as `status` for `pods/status`. */
async function installWebhook(ns: Namespace): Promise<{ reviews(): Promise<Review[]> }> {
  const { service, caBundle } = await startBackend(ns, 'webhook');
  const webhooks = Object.entries({ pods: 'pods', status: 'pods/status' }).map(([hook, resource]) => ({
    name: `${hook}.kubeproof.test`,
    clientConfig: { service: { ...service, path: `/${hook}` }, caBundle },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: [resource] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns.name } },
    objectSelector: { matchExpressions: [{ key: DENIED_BY, operator: 'Exists' }] },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  }));
  await ns.cluster.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: ns.name },
    webhooks,
  });

  // Nothing reports when the API server has loaded a webhook and can reach it. Dry runs are left out of the reviews.
  const canary = await podManifest(ns, 'canary', { ...GATED, labels: { [DENIED_BY]: 'pods' } });
  await retry.untilSuccess(() => expectRefusal('a dry run', ns.apply(canary, { dryRun: true }), 451, /canary/), {
    title: 'the webhook coming into force',
  });
  return { reviews: () => askProgram(ns, 'webhook', '/reviews') };
}

const deniedBy = (hook: string) => ({ labels: { [DENIED_BY]: hook } });

export function admission(scenario: DefineScenario): void {
  scenario('a webhook sees pods and pods/status apart', async ({ ns }) => {
    const webhook = await installWebhook(ns);

    const pod = await createPod(ns, 'web', { ...GATED, ...deniedBy('nobody') });
    await pod.patch({ metadata: { labels: { tier: 'gold' } } });
    await pod.patch({ status: { message: 'hello' } }, { subresource: 'status' });

    const about = { name: 'web', resource: 'pods' };
    expect(await webhook.reviews()).to.deep.equal([
      { ...about, hook: 'pods', operation: 'CREATE', subResource: '' },
      { ...about, hook: 'pods', operation: 'UPDATE', subResource: '' },
      { ...about, hook: 'status', operation: 'UPDATE', subResource: 'status' },
    ]);
  });

  scenario("a webhook's denial reaches the caller, and nothing is stored", async ({ ns }) => {
    await installWebhook(ns);

    const creation = createPod(ns, 'unwanted', { ...GATED, ...deniedBy('pods') });
    await expectRefusal('creating the pod', creation, 451, /"pods.kubeproof.test" denied .* objects to unwanted/);

    const frozen = await createPod(ns, 'frozen', { ...GATED, ...deniedBy('status') });
    const update = frozen.patch({ status: { message: 'hello' } }, { subresource: 'status' });
    await expectRefusal('writing the status', update, 451, /"status.kubeproof.test" denied .* objects to frozen/);

    expect((await ns.pods(DENIED_BY).list()).map(nameOf), 'the stored pods').to.deep.equal(['frozen']);
    expect((await frozen.get()).status, 'the stored status').not.to.have.property('message');
  });
}
