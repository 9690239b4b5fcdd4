import type * as FastCheck from 'fast-check';
import type { V1Pod } from '@kubernetes/client-node';
import { uidOf } from 'kubeproof';
import { accountForPods } from '../oracle/accounting.js';
import { backOffAfter, expectedAt, openSlotsOf } from '../oracle/expected.js';
import { isActive, isEnding, isLive } from '../oracle/facts.js';
import { timelinesOf } from '../oracle/timeline.js';
import { completionModes, policies, type DrivenJob, type JobSpec } from '../support/driven-job.js';

/** `pod` picks among the live pods, oldest first, wrapping around. */
export type Operation =
  | { do: 'delete' | 'evict'; pod: number }
  | { do: 'exit'; pod: number; code: number }
  | { do: 'change'; spec: JobSpec }
  | { do: 'await replacements' };

export interface Plan {
  spec: JobSpec;
  operations: Operation[];
}

// A plan sits out the back-off of one or two failures, but no longer one.
const longestWait = backOffAfter(2);

function operationsOf(
  fc: typeof FastCheck,
  ...moreChanges: FastCheck.Arbitrary<JobSpec>[]
): FastCheck.Arbitrary<Operation> {
  const pod = fc.nat(2);
  const change = fc.oneof(
    fc.record({ parallelism: fc.nat(3) }),
    fc.record({ suspend: fc.boolean() }),
    fc.record({ podReplacementPolicy: fc.constantFrom(...policies) }),
    ...moreChanges,
  );
  return fc.oneof(
    { weight: 3, arbitrary: fc.record({ do: fc.constantFrom('delete', 'evict'), pod }) },
    { weight: 3, arbitrary: fc.record({ do: fc.constant('exit'), pod, code: fc.nat(1) }) },
    { weight: 3, arbitrary: fc.record({ do: fc.constant('change'), spec: change }) },
    { weight: 1, arbitrary: fc.record({ do: fc.constant('await replacements') }) },
  );
}

/** Ordinary specs, which leave room for many operations. */
export function plans(fc: typeof FastCheck): FastCheck.Arbitrary<Plan> {
  const spec = fc
    .record({
      podReplacementPolicy: fc.constantFrom(...policies),
      completionMode: fc.constantFrom(...completionModes),
      parallelism: fc.integer({ min: 1, max: 3 }),
      completions: fc.integer({ min: 2, max: 5 }),
      retries: fc.integer({ min: 1, max: 4 }),
      perIndex: fc.boolean(),
    })
    .map(({ retries, perIndex, ...spec }) => ({
      ...spec,
      [perIndex && spec.completionMode === 'Indexed' ? 'backoffLimitPerIndex' : 'backoffLimit']: retries,
    }));
  return fc.record({ spec, operations: fc.array(operationsOf(fc), { maxLength: 10, size: 'max' }) });
}

const INT32 = 2 ** 31 - 1;

/** Each field is unset, the least or the largest that the API takes, or next to that. */
export function boundaryPlans(fc: typeof FastCheck): FastCheck.Arbitrary<Plan> {
  const unsetOr = <T>(...values: T[]) => fc.constantFrom<(T | undefined)[]>(undefined, ...values);
  // A field that ends most Jobs at once would hide the others.
  const rarely = <T>(...values: T[]) => fc.oneof({ weight: 2, arbitrary: fc.constant(undefined) }, unsetOr(...values));
  const spec = fc.record({
    podReplacementPolicy: unsetOr(...policies),
    completionMode: unsetOr(...completionModes, 'Indexed'),
    completions: unsetOr(0, 1, 2, INT32),
    parallelism: unsetOr(0, 1, 2, INT32),
    suspend: unsetOr(false, true),
    backoffLimit: unsetOr(0, 1, INT32),
    backoffLimitPerIndex: unsetOr(0, 1, INT32),
    maxFailedIndexes: unsetOr(0, 1, INT32),
    // The last two are on either side of the longest duration in Go.
    activeDeadlineSeconds: rarely(0, 1, INT32, 9_223_372_036, 9_223_372_037),
    succeededCount: rarely(0, 1, INT32),
  });
  const resize = fc.nat(2).map((size) => ({ completions: size, parallelism: size }));
  const operations = fc.array(operationsOf(fc, resize), { maxLength: 5, size: 'max' });
  return fc.record({ spec: spec.map(withinLimits), operations }).map(({ spec, operations }) => {
    const isElastic = spec.completionMode === 'Indexed' && spec.maxFailedIndexes === undefined && !spec.successPolicy;
    return { spec, operations: operations.filter((operation) => isElastic || !resizes(operation)) };
  });
}

