export { captureCallSite } from './call-site.js';
export {
  abortable,
  assertDuration,
  type Deadline,
  describeLimit,
  startDeadline,
  TIME_TO_EXPLAIN,
  type WaitOptions,
} from './deadline.js';
export type { StepStart, ScopeEvent } from './events.js';
export { interceptProcessEvents, runnerPid, wasInterrupted, WORKER_MARKS } from './exit.js';
export { type Resource, resourceOf } from './resource.js';
export { currentScope, runId, runScope, Scope } from './scope.js';
export { callsCutOffBy, noteCutOff, startStep, step } from './step.js';
export { TimeLimitError } from './time-limit-error.js';
export { withDeadline, within } from './within.js';
export { noteStrain, overloadDuring, strainsDuring, watchMachine } from './overload.js';
