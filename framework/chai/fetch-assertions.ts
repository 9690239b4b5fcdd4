import type { KubernetesObject } from '@kubernetes/client-node';
import * as v from 'valibot';
import { conditionsOf, isTerminating } from '../objects/index.js';
import type { WaitOptions } from '../scope/index.js';
import { checkArguments, mapOf, optionsOf, waitOptions, wholeNumber } from '../text/index.js';
import { everyObject, isStale, met, type Obstacle, type Rule, staleObstacle, unmet, waitFor } from '../wait/index.js';
import type { Fetch } from '../watch/index.js';
import { diffPart, matchesPart } from './partial-match.js';

export type Objects = KubernetesObject[];

export function waitUntilCount(fetch: Fetch, count: number, options: WaitOptions = {}): Promise<Objects> {
  checkArguments('count', [...arguments].slice(1), { count: wholeNumber(), options: optionsOf(waitOptions) });
  const rule: Rule<KubernetesObject> = (objects) => {
    const listed = objects.map((object) => ({ object }));
    return objects.length === count ? met(objects) : unmet(String(count), String(objects.length), listed);
  };
  return waitFor(fetch, `number ${count}`, rule, options);
}

const somePart = v.pipe(
  mapOf(v.unknown()),
  v.check((part) => Object.keys(part as object).length > 0, 'is empty, but takes the fields that an object must have'),
);
const partParameters = { part: somePart, options: optionsOf(waitOptions) };

/** Why `object` does not have `part`. A status or a condition that was written for an earlier spec does not count. */
function mismatchesOf(object: KubernetesObject, part: KubernetesObject): Obstacle[] {
  if (!matchesPart(object, part)) return [{ object, why: `- expected, + found\n${diffPart(object, part)}` }];
  if (!('status' in part)) return [];
  const current = conditionsOf(object).filter((one) => !isStale(object, one.observedGeneration));
  const needsOldCondition = conditionsOf(part).length > 0 && !matchesPart(current, conditionsOf(part));
  return isStale(object) || needsOldCondition ? [staleObstacle(object)] : [];
}

export function waitUntilMatching(fetch: Fetch, part: object, options: WaitOptions = {}): Promise<Objects> {
  checkArguments('matchObject', [...arguments].slice(1), partParameters);
  const rule = everyObject('every object matching', (object) => mismatchesOf(object, part));
  return waitFor(fetch, 'match', rule, options);
}

export function waitUntilContaining(fetch: Fetch, part: object, options: WaitOptions = {}): Promise<Objects> {
  checkArguments('containObject', [...arguments].slice(1), partParameters);
  const rule: Rule<KubernetesObject> = (objects) => {
    const candidates = objects.filter((object) => !isTerminating(object) && matchesPart(object, part));
    const matching = candidates.filter((object) => mismatchesOf(object, part).length === 0);
    if (matching.length > 0) return met(matching);
    const obstacles = objects.flatMap((object) => (isTerminating(object) ? [{ object }] : mismatchesOf(object, part)));
    return unmet(
      'an object matching',
      objects.length === 0 ? 'nothing matches' : `none of ${objects.length}`,
      obstacles,
    );
  };
  return waitFor(fetch, 'include a match', rule, options);
}
