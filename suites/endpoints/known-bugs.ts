import type { Finding, KnownBug } from '../support/index.js';

export const phaseIsIgnored = 'unreported: a change of phase causes no sync';
export const sliceOutlivesSelector = 'kubernetes/kubernetes#118376';
/** The controller notes a slice that it wrote after it has handled the deletion, and then waits for it for ever. */
export const deletionOvertakesAnswer = 'kubernetes/kubernetes#141592';

export interface ServiceFinding extends Finding {
  /** The proxy saw a slice's deletion reach the controller before the answer to its write of that slice. */
  afterOvertaking?: boolean;
}

export const knownBugs = [
  { id: sliceOutlivesSelector, versions: '*', rule: 'slice/pod-gone' },
  // Endpoints and slices each have their own copy of the port look-up, and the first fix reached only one.
  { id: 'kubernetes/kubernetes#127958', versions: '<1.32.0', rule: 'endpoints/sidecar-port' },
  { id: 'kubernetes/kubernetes#128825', versions: '<1.33.0', rule: 'slice/sidecar-port' },
  { id: 'kubernetes/kubernetes#133474', versions: '<1.36.0', rule: 'slice/churn-without-ports' },
  ...['slice/unexpected-pod', 'endpoints/unexpected-pod'].map((rule) => ({
    id: phaseIsIgnored,
    versions: '*',
    rule,
    // Only in the case that provokes it. Everywhere else a sync follows, and then the pod must go.
    matches: ({ message }: Finding) => /\/unsynced, .* its phase is /.test(message),
  })),
  ...['slice/missing-pod', 'slice/placeholder'].map((rule) => ({
    id: deletionOvertakesAnswer,
    versions: '<1.38.0',
    rule,
    matches: ({ afterOvertaking }: ServiceFinding) => afterOvertaking === true,
  })),
] satisfies KnownBug<ServiceFinding>[];
