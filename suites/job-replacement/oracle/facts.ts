import type { V1Job, V1JobCondition, V1Pod, V1PodFailurePolicyRule } from '@kubernetes/client-node';
import { isFinished, nameOf } from 'kubeproof';

const trackingFinalizer = 'batch.kubernetes.io/job-tracking';

export const namesOf = (pods: V1Pod[]): string => pods.map(nameOf).join(', ');

export const isLive = (pod: V1Pod): boolean => !isFinished(pod);
export const isActive = (pod: V1Pod): boolean => isLive(pod) && !pod.metadata?.deletionTimestamp;
/** As the Job's counter has it: a deleted pod that has finished is no longer terminating. */
export const isTerminating = (pod: V1Pod): boolean => isLive(pod) && !isActive(pod);
export const isTracked = (pod: V1Pod): boolean => pod.metadata?.finalizers?.includes(trackingFinalizer) ?? false;

function numberAnnotation(pod: V1Pod, name: string): number | undefined {
  const text = pod.metadata?.annotations?.[`batch.kubernetes.io/${name}`] ?? '';
  return /^\d+$/.test(text) ? Number(text) : undefined;
}

export const indexOf = (pod: V1Pod): number | undefined => numberAnnotation(pod, 'job-completion-index');

/** How often the pod's index had failed when the pod was made. */
export const failureCountOf = (pod: V1Pod): number => numberAnnotation(pod, 'job-index-failure-count') ?? 0;
export const ignoredCountOf = (pod: V1Pod): number => numberAnnotation(pod, 'job-index-ignored-failure-count') ?? 0;

export function indexesOf(pods: V1Pod[]): Set<number> {
  return new Set(pods.map(indexOf).filter((index) => index !== undefined));
}

export const isIndexed = (job: V1Job): boolean => job.spec?.completionMode === 'Indexed';
export const backsOffPerIndex = (job: V1Job): boolean => job.spec?.backoffLimitPerIndex !== undefined;

/** Whether a terminating pod keeps its place until it has ended. */
export function waitsForTermination(job: V1Job): boolean {
  return job.spec?.podReplacementPolicy === 'Failed' || job.spec?.podFailurePolicy !== undefined;
}

export function trueCondition(job: V1Job, ...types: string[]): V1JobCondition | undefined {
  return job.status?.conditions?.find(({ type, status }) => status === 'True' && types.includes(type));
}

export const isFailing = (job: V1Job): boolean => !!trueCondition(job, 'FailureTarget', 'Failed');
export const isSucceeding = (job: V1Job): boolean => !!trueCondition(job, 'SuccessCriteriaMet', 'Complete');
export const isEnding = (job: V1Job): boolean => isFailing(job) || isSucceeding(job);

/** False for a pod whose index an Indexed Job does not have, or no longer has. */
export function isInRange(job: V1Job, pod: V1Pod): boolean {
  return !isIndexed(job) || (indexOf(pod) ?? Infinity) < (job.spec?.completions ?? 0);
}

/** Expands the API's "0,2-4". */
export function parseIndexes(text = ''): number[] {
  if (text === '') return [];
  return text.split(',').flatMap((interval) => {
    const [first = 0, last = first] = interval.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
}

function matches({ onExitCodes, onPodConditions }: V1PodFailurePolicyRule, pod: V1Pod): boolean {
  const { containerStatuses = [], initContainerStatuses = [], conditions = [] } = pod.status ?? {};
  if (!onExitCodes) {
    return (onPodConditions ?? []).some(({ type, status = 'True' }) =>
      conditions.some((condition) => condition.type === type && condition.status === status),
    );
  }
  const { containerName, operator, values } = onExitCodes;
  return [...containerStatuses, ...initContainerStatuses]
    .filter(({ name }) => containerName === undefined || name === containerName)
    .map(({ state }) => state?.terminated?.exitCode ?? 0)
    .some((code) => code !== 0 && values.includes(code) === (operator === 'In'));
}

/** What the Job's podFailurePolicy says about a failed pod. The first matching rule wins. */
export function failureAction(job: V1Job, pod: V1Pod): string {
  return job.spec?.podFailurePolicy?.rules.find((rule) => matches(rule, pod))?.action ?? 'Count';
}
