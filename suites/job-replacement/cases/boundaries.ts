// The specs at which generated boundary values have met a bug, written out so that each run shows it.
import { deadlineOverflows, deadlineRunsInSuspension, emptyJobNeverCompletes } from '../known-bugs.js';
import type { JobScenario } from '../support/driven-job.js';

export function boundaryScenarios(scenario: JobScenario, lag: number): void {
  scenario(
    'a suspended Job that asks for no completions completes',
    { completions: 0, suspend: true, scripted: true, provokes: emptyJobNeverCompletes },
    (job) => job.reaches('SuccessCriteriaMet'),
  );

  scenario(
    'a deadline of 317 years does not pass',
    { activeDeadlineSeconds: 9_999_999_999, scripted: true, provokes: deadlineOverflows },
    (job) => job.reports({ ready: 0 }),
  );

  // Long enough to be told from one that starts at the resume.
  const activeDeadlineSeconds = 2 * Math.ceil(lag / 1000);
  scenario(
    'a deadline starts again when the Job is resumed',
    { activeDeadlineSeconds, parallelism: 0, scripted: true, slow: true, provokes: deadlineRunsInSuspension },
    async (job) => {
      await job.reports({ ready: 0 });
      await job.change({ suspend: true });
      await job.reaches('Suspended');
      await job.keepsOnly([], { backOff: activeDeadlineSeconds * 1000 - lag });

      await job.change({ suspend: false });
      await job.reaches('Failed', 'DeadlineExceeded');
    },
  );
}