const resizes = (operation: Operation) => operation.do === 'change' && 'completions' in operation.spec;

/** Lowers each value to the largest that the API takes beside the others. No Job gets more than two pods at once. */
function withinLimits({ succeededCount, ...drawn }: JobSpec & { succeededCount?: number }): JobSpec {
  const atMost = (limit: number, value?: number) => (value === undefined ? undefined : Math.min(value, limit));
  const { backoffLimitPerIndex, maxFailedIndexes, ...spec } = drawn;
  const isIndexed = spec.completionMode === 'Indexed';
  if (isIndexed) spec.completions ??= 1;
  const { completions = INT32 } = spec;
  spec.parallelism = atMost(completions > 2 ? 2 : isIndexed ? 100_000 : INT32, spec.parallelism);
  if (!isIndexed) return spec;

  const rules = [{ succeededCount: atMost(completions, succeededCount) }];
  if (succeededCount !== undefined) spec.successPolicy = { rules };
  if (backoffLimitPerIndex === undefined) return spec;
  // Beyond 100,000 indexes, the API demands a limit to the failed ones.
  const failing = completions > 100_000 ? atMost(10_000, maxFailedIndexes ?? INT32) : maxFailedIndexes;
  return { ...spec, backoffLimitPerIndex, maxFailedIndexes: atMost(completions, failing) };
}

/** Lets the controller answer each operation before the next, so that a plan plays the same way when it is shrunk. */
export async function play(job: DrivenJob, operations: Operation[]): Promise<void> {
  const started = new Set<string>();
  for (const operation of [...operations, { do: 'await replacements' } as const]) {
    // Once the status is stuck, the controller answers nothing that the rest of the plan would wait for.
    if ((await job.findings()).some(({ rule }) => rule === 'index-completed-and-failed')) return;
    const pods = await job.allReady();
    for (const pod of pods.filter(isActive)) started.add(uidOf(pod));
    // A pod that was deleted before it listened cannot be told to exit.
    await perform(
      job,
      operation,
      pods.filter((pod) => isLive(pod) && started.has(uidOf(pod))),
    );
  }
}

async function perform(job: DrivenJob, operation: Operation, live: V1Pod[]): Promise<void> {
  // The status of a Job that has its outcome no longer follows its size.
  if (resizes(operation) && (await job.states()).at(-1)!.value.jobs.some(isEnding)) return;
  if (operation.do === 'change') return job.change(operation.spec);
  if (operation.do === 'await replacements') return awaitReplacements(job);
  const pod = live[operation.pod % live.length];
  if (!pod) return;
  await (operation.do === 'exit' ? job.exit(pod, operation.code) : job[operation.do](pod));
}

async function awaitReplacements(job: DrivenJob): Promise<void> {
  for (;;) {
    const [timeline] = timelinesOf(await job.states(), Date.now(), job.lag / 10);
    const now = accountForPods(timeline!, job.lag).at(-1)!;
    if (!openSlotsOf(now, expectedAt(now), job.lag).some(({ dueAt }) => dueAt <= now.time + longestWait)) return;
    const known = new Set(now.records.map(({ pod }) => uidOf(pod)));
    await job.podsOnce('a pod whose back-off is over is replaced', (pods) =>
      pods.some((pod) => !known.has(uidOf(pod))),
    );
  }
}
