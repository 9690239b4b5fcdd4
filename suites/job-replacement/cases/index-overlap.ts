import type { V1Pod } from '@kubernetes/client-node';
import { expect } from 'chai';
import { nameOf, retry, uidOf, type Resource } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import { indexCountedTwice } from '../known-bugs.js';
import { failureCountOf, indexOf, isActive, isTracked } from '../oracle/facts.js';
import type { JobScenario } from '../support/driven-job.js';

const REFUSAL = 'the test puts off the counting of a failure';

/**
 * The controller counts a deleted pod about a second after it has made the replacement. So that a scenario need not
 * win that race, the API server refuses a status that counts a failure before an index is complete.
 */
async function putOffCounting({ cluster, ns }: TestContext, pod: V1Pod): Promise<Resource> {
  const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: ns.name } };
  const rule = { apiGroups: ['batch'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['jobs/status'] };
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': ns.name } };
  const expression = 'has(object.status.completedIndexes) || !object.status.?uncountedTerminatedPods.failed.hasValue()';
  const spec = {
    matchConstraints: { resourceRules: [rule], namespaceSelector },
    validations: [{ expression, message: REFUSAL }],
  };
  const binding = { policyName: ns.name, validationActions: ['Deny'] };
  const policy = await cluster.apply([
    { ...common, kind: 'ValidatingAdmissionPolicy', spec },
    { ...common, kind: 'ValidatingAdmissionPolicyBinding', spec: binding },
  ]);

  // Nothing reports when the API server has loaded a policy.
  const dryRun = {
    method: 'PATCH',
    path: `/apis/batch/v1/namespaces/${ns.name}/jobs/${pod.metadata?.ownerReferences?.[0]?.name}/status`,
    query: { dryRun: 'All' },
    contentType: 'application/merge-patch+json',
    body: { status: { uncountedTerminatedPods: { failed: [uidOf(pod)] } } },
  } as const;
  const isRefused = async () =>
    expect(await cluster.client.request(dryRun).then(() => 'accepted', String), 'a dry run').to.include(REFUSAL);
  await retry.untilSuccess(isRefused, { title: 'the admission policy coming into force' });
  return policy;
}

export function indexOverlapScenario(scenario: JobScenario): void {
  scenario(
    'backoffLimitPerIndex: an index that a deleted pod completes is not failed by its replacement',
    {
      completionMode: 'Indexed',
      completions: 2,
      parallelism: 1,
      backoffLimitPerIndex: 1,
      podReplacementPolicy: 'TerminatingOrFailed',
      scripted: true,
      provokes: indexCountedTwice,
    },
    async (job, t) => {
      const [old] = (await job.podsOnce('the first pod exists', (pods) => pods.length === 1)) as [V1Pod];
      await job.report(old, { phase: 'Running' });
      const delay = await putOffCounting(t, old);

      await job.delete(old);
      const replacement = (await job.podsOnce('it is replaced', (pods) => pods.length === 2)).find(isActive)!;
      expect([indexOf(replacement), failureCountOf(replacement)], 'its index and failure count').to.eql([0, 1]);
      await job.report(old, { phase: 'Succeeded' });
      await delay.close();
      await job.podsOnce(
        `${nameOf(old)} is counted`,
        (pods) => !pods.filter(isTracked).map(uidOf).includes(uidOf(old)),
      );

      await job.report(replacement, { phase: 'Failed' });
    },
  );
}
