import { inspect } from 'node:util';
import type { KubernetesObject } from '@kubernetes/client-node';
import type { WaitOptions } from '../scope/index.js';
import {
  type CountOptions,
  everyObject,
  isStale,
  met,
  type Obstacle,
  type Rule,
  staleObstacle,
  unmet,
  waitFor,
  waitUntilCondition,
  waitUntilEndpointsAreReady,
  waitUntilNodesAreReady,
  waitUntilPodsAreReady,
  waitUntilRolledOut,
} from '../wait/index.js';
import type { Fetch } from '../watch/index.js';
import { diffPart, matchesPart } from './partial-match.js';

type Wait = (fetch: Fetch, options: CountOptions) => Promise<KubernetesObject[]>;

const COUNTED: Record<string, Wait> = {
  Pod: waitUntilPodsAreReady,
  Service: waitUntilEndpointsAreReady,
  Node: waitUntilNodesAreReady,
};

const UNCOUNTED: Record<string, Wait> = {
  Deployment: waitUntilRolledOut,
  StatefulSet: waitUntilRolledOut,
  DaemonSet: waitUntilRolledOut,
  CustomResourceDefinition: (fetch, options) => waitUntilCondition(fetch, 'Established', options),
};

export function waitUntilReady(fetch: Fetch, options: CountOptions = {}): Promise<KubernetesObject[]> {
  const { kind } = fetch.query;
  const counted = COUNTED[kind];
  if (counted) return counted(fetch, options);
  if (options.count !== undefined)
    throw new TypeError(`ready takes a count for pods, Services and nodes, not for ${kind}`);
  if (kind === 'Job') throw new TypeError("a Job is never ready; use .to.have.condition('Complete')");
  return UNCOUNTED[kind]?.(fetch, options) ?? waitUntilCondition(fetch, 'Ready', options);
}

export function waitUntilCount(fetch: Fetch, count: number, options: WaitOptions = {}): Promise<KubernetesObject[]> {
  if (!Number.isInteger(count) || count < 0) throw new TypeError(`count takes a whole number, not ${inspect(count)}`);
  const rule: Rule<KubernetesObject> = (objects) => {
    const listed = objects.map((object) => ({ object }));
    return objects.length === count ? met(objects) : unmet(String(count), String(objects.length), listed);
  };
  return waitFor(fetch, `number ${count}`, rule, options);
}

export function waitUntilMatching(fetch: Fetch, part: object, options: WaitOptions = {}): Promise<KubernetesObject[]> {
  if (typeof part !== 'object' || part === null || Array.isArray(part) || Object.keys(part).length === 0) {
    throw new TypeError(`matchObject takes the fields that each object must have, not ${inspect(part)}`);
  }
  const obstaclesOf = (object: KubernetesObject): Obstacle[] => {
    if (!matchesPart(object, part)) return [{ object, why: `- expected, + found\n${diffPart(object, part)}` }];
    return 'status' in part && isStale(object) ? [staleObstacle(object)] : [];
  };
  return waitFor(fetch, 'match', everyObject('every object matching', obstaclesOf), options);
}
