import { concurrently } from 'kubeproof/mocha';
import { checkArguments, optionsOf, wholeNumber } from '#arguments';
import { defaultSearchBudget, enforceRestricted, generatedScenarios, raceGroup, schemas } from '../support/index.js';
import { apiScenarios } from './cases/api.js';
import { boundaryScenarios } from './cases/boundaries.js';
import { counterScenarios } from './cases/counters.js';
import { endingScenarios } from './cases/endings.js';
import { failurePolicyScenarios } from './cases/failure-policies.js';
import { boundaryPlans, plans, play, type Plan } from './cases/generated.js';
import { indexOverlapScenario } from './cases/index-overlap.js';
import { raceSchedules, raceSearches } from './cases/races.js';
import { replacementScenarios } from './cases/replacement.js';
import { suspensionScenarios } from './cases/suspension.js';
import { terminatingScenarios } from './cases/terminating.js';
import { defaultLag } from './oracle/index.js';
import { runJudged, type JobScenario } from './support/driven-job.js';

export { judgeJobs } from './oracle/index.js';
export type { JobCircumstance, JobFinding, JobOracleOptions, JobRule, JobState, JobVerdict } from './oracle/index.js';
export { recordJobs, type JobRecording } from './support/record-jobs.js';

/** The options of `jobReplacementSuite`. */
export interface JobReplacementSuiteOptions {
  /** How long the Job controller may take to react, in milliseconds. The default is 5 s. */
  lag?: number;
  /** How many scenarios run at once, with up to three pods each. The default is 16. */
  concurrency?: number;
  /** Seeds of the generated scenarios. The default is a few fixed ones; `KUBEPROOF_SEED` replaces them. */
  seeds?: number[];
  /** How many milliseconds each search for races may take, under `--slow`. The default is 2 minutes. */
  searchBudget?: number;
}

const describePlan = (plan: Plan) => JSON.stringify(plan);

/** Registers the tests of Job pod replacement with mocha. */
export function jobReplacementSuite(options: JobReplacementSuiteOptions = {}): void {
  checkArguments('jobReplacementSuite', arguments, {
    options: optionsOf({
      lag: schemas.lag,
      concurrency: wholeNumber(1),
      seeds: schemas.seeds,
      searchBudget: schemas.budget,
    }),
  });
  const { lag = defaultLag, concurrency = 16, seeds = [3, 5, 7], searchBudget = defaultSearchBudget } = options;
  describe('job-replacement', () => {
    // First, since it follows that of endpoints in the default run, and then shares its interception.
    raceGroup({ resources: ['jobs', 'pods'], budget: searchBudget }, (group) => {
      raceSchedules(group, lag);
      raceSearches(group, lag);
    });

    concurrently('a Job', { limit: concurrency, labels: enforceRestricted }, (scenario) => {
      const jobScenario: JobScenario = (title, { needs, slow, ...setting }, script) =>
        scenario(title, { needs: { images: !setting.scripted, ...needs }, slow, timeout: 240_000 }, (t) =>
          runJudged(t, setting, lag, script),
        );

      // The longest come first.
      generatedScenarios(
        scenario,
        'follows generated operations',
        { arbitrary: plans, seeds, needs: { images: true }, describe: describePlan },
        (t, plan) => runJudged(t, plan.spec, lag, (job) => play(job, plan.operations)),
      );
      generatedScenarios(
        scenario,
        'follows generated operations from boundary values',
        { arbitrary: boundaryPlans, seeds, slowRuns: 60, needs: { disruption: true }, describe: describePlan },
        (t, plan) => runJudged(t, { ...plan.spec, scripted: true }, lag, (job) => play(job, plan.operations)),
      );
      failurePolicyScenarios(jobScenario);
      indexOverlapScenario(jobScenario);
      replacementScenarios(jobScenario);
      counterScenarios(jobScenario);
      terminatingScenarios(jobScenario);
      endingScenarios(jobScenario);
      suspensionScenarios(jobScenario);
      boundaryScenarios(jobScenario, lag);
      apiScenarios(scenario);
    });
  });
}
