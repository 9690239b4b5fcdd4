// The public waits. Each checks its arguments and hands a rule to `waitFor`, which does the watching, the deadline and
// the message.
//
// To add one:
// 1. Write its rule, with `everyObject` if each object can be judged alone. A short one stays here, as in
//    `waitUntilSecretHas`, and a longer one gets a file in rules/.
// 2. Add the function here, and export it from ./index.ts and ../index.ts.
// 3. Test the rule with `judge` of test/unit/wait/world.js, which needs no cluster, and add a row to docs/waits.md.
import { inspect } from 'node:util';
import type {
  KubernetesObject,
  V1CustomResourceDefinition,
  V1Job,
  V1Node,
  V1Pod,
  V1Secret,
  V1Service,
} from '@kubernetes/client-node';
import { type Check, describeCheck, evaluate } from '../history/index.js';
import { matchesSelector, selectorText } from '../objects/index.js';
import type { WaitOptions } from '../scope/index.js';
import type { Fetch } from '../watch/index.js';
import { conditionIs } from './rules/condition.js';
import { areDeleted } from './rules/deleted.js';
import { endpointsAreReady } from './rules/endpoints-ready.js';
import { isComplete } from './rules/job-complete.js';
import { podsAreReady } from './rules/pods-ready.js';
import { isRolledOut, ROLLING_KINDS } from './rules/rolled-out.js';
import { everyObject, met, type Rule, unmet } from './rules/rule.js';
import { assertFetch, type ReadinessOptions, waitFor } from './wait-for.js';

export interface CountOptions extends ReadinessOptions {
  /** Exactly this many. */
  count?: number;
}

function countOf({ count }: CountOptions): number | undefined {
  if (count === undefined || (Number.isInteger(count) && count > 0)) return count;
  throw new TypeError(
    `count must be a whole number of at least 1, not ${inspect(count)}; to wait for none, use waitUntilDeleted`,
  );
}

/** Resolves with the objects once `check` returns `true` or a passing chai assertion. No objects pass only with `allowEmpty`. */
export async function waitUntil<T extends KubernetesObject>(
  fetch: Fetch<T>,
  check: Check<T[]>,
  options: WaitOptions & { allowEmpty?: boolean } = {},
): Promise<T[]> {
  assertFetch('waitUntil', fetch);
  if (typeof check !== 'function')
    throw new TypeError(`waitUntil takes a function as its check, not ${inspect(check)}`);
  const expected = describeCheck(check);
  const rule: Rule<T> = (objects) => {
    if (objects.length === 0 && !options.allowEmpty)
      return unmet(expected, 'nothing matches (that passes only with allowEmpty)');
    const { passed, detail } = evaluate(check, [...objects]);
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
  assertFetch('waitUntilPodsAreReady', fetch, ['Pod']);
  const { name, selector } = fetch.query;
  const coversTemplate = (labels: Record<string, string>): boolean =>
    name === undefined && matchesSelector(selector, labels);
  return waitFor(fetch, 'become ready', podsAreReady({ count: countOf(options), coversTemplate }), options);
}

/** For Deployments, StatefulSets and DaemonSets: every pod is current and available, and the old ones are gone. */
export async function waitUntilRolledOut<T extends KubernetesObject>(
  fetch: Fetch<T>,
  options: ReadinessOptions = {},
): Promise<T[]> {
  assertFetch('waitUntilRolledOut', fetch, ROLLING_KINDS);
  return waitFor(fetch, 'roll out', isRolledOut<T>(), options);
}

export async function waitUntilJobCompletes(fetch: Fetch<V1Job>, options: ReadinessOptions = {}): Promise<V1Job[]> {
  assertFetch('waitUntilJobCompletes', fetch, ['Job']);
  return waitFor(fetch, 'complete', isComplete, options);
}

/** Resolves with the Services once, in each of their IP families, the ready endpoints are exactly their ready pods. */
export async function waitUntilEndpointsAreReady(
  fetch: Fetch<V1Service>,
  options: CountOptions = {},
): Promise<V1Service[]> {
  assertFetch('waitUntilEndpointsAreReady', fetch, ['Service']);
  return waitFor(fetch, 'get ready endpoints', endpointsAreReady(countOf(options)), options);
}

/** For any kind. A condition that was written for an earlier generation does not count. */
export async function waitUntilCondition<T extends KubernetesObject>(
  fetch: Fetch<T>,
  type: string,
  options: ReadinessOptions & { status?: 'True' | 'False' | 'Unknown' } = {},
): Promise<T[]> {
  assertFetch('waitUntilCondition', fetch);
  const { status = 'True' } = options;
  return waitFor(fetch, `reach ${type}=${status}`, conditionIs<T>(type, status), options);
}

/** Nothing matches, and whatever matched during the wait is gone, not just relabelled. */
export async function waitUntilDeleted(fetch: Fetch, options: WaitOptions = {}): Promise<void> {
  assertFetch('waitUntilDeleted', fetch);
  await waitFor(fetch, 'go away', areDeleted(fetch.query, selectorText(fetch.query.selector) !== ''), options);
}

export async function waitUntilNodesAreReady(
  fetch: Fetch<V1Node>,
  options: WaitOptions & { count?: number } = {},
): Promise<V1Node[]> {
  assertFetch('waitUntilNodesAreReady', fetch, ['Node']);
  const count = countOf(options);
  const allReady = conditionIs<V1Node>('Ready', 'True');
  const rule: Rule<V1Node> = (nodes, context) =>
    nodes.length === (count ?? nodes.length)
      ? allReady(nodes, context)
      : unmet(`${count} ready`, `${nodes.length} exist`);
  return waitFor(fetch, 'become ready', rule, options);
}

/** Resolves with the Secrets once each has a value for all of `keys`. */
export async function waitUntilSecretHas(
  fetch: Fetch<V1Secret>,
  keys: readonly string[],
  options: WaitOptions = {},
): Promise<V1Secret[]> {
  assertFetch('waitUntilSecretHas', fetch, ['Secret']);
  const rule = everyObject<V1Secret>(`with ${keys.join(', ')}`, (object) => {
    const missing = keys.filter((key) => !object.data?.[key]);
    return missing.length > 0 ? [{ object, why: `it lacks ${missing.join(', ')}` }] : [];
  });
  return waitFor(fetch, 'get its keys', rule, options);
}

export async function waitUntilCrdsAreEstablished(
  fetch: Fetch<V1CustomResourceDefinition>,
  options: WaitOptions = {},
): Promise<V1CustomResourceDefinition[]> {
  assertFetch('waitUntilCrdsAreEstablished', fetch, ['CustomResourceDefinition']);
  return waitUntilCondition(fetch, 'Established', options);
}
