import type { KnownBug } from '../support/index.js';
import type { JobFinding, JobRule } from './oracle/index.js';

/** While a replacement waits out its back-off, the controller reports `active: 0`, whatever else is running. */
export const noneActiveInBackOff = 'kubernetes/kubernetes#139428';
/** On resume the controller resets `startTime`, which the API server refuses, with every later status. */
export const stuckAfterResume = 'kubernetes/kubernetes#134521';
/** The count lives in a pod's annotation, and a pod that the controller removes itself hands it to nobody. */
export const failureCountForgotten = 'unreported: suspension resets an index failure count';

/**
 * A deleted pod is kept uncounted until its replacement exists. If it succeeds just then, it completes its index, and
 * the replacement runs on. When that one fails for good, the controller lists the index as failed too.
 */
export const indexCountedTwice = 'unreported: an index both completes and fails';

// What goes stale when a status write is refused. Finalizers come off only after that write.
const staleStatus: JobRule[] = [
  'active-count',
  'ready-count',
  'terminating-count',
  'succeeded-count',
  'failed-count',
  'completed-indexes',
  'failed-indexes',
  'finalizer-leak',
];

function rows(id: string, versions: string, rules: JobRule[], matches: (finding: JobFinding) => boolean) {
  return rules.map((rule): KnownBug<JobFinding> => ({ id, versions, rule, matches }));
}

const inBackOff = ({ during }: JobFinding) => during === 'back-off';
const saysNoneActive = (finding: JobFinding) => inBackOff(finding) && finding.published === 0;
const inOverlap = ({ during }: JobFinding) => during === 'index-overlap';

export const knownBugs: KnownBug<JobFinding>[] = [
  ...rows(noneActiveInBackOff, '<1.32.0', ['active-count', 'ready-above-active'], saysNoneActive),
  // From 1.32 the API server refuses a status with more ready pods than active ones. With no Ready pod it takes
  // `active: 0` as before, so the bug shows in a back-off whether or not a pod is Ready.
  ...rows(noneActiveInBackOff, '>=1.32.0 <1.34.10 || >=1.35.0 <1.35.7 || >=1.36.0 <1.36.3', staleStatus, inBackOff),
  ...rows(
    stuckAfterResume,
    '>=1.32.0 <1.32.10 || >=1.33.0 <1.33.6 || >=1.34.0 <1.34.2',
    [...staleStatus, 'suspended-condition'],
    ({ during }) => during === 'resume',
  ),
  ...rows(
    failureCountForgotten,
    '>=1.31.0',
    ['index-failure-count'],
    ({ during, published }) => during === 'restart-of-index' && published === 0,
  ),
  ...rows(indexCountedTwice, '>=1.31.0', ['index-completed-and-failed'], inOverlap),
  // That status is stored, and can end the Job with an index that never ran.
  ...rows(indexCountedTwice, '~1.31.0', ['failed-indexes', 'unfounded-outcome'], inOverlap),
  // From 1.32 the API server refuses that status, and so every later one, conditions included.
  ...rows(
    indexCountedTwice,
    '>=1.32.0',
    [...staleStatus, 'suspended-condition', 'missing-outcome', 'ended-late'],
    inOverlap,
  ),
];
