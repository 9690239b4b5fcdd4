import type { V1Job } from '@kubernetes/client-node';
import { expect } from 'chai';
import { ApiError } from 'kubeproof';
import type { DefineScenario, TestContext } from 'kubeproof/mocha';
import { jobManifest, type JobSpec } from '../support/driven-job.js';

const podFailurePolicy = { rules: [{ action: 'FailJob', onExitCodes: { operator: 'In', values: [42] } }] };

const refusals: [what: string, spec: JobSpec, message: RegExp][] = [
  ['an unknown policy', { podReplacementPolicy: 'Never' }, /spec\.podReplacementPolicy: Unsupported value: "Never"/],
  [
    'TerminatingOrFailed with a podFailurePolicy',
    { podReplacementPolicy: 'TerminatingOrFailed', podFailurePolicy },
    /spec\.podReplacementPolicy: Unsupported value: "TerminatingOrFailed"/,
  ],
  ['backoffLimitPerIndex without indexes', { backoffLimitPerIndex: 1 }, /spec\.backoffLimitPerIndex: .*indexed/],
  ['successPolicy without indexes', { successPolicy: { rules: [{ succeededCount: 1 }] } }, /successPolicy: .*indexed/],
];

async function dryRun(t: TestContext, spec: JobSpec): Promise<V1Job> {
  const [stored] = await t.ns.create<V1Job>(jobManifest('dry', 'never-pulled', spec), { dryRun: true });
  return stored!;
}

export function apiScenarios(scenario: DefineScenario): void {
  scenario('the policy defaults to TerminatingOrFailed, or to Failed with a podFailurePolicy', async (t) => {
    expect((await dryRun(t, {})).spec?.podReplacementPolicy).to.equal('TerminatingOrFailed');
    expect((await dryRun(t, { podFailurePolicy })).spec?.podReplacementPolicy).to.equal('Failed');
  });

  for (const [what, spec, message] of refusals) {
    scenario(`the API server refuses ${what}`, async (t) => {
      const answer = await dryRun(t, spec).catch((error: unknown) => error);
      expect(answer).to.be.instanceOf(ApiError).and.include({ code: 422 });
      expect(answer).to.have.property('message').that.matches(message);
    });
  }
}
