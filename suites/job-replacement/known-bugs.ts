import type { KnownBug } from '../support/index.js';
import type { JobCircumstance, JobFinding, JobRule } from './oracle/index.js';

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

/** The API server wants a `startTime` of every finished Job, and a suspended one has none. */
export const emptyJobNeverCompletes = 'kubernetes/kubernetes#132144';
/** The controller turns the seconds into nanoseconds of 64 bits. */
export const deadlineOverflows = 'unreported: a long deadline overflows';
/** The controller checks the deadline before it resets `startTime`. From 1.36 a suspension clears that. */
export const deadlineRunsInSuspension = 'unreported: a deadline runs on in a suspension';
/** The controller takes a counted pod's finalizer off, and then reads a Job from before it counted that pod. */
export const finishedWorkRunsAgain = 'kubernetes/kubernetes#137210';
/** The same after the Job's last pod. */
export const finishedJobRunsAgain = 'kubernetes/kubernetes#130103';

/** The controller waits for the pod that it asked for under the Job's name, and takes that pod for a stranger's. */
export const namesakeNeverStarts = 'kubernetes/kubernetes#131917';
/** The controller deletes the other pods before it has stored the success. If that write fails, they count as failed. */
export const ownDeletionFailsJob = 'unreported: a Job fails after meeting its successPolicy';
/** The controller only logs an error in freeing a deleted Job's pods. No later event comes for one that was terminating. */
export const finalizerNotRetried = 'kubernetes/kubernetes#141346';
/** The controller takes the finalizer off and then deletes the pod. If it fails in between, nothing puts it back. */
export const podLeftUntracked = 'unreported: a pod runs on untracked after a suspension';

/** The oracle cannot know who deleted a pod, so a scenario that does may find an outcome wrong by itself. */
export interface ScenarioFinding extends JobFinding {
  outcome?: { earned: string; given?: string };
  /** In a race: the verbs with which no write to a pod got through the proxy. */
  neverDone?: string[];
}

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

function rows(id: string, versions: string, rules: JobRule[], matches: (finding: ScenarioFinding) => boolean) {
  return rules.map((rule): KnownBug<ScenarioFinding> => ({ id, versions, rule, matches }));
}

const during = (circumstance: JobCircumstance) => (finding: JobFinding) => finding.during === circumstance;
const saysNoneActive = (finding: JobFinding) => finding.during === 'back-off' && finding.published === 0;
const lacked = (verb: string) => (finding: ScenarioFinding) => finding.neverDone?.includes(verb) ?? false;
const inOverlap = during('index-overlap');
const refusedInBackOff = '>=1.32.0 <1.34.10 || >=1.35.0 <1.35.7 || >=1.36.0 <1.36.3';

export const knownBugs: KnownBug<ScenarioFinding>[] = [
  ...rows(noneActiveInBackOff, '<1.32.0', ['active-count', 'ready-above-active'], saysNoneActive),
  // From 1.32 the API server takes that status only if no pod is Ready. Otherwise it keeps the old one.
  ...rows(noneActiveInBackOff, refusedInBackOff, ['active-count'], saysNoneActive),
  ...rows(noneActiveInBackOff, refusedInBackOff, staleStatus, (finding) => finding.staleBesideReadyPod === true),
  ...rows(
    stuckAfterResume,
    '>=1.32.0 <1.32.10 || >=1.33.0 <1.33.6 || >=1.34.0 <1.34.2',
    [...staleStatus, 'suspended-condition'],
    during('resume'),
  ),
  ...rows(
    failureCountForgotten,
    '>=1.31.0',
    ['index-failure-count'],
    (finding) => finding.during === 'restart-of-index' && finding.published === 0,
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
  ...rows(
    emptyJobNeverCompletes,
    '>=1.32.0 <1.32.7 || >=1.33.0 <1.33.3',
    ['ended-late'],
    during('empty-and-suspended'),
  ),
  ...rows(deadlineOverflows, '*', ['unfounded-outcome'], during('long-deadline')),
  ...rows(deadlineRunsInSuspension, '<1.36.0', ['unfounded-outcome'], during('deadline-after-resume')),
  ...rows(finishedWorkRunsAgain, '<1.36.0', ['unwanted-pod'], during('just-counted')),
  // The controller never looks at a finished Job again, so that pod stays.
  ...rows(
    finishedJobRunsAgain,
    '<1.34.0',
    ['unwanted-pod', 'surplus-pod', 'active-count', 'ended-early', 'finalizer-leak'],
    during('just-finished'),
  ),
  // Only in the case that provokes it. No other reuses a name.
  ...rows(namesakeNeverStarts, '*', ['missing-pod'], ({ job }) => job.startsWith('namesake-')),
  ...rows(
    ownDeletionFailsJob,
    '>=1.31.0',
    ['unfounded-outcome'],
    ({ outcome }) => outcome?.earned === 'SuccessPolicy' && outcome.given === 'BackoffLimitExceeded',
  ),
  ...rows(
    finalizerNotRetried,
    '>=1.32.0 <1.35.9 || >=1.36.0 <1.36.5 || 1.37.0',
    ['finalizer-leak'],
    (finding) => finding.message.includes('its Job is deleted') && lacked('patch')(finding),
  ),
  ...rows(podLeftUntracked, '*', ['abandoned-pod'], lacked('delete')),
];
