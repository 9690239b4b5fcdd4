// Made-up recordings, for testing the trace without a cluster. Times are milliseconds after `start`.
import { buildTrace } from '#framework/report/trace/build';

export const start = Date.UTC(2025, 0, 1);

const apiVersions = { Job: 'batch/v1', EndpointSlice: 'discovery.k8s.io/v1' };

/** `states` maps times to the object's fields. */
export function objectHistory(kind, name, states, { owner, deletedAt, ...rest } = {}) {
  const ownerReferences = owner && [{ uid: owner, controller: true }];
  const objectOf = (fields) => ({
    apiVersion: apiVersions[kind] ?? 'v1',
    kind,
    ...fields,
    metadata: { name, uid: name, namespace: 'shop', ownerReferences, ...fields.metadata },
  });
  return {
    uid: name,
    apiVersion: apiVersions[kind] ?? 'v1',
    kind,
    name,
    namespace: 'shop',
    states: Object.entries(states).map(([time, fields]) => ({ time: start + Number(time), object: objectOf(fields) })),
    deletedAt: deletedAt && start + deletedAt,
    recorded: true,
    events: [],
    logs: [],
    ...rest,
  };
}

export const pending = { status: { phase: 'Pending' } };
export const ready = { status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } };
export const terminating = { ...ready, metadata: { deletionTimestamp: new Date(start) } };
export const failed = { status: { phase: 'Failed' } };

export const sliceOf = (...pods) => ({
  endpoints: pods.map((uid) => ({ addresses: [`ip-of-${uid}`], conditions: { ready: true }, targetRef: { uid } })),
});

export function traceOf(objects, rest = {}) {
  return buildTrace({
    title: ['shop', 'sells'],
    error: 'Error: no',
    start,
    failedAt: start + 10_000,
    steps: [],
    gaps: [],
    objects,
    ...rest,
  });
}

export function traceIn(html) {
  return JSON.parse(/<script type="application\/json" id="trace">(.*?)<\/script>/s.exec(html)[1]);
}
