// The public waits. Each checks its arguments and hands a rule to `waitFor`, which does the watching, the deadline and
// the message.
//
// To add one:
// 1. Write its rule, with `everyObject` if each object can be judged alone. A short one stays here, as in
//    `waitUntilSecretHas`, and a longer one gets a file in rules/.
// 2. Add the function here, and export it from ./index.ts and ../index.ts.
// 3. Test the rule with `judge` of test/unit/wait/world.js, which needs no cluster, and add a row to docs/waits.md.
import type {
  KubernetesObject,
  V1CustomResourceDefinition,
  V1Job,
  V1Node,
  V1Pod,
  V1Secret,
  V1Service,
} from '@kubernetes/client-node';
import * as v from 'valibot';
import { type Check, describeCheck, evaluate, type EventuallyOptions, eventuallyOptions } from '../history/index.js';
import { CRD, JOB, matchesSelector, NODE, POD, SECRET, SERVICE } from '../objects/index.js';
import type { WaitOptions } from '../scope/index.js';
import { checkArguments, is, nonEmptyListOf, oneOf, optionsOf, waitOptions, wholeNumber } from '../text/index.js';
import { aFetch, type Fetch } from '../watch/index.js';
import { conditionIs } from './rules/condition.js';
import { areDeleted } from './rules/deleted.js';
import { endpointsAreReady } from './rules/endpoints-ready.js';
import { isComplete } from './rules/job-complete.js';
import { podsAreReady } from './rules/pods-ready.js';
import { isRolledOut, ROLLING_KINDS, unsettledObstacles } from './rules/rolled-out.js';
import { everyObject, met, type Rule, unmet } from './rules/rule.js';
import { type ReadinessOptions, waitFor } from './wait-for.js';

/** The options of a wait for a number of ready things. */
export interface CountOptions extends ReadinessOptions {
  /** Exactly this many. */
  count?: number;
}

const count = v.custom(
  (value) => Number.isInteger(value) && Number(value) > 0,
  'must be a whole number of at least 1\nfix: to wait for none, use waitUntilDeleted',
);
const crashLoop = optionsOf({ restarts: wholeNumber(), after: is.duration });
const readiness = { ...waitOptions, failFast: v.lazy((value) => (typeof value === 'boolean' ? is.flag : crashLoop)) };

/** The schema of `CountOptions`. */
export const countOptions = optionsOf({ ...readiness, count });

/** Resolves with the objects once `check` returns `true` or a passing chai assertion. No objects pass only with `allowEmpty`. */
export async function waitUntil<T extends KubernetesObject>(
  fetch: Fetch<T>,
  check: Check<T[]>,
  options: EventuallyOptions = {},
): Promise<T[]> {
  checkArguments('waitUntil', arguments, {
    fetch: aFetch(),
    check: is.callback,
    options: optionsOf(eventuallyOptions),
  });
  const expected = describeCheck(check, options.description);
  const rule: Rule<T> = (objects) => {
    if (objects.length === 0 && !options.allowEmpty)
      return unmet(expected, 'nothing matches (that passes only with allowEmpty)');
    const { passed, detail } = evaluate(check, [...objects], options.description);
    return passed
      ? met(objects)
      : unmet(
          expected,
          detail,
          objects.map((object) => ({ object })),
        );
  };
  return waitFor(fetch, 'pass the check', rule, options);
}

/** Resolves with the ready pods, once there is no other live one. Terminating and superseded pods do not count. */
export async function waitUntilPodsAreReady(fetch: Fetch<V1Pod>, options: CountOptions = {}): Promise<V1Pod[]> {
  checkArguments('waitUntilPodsAreReady', arguments, { fetch: aFetch(POD), options: countOptions });
  const { name, selector, fieldSelector } = fetch.query;
  // A field selector may leave out any of a workload's pods.
  const covers = (labels: Record<string, string>) => !fieldSelector && matchesSelector(selector, labels);
  const coversTemplate = name === undefined ? covers : undefined;
  return waitFor(fetch, 'become ready', podsAreReady({ count: options.count, coversTemplate }), options);
}

/** For Deployments, StatefulSets and DaemonSets: every pod is current and available, and the old ones are gone. */
export async function waitUntilRolledOut<T extends KubernetesObject>(
  fetch: Fetch<T>,
  options: ReadinessOptions = {},
): Promise<T[]> {
  checkArguments('waitUntilRolledOut', arguments, { fetch: aFetch(...ROLLING_KINDS), options: optionsOf(readiness) });
  return waitFor(fetch, 'roll out', isRolledOut<T>(), options);
}

