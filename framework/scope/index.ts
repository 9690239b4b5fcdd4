export { captureCallSite } from './call-site.js';
export * from './clock.js';
export * from './deadline.js';
export { interceptProcessEvents, runnerPid, wasInterrupted, WORKER_MARKS } from './exit.js';
export { beginCheck, keepLastChecks } from './last-checks.js';
export { type Resource, resourceOf } from './resource.js';
export { currentScope, runId, runScope, Scope, type ScopeEvent, type StepStart } from './scope.js';
export { callsCutOffBy, noteCutOff, startStep, step } from './step.js';
export * from './overload.js';
