export { captureCallSite } from './call-site.js';
export {
  abortable,
  assertDuration,
  describeLimit,
  startDeadline,
  TIME_TO_EXPLAIN,
  type Deadline,
  type WaitOptions,
} from './deadline.js';
export { asError, messageOf, SetupError } from './errors.js';
export type { ScopeEvent, StepKind, StepStart } from './events.js';
export { wasInterrupted } from './exit.js';
export { decodeText, hasErrorCode, readText, writeFileAtomically } from './files.js';
export { holdLock, type LockMode } from './lock.js';
export { cachePath, packagePath } from './paths.js';
export { isAlive, signalGroup, thisProcess, type ProcessId } from './process-id.js';
export { ProgramError, runProgram, type ProgramOptions, type ProgramResult } from './program.js';
export { progress } from './progress.js';
export { resourceOf, type Resource } from './resource.js';
export { currentScope, runId, runScope, Scope } from './scope.js';
export { redact, rememberSecret } from './secrets.js';
export { startStep, step } from './step.js';
export { firstOf, formatDuration, indent, plural } from './text.js';
