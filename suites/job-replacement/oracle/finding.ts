/** The rules of the Job oracle. docs/suites/job-replacement.md says what each one demands. */
export type JobRule =
  | 'early-replacement'
  | 'unwanted-pod'
  | 'missing-pod'
  | 'surplus-pod'
  | 'pod-identity'
  | 'index-failure-count'
  | 'active-count'
  | 'ready-count'
  | 'terminating-count'
  | 'succeeded-count'
  | 'failed-count'
  | 'completed-indexes'
  | 'failed-indexes'
  | 'index-completed-and-failed'
  | 'ready-above-active'
  | 'counter-decreased'
  | 'suspended-condition'
  | 'missing-outcome'
  | 'unfounded-outcome'
  | 'condition-order'
  | 'ended-early'
  | 'ended-late'
  | 'finalizer-leak'
  | 'untracked-pod'
  | 'abandoned-pod';

/**
 * What a Job was going through.
 * - `back-off`: it had active pods and was waiting to replace another.
 * - `resume`: it had run before a suspension and had been resumed, which its status did not say yet.
 * - `restart-of-index`: the index's previous pod had been removed by a suspension or a scale-down.
 * - `index-overlap`: an index had both a success and a final failure, and the controller had not got past that.
 * - `empty-and-suspended`: it asked for no completions, and had never been started.
 * - `long-deadline`: its `activeDeadlineSeconds` was more than 292 years, which overflows a Go duration.
 * - `deadline-after-resume`: its deadline had passed only if the time before its last resume counted.
 * - `just-counted`: the pod would have been wanted, but for pods that the controller had only just counted.
 * - `just-finished`: the same for a Job that was Complete or Failed already, and for as long as that pod was active.
 */
export type JobCircumstance =
  | 'back-off'
  | 'resume'
  | 'restart-of-index'
  | 'index-overlap'
  | 'empty-and-suspended'
  | 'long-deadline'
  | 'deadline-after-resume'
  | 'just-counted'
  | 'just-finished';

/** One way in which the Job controller broke a rule. */
export interface JobFinding {
  /** The rule that was broken. */
  rule: JobRule;
  /** What was wrong, with the Job's name and the time. */
  message: string;
  /** The Job's name. */
  job: string;
  /** When the violation began, on the history's clock. */
  time: number;
  /** What the status said, for a rule about one of its counters. */
  published?: number;
  /** Set only when the violation was confined to this circumstance, give or take the lag. */
  during?: JobCircumstance;
  /** Set in a `back-off` if the status was only out of date, and an active pod was Ready all along. */
  staleBesideReadyPod?: boolean;
  /** Whether the violation still stood when the history ended. */
  ongoing?: boolean;
  /** Set if it rests only on a lag while the machine was overloaded. It is then inconclusive, and no accusation. */
  overload?: string;
}

/** One rule broken at one moment. */
export interface Violation extends Pick<JobFinding, 'rule' | 'message' | 'published' | 'during'> {
  /** Tells violations of one rule apart. The lag starts again when it changes. */
  key?: string;
}
