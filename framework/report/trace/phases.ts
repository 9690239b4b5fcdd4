import type * as k8s from '@kubernetes/client-node';
import { containerStatusesOf } from '../../objects/index.js';
import type { Phase } from './model.js';

interface Conditioned {
  status?: { phase?: string; conditions?: { type?: string; status?: string; reason?: string }[] };
}

function condition(object: Conditioned, ...types: string[]) {
  const conditions = object.status?.conditions;
  // A custom resource may keep anything under this name.
  return Array.isArray(conditions) ? conditions.find((one) => types.includes(one?.type ?? '')) : undefined;
}

const holds = (object: Conditioned, type: string) => condition(object, type)?.status === 'True';

function podPhase(pod: k8s.V1Pod): Phase {
  const { phase, reason } = pod.status ?? {};
  const states = containerStatusesOf(pod).map(({ state }) => state);
  const exitCode = states.find((state) => state?.terminated?.exitCode)?.terminated?.exitCode;
  const stuck = states.map((state) => state?.waiting?.reason ?? '').find((why) => /Err|BackOff|Invalid/.test(why));

  if (phase === 'Succeeded') return { label: 'Succeeded', tone: 'finished' };
  if (phase === 'Failed')
    return { label: reason ?? (exitCode ? `Failed, exit ${exitCode}` : 'Failed'), tone: 'broken' };
  if (pod.metadata?.deletionTimestamp) return { label: 'Terminating', tone: 'terminating' };
  if (holds(pod, 'Ready')) return { label: 'Ready', tone: 'ready' };
  if (stuck ?? exitCode) return { label: stuck ?? `Exit ${exitCode}`, tone: 'broken' };
  if (phase === 'Running') return { label: 'Not ready', tone: 'unready' };
  if (condition(pod, 'PodScheduled')?.status === 'False') return { label: 'Unschedulable', tone: 'unready' };
  return { label: pod.spec?.nodeName ? 'Starting' : 'Pending', tone: 'pending' };
}

function jobPhase(job: k8s.V1Job): Phase {
  if (holds(job, 'Complete')) return { label: 'Complete', tone: 'finished' };
  if (holds(job, 'Failed')) return { label: `Failed: ${condition(job, 'Failed')?.reason}`, tone: 'broken' };
  const counters = (['active', 'terminating', 'succeeded', 'failed'] as const).flatMap((name) =>
    job.status?.[name] ? [`${job.status[name]} ${name}`] : [],
  );
  const stages = ['Suspended', 'FailureTarget', 'SuccessCriteriaMet'].filter((type) => holds(job, type));
  return { label: [...stages, ...counters].join(', ') || 'no pods', tone: 'plain' };
}

function readyShare(ready = 0, wanted = 0): Phase {
  return { label: `${ready}/${wanted} ready`, tone: wanted === 0 ? 'plain' : ready >= wanted ? 'ready' : 'unready' };
}

const replicasPhase = ({ spec, status }: k8s.V1ReplicaSet) => readyShare(status?.readyReplicas, spec?.replicas);

const phasesByKind: Record<string, (object: never) => Phase> = {
  'batch/v1 Job': jobPhase,
  'apps/v1 Deployment': replicasPhase,
  'apps/v1 ReplicaSet': replicasPhase,
  'apps/v1 StatefulSet': replicasPhase,
  'apps/v1 DaemonSet': ({ status }: k8s.V1DaemonSet) => readyShare(status?.numberReady, status?.desiredNumberScheduled),
  'v1 Service': ({ spec }: k8s.V1Service) => ({
    label: spec?.clusterIP === 'None' ? 'headless' : (spec?.clusterIPs?.join(', ') ?? spec?.type ?? ''),
    tone: 'plain',
  }),
  'discovery.k8s.io/v1 EndpointSlice': ({ endpoints }: k8s.V1EndpointSlice) =>
    readyShare(endpoints?.filter(({ conditions }) => conditions?.ready !== false).length, endpoints?.length),
  'v1 Endpoints': ({ subsets }: k8s.V1Endpoints) => {
    const count = (list: 'addresses' | 'notReadyAddresses') => (subsets ?? []).flatMap((set) => set[list] ?? []).length;
    return readyShare(count('addresses'), count('addresses') + count('notReadyAddresses'));
  },
};

function generalPhase(object: Conditioned): Phase {
  const main = condition(object, 'Ready', 'Available', 'Established');
  if (main?.status === 'True') return { label: String(main.type), tone: 'ready' };
  if (main) return { label: `${main.type}: ${main.status}`, tone: 'unready' };
  const phase = object.status?.phase;
  return { label: typeof phase === 'string' ? phase : '', tone: phase === 'Pending' ? 'pending' : 'plain' };
}

/** The word and colour of one state of an object. */
export function phaseOf(object: k8s.KubernetesObject): Phase {
  const type = `${object.apiVersion} ${object.kind}`;
  if (type === 'v1 Pod') return podPhase(object);
  if (object.metadata?.deletionTimestamp) return { label: 'Terminating', tone: 'terminating' };
  return (phasesByKind[type] ?? generalPhase)(object as never);
}
