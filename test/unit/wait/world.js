// Builds the objects that readiness rules judge, as the controllers would write them.
export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
  { apiVersion, kind, name, uid, controller: true },
];

export const template = (image) => ({
  metadata: { labels: { app: 'web' } },
  spec: { containers: [{ name: 'main', image }] },
});

export function pod(
  name,
  { owner, ready = true, phase = 'Running', terminating, labels, container, image = 'web:1' } = {},
) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      uid: name,
      labels: { app: 'web', ...labels },
      ownerReferences: owner && ownedBy(owner),
      deletionTimestamp: terminating ? new Date(0) : undefined,
    },
    spec: template(image).spec,
    status: {
      phase,
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
      containerStatuses: [{ name: 'main', image, ready, restartCount: 0, ...container }],
    },
  };
}

export const waiting = (reason, message = '') => ({
  ready: false,
  phase: 'Pending',
  container: { state: { waiting: { reason, message } } },
});

export function workload(
  kind,
  { name = 'web', image = 'web:1', replicas = 1, generation = 1, owner, spec, status, annotations } = {},
) {
  return {
    apiVersion: { Job: 'batch/v1', ReplicationController: 'v1' }[kind] ?? 'apps/v1',
    kind,
    metadata: { name, uid: `${kind}/${name}`, generation, annotations, ownerReferences: owner && ownedBy(owner) },
    spec: { replicas, selector: { matchLabels: { app: 'web' } }, template: template(image), ...spec },
    status: {
      observedGeneration: generation,
      replicas,
      updatedReplicas: replicas,
      availableReplicas: replicas,
      ...status,
    },
  };
}

/** 'met', 'waiting' or 'hopeless', and the verdict itself. */
export function judge(rule, objects, others = [], crashLoopRestarts = Infinity) {
  const related = ({ kind }) => [...objects, ...others].filter((object) => object.kind === kind);
  const verdict = rule(objects, { related, relatedIfAllowed: related, crashLoopRestarts });
  return {
    ...verdict,
    state: verdict.met ? 'met' : verdict.obstacles.some(({ hopeless }) => hopeless) ? 'hopeless' : 'waiting',
  };
}
