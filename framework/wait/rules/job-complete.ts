import type { V1Job, V1Pod } from '@kubernetes/client-node';
import { hasCondition, isTerminating, POD, uidOf } from '../../objects/index.js';
import { podObstacle } from './pod-trouble.js';
import { everyObject, type Obstacle, type RuleContext } from './rule.js';
import { controllerOf, jobFailure } from './workloads.js';

export function jobObstacles(job: V1Job, context: RuleContext): Obstacle[] {
  if (hasCondition(job, 'Complete')) return [];
  const pods = context.related<V1Pod>(POD);
  const unfinished = (pods ?? []).filter(
    (pod) => controllerOf(pod)?.uid === uidOf(job) && pod.status?.phase !== 'Succeeded' && !isTerminating(pod),
  );
  const failure = jobFailure(job);
  // A success policy may complete the Job without its stuck pods.
  const needsEveryPod = !job.spec?.successPolicy;
  return [
    // A failure is held back until the pods are listed, since their logs are its explanation.
    failure
      ? { ...failure, hopeless: pods !== undefined }
      : { object: job, why: job.spec?.suspend ? 'it is suspended' : undefined },
    ...unfinished
      .map((pod) => podObstacle(pod, context.crashLoopRestarts))
      .map((obstacle) => ({ ...obstacle, hopeless: obstacle.hopeless && needsEveryPod })),
  ];
}

export const isComplete = everyObject('complete', jobObstacles);
