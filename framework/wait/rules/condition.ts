import type { KubernetesObject } from '@kubernetes/client-node';
import { conditionOf, conditionsOf, isFinished, isKind, JOB, POD } from '../../objects/index.js';
import { jobObstacles } from './job-complete.js';
import { outdatedContainer, podObstacle } from './pod-trouble.js';
import { everyObject, type Obstacle, type Rule, type RuleContext } from './rule.js';
import { describeCondition, isStale, staleObstacle } from './workloads.js';

function deeperCauses(object: KubernetesObject, type: string, context: RuleContext): Obstacle[] {
  if (isKind(object, JOB) && type === 'Complete') return jobObstacles(object, context);
  if (!isKind(object, POD) || type !== 'Ready') return [];
  return [podObstacle(object, context.crashLoopRestarts)].filter(({ hopeless }) => hopeless || isFinished(object));
}

export function conditionIs<T extends KubernetesObject>(type: string, status: string): Rule<T> {
  return everyObject<T>(`${type} ${status}`, (object, context) => {
    const condition = conditionOf(object, type);
    if (condition?.status === status) {
      if (isStale(object, condition.observedGeneration)) return [staleObstacle(object)];
      const isAboutContainers = isKind(object, POD) && status === 'True' && ['Ready', 'ContainersReady'].includes(type);
      const outdated = isAboutContainers && outdatedContainer(object, context);
      return outdated ? [outdated] : [];
    }
    const causes = status === 'True' ? deeperCauses(object, type, context) : [];
    if (causes.length > 0) return causes;
    const others = conditionsOf(object).map((other) => other.type);
    return [
      {
        object,
        why: condition
          ? describeCondition(condition)
          : `it has no such condition (it has: ${others.join(', ') || 'none'})`,
      },
    ];
  });
}
