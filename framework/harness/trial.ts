// A trial of a search for races is an attempt inside a test's. It has its own scope, namespace and recording, so that
// the evidence of one trial shows that trial alone, and a hundred of them leave nothing in the test's.
import { isSwitchedOn } from '../os/index.js';
import type { TrialHost } from '../races/index.js';
import { asError } from '../text/index.js';
import { addAnnotations, attachEvidence, Attempt } from './attempt.js';
import { findOutage } from './health.js';
import { keep } from './keep.js';
import { concurrencyCap } from './turns.js';

export function trialHost<T>(test: Attempt, createContext: () => Promise<T>): TrialHost<T> {
  return {
    title: test.title,
    concurrency: concurrencyCap(),
    attachEvidence,
    annotate: (annotations) => addAnnotations(test.facts, annotations),
    async assertAlive() {
      const outage = await findOutage(test.clusters);
      if (outage) throw outage;
    },
    async sparing(work) {
      test.waves++;
      return work().finally(() => {
        test.waves--;
        test.requireProcesses();
      });
    },
    open(scope) {
      scope.isSeparate = true;
      const attempt = new Attempt(scope, test.title, test.clusters);
      attempt.isTrial = true;
      return {
        createContext: () => scope.run(createContext),
        async run(fn) {
          const thrown = await attempt.run('the trial', 0, fn).then(() => undefined, asError);
          const { skipReason } = attempt.facts;
          return skipReason ? test.skip(skipReason) : attempt.judge(thrown);
        },
        collectEvidence: (error) => attempt.collectEvidence(error),
        keep: () => void (isSwitchedOn('KEEP') && keep(scope)),
        annotateTest(withFindings) {
          addAnnotations(test.facts, { ...attempt.facts, ...(!withFindings && { findings: [] }) });
        },
        end: (verdict) => attempt.end(verdict),
      };
    },
  };
}
