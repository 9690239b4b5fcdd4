import type * as FastCheck from 'fast-check';
import type { V1Pod } from '@kubernetes/client-node';
import { isServing, uidOf } from 'kubeproof';
import { accountForPods } from '../oracle/accounting.js';
import { backOffAfter, expectedAt, openSlotsOf } from '../oracle/expected.js';
import { isActive, isLive } from '../oracle/facts.js';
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

export function plans(fc: typeof FastCheck): FastCheck.Arbitrary<Plan> {
  const pod = fc.nat(2);
  const policy = fc.constantFrom(...policies);
  const change = fc.oneof(
    fc.record({ parallelism: fc.nat(3) }),
    fc.record({ suspend: fc.boolean() }),
    fc.record({ podReplacementPolicy: policy }),
  );
  const operation = fc.oneof(
    { weight: 3, arbitrary: fc.record({ do: fc.constantFrom('delete', 'evict'), pod }) },
    { weight: 3, arbitrary: fc.record({ do: fc.constant('exit'), pod, code: fc.nat(1) }) },
    { weight: 3, arbitrary: fc.record({ do: fc.constant('change'), spec: change }) },
    { weight: 1, arbitrary: fc.record({ do: fc.constant('await replacements') }) },
  );
  const spec = fc
    .record({
      podReplacementPolicy: policy,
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
  return fc.record({ spec, operations: fc.array(operation, { maxLength: 10, size: 'max' }) });
}

/** Lets the controller answer each operation before the next, so that a plan plays the same way when it is shrunk. */
export async function play(job: DrivenJob, operations: Operation[]): Promise<void> {
  const started = new Set<string>();
  for (const operation of [...operations, { do: 'await replacements' } as const]) {
    // Once the status is stuck, the controller answers nothing that the rest of the plan would wait for.
    if ((await job.findings()).some(({ rule }) => rule === 'index-completed-and-failed')) return;
    const pods = await job.podsOnce('every active pod is Ready', (pods) => pods.filter(isActive).every(isServing));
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