/** As `waitUntilRolledOut`, but a DaemonSet that no node wants passes, and so do old pods that are meant to stay. */
export function waitUntilSettled(fetch: Fetch, options: ReadinessOptions = {}): Promise<KubernetesObject[]> {
  return waitFor(fetch, 'become available', everyObject('available', unsettledObstacles), options);
}

/** Resolves with the Jobs once each is `Complete`. One that has failed ends the wait at once, with its pods' logs. */
export async function waitUntilJobCompletes(fetch: Fetch<V1Job>, options: ReadinessOptions = {}): Promise<V1Job[]> {
  checkArguments('waitUntilJobCompletes', arguments, { fetch: aFetch(JOB), options: optionsOf(readiness) });
  return waitFor(fetch, 'complete', isComplete, options);
}

/** Resolves with the Services once, in each of their IP families, the ready endpoints are exactly their ready pods. */
export async function waitUntilEndpointsAreReady(
  fetch: Fetch<V1Service>,
  options: CountOptions = {},
): Promise<V1Service[]> {
  checkArguments('waitUntilEndpointsAreReady', arguments, { fetch: aFetch(SERVICE), options: countOptions });
  return waitFor(fetch, 'get ready endpoints', endpointsAreReady(options.count), options);
}

const aConditionType = v.custom(
  (value) => typeof value === 'string' && /^[^=\s][^=]*$/.test(value),
  "must be a condition's type, such as 'Ready'\nfix: give any status as an option, as in { status: 'False' }",
);

/** For any kind. A condition that was written for an earlier generation does not count. */
export async function waitUntilCondition<T extends KubernetesObject>(
  fetch: Fetch<T>,
  type: string,
  options: ReadinessOptions & { status?: 'True' | 'False' | 'Unknown' } = {},
): Promise<T[]> {
  checkArguments('waitUntilCondition', arguments, {
    fetch: aFetch(),
    type: aConditionType,
    options: optionsOf({ ...readiness, status: oneOf('True', 'False', 'Unknown') }),
  });
  const { status = 'True' } = options;
  return waitFor(fetch, `reach ${type}=${status}`, conditionIs<T>(type, status), options);
}

/** Nothing matches, and whatever matched during the wait is gone, not just relabelled. */
export async function waitUntilDeleted(fetch: Fetch, options: WaitOptions = {}): Promise<void> {
  checkArguments('waitUntilDeleted', arguments, { fetch: aFetch(), options: optionsOf(waitOptions) });
  const { selector, fieldSelector } = fetch.query;
  await waitFor(fetch, 'go away', areDeleted(fetch.query, Boolean(selector ?? fieldSelector)), options);
}

/** Resolves with the nodes once each is `Ready`, and there are exactly `count` if that is given. */
export async function waitUntilNodesAreReady(
  fetch: Fetch<V1Node>,
  options: WaitOptions & { count?: number } = {},
): Promise<V1Node[]> {
  checkArguments('waitUntilNodesAreReady', arguments, {
    fetch: aFetch(NODE),
    options: optionsOf({ ...waitOptions, count }),
  });
  const allReady = conditionIs<V1Node>('Ready', 'True');
  const rule: Rule<V1Node> = (nodes, context) =>
    nodes.length === (options.count ?? nodes.length)
      ? allReady(nodes, context)
      : unmet(`${options.count} ready`, `${nodes.length} exist`);
  return waitFor(fetch, 'become ready', rule, options);
}

/** Resolves with the Secrets once each has a value for all of `keys`. */
export async function waitUntilSecretHas(
  fetch: Fetch<V1Secret>,
  keys: readonly string[],
  options: WaitOptions = {},
): Promise<V1Secret[]> {
  checkArguments('waitUntilSecretHas', arguments, {
    fetch: aFetch(SECRET),
    keys: nonEmptyListOf(is.name),
    options: optionsOf(waitOptions),
  });
  const rule = everyObject<V1Secret>(`with ${keys.join(', ')}`, (object) => {
    const missing = keys.filter((key) => !object.data?.[key]);
    return missing.length > 0 ? [{ object, why: `it lacks ${missing.join(', ')}` }] : [];
  });
  return waitFor(fetch, 'get its keys', rule, options);
}

/** Resolves with the CRDs once the API server serves each one's kind. */
export async function waitUntilCrdsAreEstablished(
  fetch: Fetch<V1CustomResourceDefinition>,
  options: WaitOptions = {},
): Promise<V1CustomResourceDefinition[]> {
  checkArguments('waitUntilCrdsAreEstablished', arguments, { fetch: aFetch(CRD), options: optionsOf(waitOptions) });
  return waitUntilCondition(fetch, 'Established', options);
}
