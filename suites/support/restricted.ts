import type { V1Container, V1PodSpec } from '@kubernetes/client-node';

/** Namespace labels with which the API server refuses any pod that is not `restricted`. */
export const enforceRestricted = { 'pod-security.kubernetes.io/enforce': 'restricted' };

const confine = (container: V1Container): V1Container => ({
  ...container,
  securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
});

/** The same pod, at the restricted Pod Security level. */
export function restricted(spec: V1PodSpec): V1PodSpec {
  return {
    ...spec,
    securityContext: { runAsNonRoot: true, runAsUser: 65534, seccompProfile: { type: 'RuntimeDefault' } },
    initContainers: spec.initContainers?.map(confine),
    containers: spec.containers.map(confine),
  };
}
