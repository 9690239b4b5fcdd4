import type { V1SelfSubjectReview } from '@kubernetes/client-node';
import { expect } from 'chai';
import { attachToPod, createServiceAccount, type Namespace, type ServiceAccount } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import { createPod, expectRefusal, GATED, startPod } from '../support/pods.js';

interface Power {
  /** What a refusal must name. */
  resource: string;
  /** Another wording of the refusal, as a pattern. */
  orRefusal?: string;
  arrange?(ns: Namespace): Promise<unknown>;
  use(account: ServiceAccount): Promise<unknown>;
  /** Part of what `use` gives, if it really worked. */
  proof: string;
}

const startWeb = (ns: Namespace) => startPod(ns, 'web');
const secret = { apiVersion: 'v1', kind: 'Secret' };
const echo = { command: ['cat'], stdin: true, readinessProbe: undefined };

const POWERS: Record<string, Power> = {
  exec: {
    resource: 'pods/exec',
    arrange: startWeb,
    use: async ({ ns }) => (await ns.exec('web', ['printenv', 'POD_NAME'])).stdout,
    proof: 'web',
  },
  attach: {
    resource: 'pods/attach',
    arrange: (ns) => startPod(ns, 'echo', { container: echo }),
    use: ({ ns }) => attachToPod(ns, 'echo', { stdin: 'anybody there?\n', until: '\n' }),
    proof: 'anybody there?',
  },
  'port-forward': {
    resource: 'pods/portforward',
    arrange: startWeb,
    use: async ({ ns }) => (await fetch(`http://127.0.0.1:${(await ns.portForward('web', 8080)).port}`)).text(),
    proof: '"pod":"web"',
  },
  proxy: {
    resource: 'pods/proxy',
    arrange: startWeb,
    use: ({ ns }) => ns.callPod('web', 8080, '/'),
    proof: '"pod":"web"',
  },
  'read Secrets': {
    resource: 'secrets',
    arrange: (ns) => ns.apply({ ...secret, metadata: { name: 'login' }, stringData: { password: 'open sesame' } }),
    use: async ({ ns }) => Object.keys((await ns.get('Secret', 'login').get()).data ?? {}),
    proof: 'password',
  },
  'impersonate ServiceAccounts': {
    resource: 'serviceaccounts',
    // From 1.36, constrained impersonation names the request that was to be made.
    orRefusal: 'impersonate-on:serviceaccount:create resource "selfsubjectreviews"',
    // With its own token: a request that already impersonates cannot do so again.
    async use(account) {
      const client = (await account.signIn()).as({ user: `system:serviceaccount:${account.ns.name}:default` });
      const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
      return (await client.request<V1SelfSubjectReview>({ method: 'POST', path, body: {} })).status?.userInfo?.username;
    },
    proof: ':default',
  },
};

export function rbac(scenario: DefineScenario): void {
  for (const [name, power] of Object.entries(POWERS)) {
    scenario(`edit may ${name}, and view may not`, async ({ ns }) => {
      const editor = await createServiceAccount(ns, 'editor', { clusterRole: 'edit' });
      const viewer = await createServiceAccount(ns, 'viewer', { clusterRole: 'view' });
      await power.arrange?.(ns);

      expect(await power.use(editor), `what edit got from "${name}"`).to.include(power.proof);

      const wordings = [`\\w+ resource "${power.resource}"`, power.orRefusal ?? []].flat();
      const reason = new RegExp(`"${viewer.user}" cannot (${wordings.join('|')})`);
      await expectRefusal(`"${name}" with the role view`, power.use(viewer), 403, reason);
    });
  }

  scenario('pods/status can change labels but not the spec', async ({ ns }) => {
    const reporter = await createServiceAccount(ns, 'reporter', {
      rules: [
        { apiGroups: [''], resources: ['pods/status'], verbs: ['patch'] },
        { apiGroups: [''], resources: ['pods'], verbs: ['list'] },
      ],
    });
    const pod = await createPod(ns, 'web', GATED);
    const change = { metadata: { labels: { tier: 'gold' } }, spec: { activeDeadlineSeconds: 600 } };

    await reporter.ns.get('Pod', 'web').patch(change, { subresource: 'status' });

    const { metadata, spec } = await pod.get();
    expect(metadata?.labels, 'the labels').to.include({ tier: 'gold' });
    expect(spec, 'the spec').not.to.have.property('activeDeadlineSeconds');
    const direct = reporter.ns.get('Pod', 'web').patch(change);
    await expectRefusal('patching the pod itself', direct, 403, /cannot patch resource "pods"/);
    expect((await pod.patch(change))[0]?.spec, 'the same change by an administrator').to.include(change.spec);
  });
}
