import { expect } from 'chai';
import { HistoryError, nameOf, retry } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import { hasKnownBug, type RaceGroup, type Schedule } from '../../support/index.js';
import {
  finalizerNotRetried,
  finishedJobRunsAgain,
  finishedWorkRunsAgain,
  knownBugs,
  namesakeNeverStarts,
  ownDeletionFailsJob,
  podLeftUntracked,
} from '../known-bugs.js';
import { failureCountOf, indexOf, isActive, isTracked } from '../oracle/facts.js';
import { policies, runJudged, type DrivenJob, type JobScript, type JobSetting } from '../support/driven-job.js';

const twoIndexes = { completionMode: 'Indexed', completions: 2, parallelism: 2 };
const ledByIndex0 = { ...twoIndexes, backoffLimit: 0, successPolicy: { rules: [{ succeededIndexes: '0' }] } };

/** Lets a pod succeed while the controller hears of no change to any Job, not even of its own writes. */
async function succeedUnderStaleJob(job: DrivenJob, t: TestContext, race: Schedule, bug: string, count: number) {
  const [first] = await job.running(count);
  await job.reports({ active: count, ready: count });
  // The controller's Job must be current when the hold begins, or its next write is a conflict.
  await race.proxy.waitUntilQuiet({ namespace: t.ns.name });

  const hold = race.allowFor(race.proxy.holdWatch({ resource: 'jobs' }));
  await job.exit(first!, 0);
  await job.hasReported({ succeeded: 1 });
  // A controller without the bug does nothing now, so it gets only the lag.
  const timeout = hasKnownBug(t, knownBugs, bug) ? undefined : job.lag;
  await job
    .podsOnce('one pod too many exists', (pods) => pods.length > count, { timeout })
    .catch((error: unknown) => {
      if (!(error instanceof HistoryError)) throw error;
    });
  await hold.release();
}

async function deleteWhilePodTerminates(job: DrivenJob): Promise<void> {
  await job.delete(...(await job.running(1)));
  await job.reports({ terminating: 1 });
  await job.deleteJob('Background');
}

/** Resumes the Job as soon as the controller has begun to remove its pod. */
async function suspendBriefly(job: DrivenJob): Promise<void> {
  await job.running(1);
  await job.change({ suspend: true });
  await job.podsOnce('the pod has lost the tracking finalizer', (pods) => !pods.some(isTracked));
  await job.change({ suspend: false });
  await job.podsOnce('a pod is active', (pods) => pods.some(isActive));
}

export function raceSchedules({ schedule }: RaceGroup, lag: number): void {
  const add = (
    title: string,
    { slow, ...setting }: JobSetting & { slow?: boolean },
    script: (job: DrivenJob, t: TestContext, race: Schedule) => Promise<void>,
  ) => schedule(title, { slow }, (t, race) => runJudged(t, setting, lag, (job) => script(job, t, race), race));

  add(
    'a finished index does not run again while the watch of Jobs is held',
    { ...twoIndexes, podReplacementPolicy: 'Failed', provokes: finishedWorkRunsAgain },
    (job, t, race) => succeedUnderStaleJob(job, t, race, finishedWorkRunsAgain, 2),
  );

  add(
    'after a restart of the controller manager, Failed still waits for a terminating pod',
    { ...twoIndexes, completions: 3, podReplacementPolicy: 'Failed' },
    async (job, _t, { proxy }) => {
      const [zero, one] = await job.running(2);
      await job.delete(zero);
      await job.reports({ active: 1, ready: 1, terminating: 1 });

      await proxy.restart();
      // The free slot makes the new process choose an index. The lowest one is still taken.
      await job.exit(one, 0);
      const [next] = await job.running(1);
      expect(indexOf(next)).to.equal(2);
      await job.reports({ active: 1, succeeded: 1, failed: 0, terminating: 1 });

      await job.exit(zero, 0);
      await job.reports({ active: 1, succeeded: 2, failed: 0, terminating: 0 });
    },
  );

  add(
    'a finished Job does not run again while the watch of Jobs is held',
    { slow: true, provokes: finishedJobRunsAgain },
    (job, t, race) => succeedUnderStaleJob(job, t, race, finishedJobRunsAgain, 1),
  );

  add(
    'a Job that has met its successPolicy succeeds though a status write is refused',
    { ...ledByIndex0, slow: true, provokes: ownDeletionFailsJob },
    async (job, t, race) => {
      const [leader] = await job.running(2);
      await job.reports({ ready: 2 });

      race.allowFor(
        race.proxy.refuse({ verb: 'update', resource: 'jobs/status', namespace: t.ns.name }, { status: 409 }),
      );
      await job.exit(leader, 0);
      await job.ends('SuccessPolicy');
    },
  );

  add(
    "a deleted Job's pod loses its finalizer though one write is refused",
    { podReplacementPolicy: 'Failed', slow: true, provokes: finalizerNotRetried },
    async (job, t, { proxy, allowFor }) => {
      const refusal = allowFor(proxy.refuse({ verb: 'patch', resource: 'pods', namespace: t.ns.name }));
      await deleteWhilePodTerminates(job);
      await refusal.reached();
    },
  );

  add(
    'a pod stays tracked though its deletion in a brief suspension is refused',
    { slow: true, provokes: podLeftUntracked },
    async (job, t, { proxy, allowFor }) => {
      const refusal = allowFor(proxy.refuse({ verb: 'delete', resource: 'pods', namespace: t.ns.name }));
      await suspendBriefly(job);
      await refusal.reached();
    },
  );

  add(
    'a Job starts though its namesake was deleted while a pod was being created',
    { suspend: true, prefix: 'namesake', slow: true, provokes: namesakeNeverStarts },
    async (job, t, { proxy, allowFor }) => {
      const namespace = t.ns.name;
      const creation = allowFor(proxy.holdRequest({ verb: 'create', resource: 'pods', namespace }));
      await job.change({ suspend: false });
      await creation.reached();

      await job.recreate({ suspend: false });
      const added = () => proxy.events({ resource: 'jobs', namespace }).filter(({ type }) => type === 'ADDED');
      await retry.untilSuccess(() => expect(added()).to.have.length(2), {
        title: 'the controller hearing of both Jobs',
      });
      await creation.release();
    },
  );
}

/** Otherwise the controller reports the pods as ready only in some runs, and a trial's "3rd PUT" is another write. */
function onceReady({ parallelism: ready = 1 }: JobSetting, script: JobScript): JobScript {
  return async (job, t) => {
    await job.running(ready);
    await job.reports({ ready });
    await script(job, t);
  };
}

export function raceSearches({ search }: RaceGroup, lag: number): void {
  const add = (title: string, setting: JobSetting, script: JobScript) =>
    search(title, (t, race) => runJudged(t, setting, lag, onceReady(setting, script), race));

  add('a Job of one completion', {}, async (job) => {
    await job.exit(...(await job.running(1)), 0);
    await job.ends('CompletionsReached');
  });

  add('two indexes that succeed in turn', { ...twoIndexes, podReplacementPolicy: 'Failed' }, async (job) => {
    const [zero, one] = await job.running(2);
    await job.exit(zero, 0);
    await job.reports({ completedIndexes: '0' });
    await job.exit(one, 0);
    await job.ends('CompletionsReached');
  });

  for (const podReplacementPolicy of policies) {
    add(`a deleted pod under ${podReplacementPolicy}`, { podReplacementPolicy }, async (job) => {
      const [old] = await job.running(1);
      await job.delete(old);
      await job.reports({ terminating: 1 });
      await job.exit(old, 1);
      await job.running(1);
      await job.reports({ active: 1, failed: 1, terminating: 0 });
    });
  }

  add(
    'an index that fails twice',
    { completionMode: 'Indexed', completions: 1, backoffLimitPerIndex: 1 },
    async (job) => {
      await job.exit(...(await job.running(1)), 1);
      const [replacement] = await job.running(1);
      expect(failureCountOf(replacement), 'the failure count of the replacement').to.equal(1);
      await job.exit(replacement, 1);
      await job.ends('FailedIndexes');
    },
  );

  add('a failure that ends the Job', { completions: 2, parallelism: 2, backoffLimit: 0 }, async (job) => {
    const [failing] = await job.running(2);
    await job.exit(failing, 1);
    await job.ends('BackoffLimitExceeded');
  });

  add('a success that ends the Job', ledByIndex0, async (job) => {
    const [leader] = await job.running(2);
    await job.exit(leader, 0);
    await job.ends('SuccessPolicy');
  });

  add('a suspension', { podReplacementPolicy: 'Failed' }, async (job) => {
    const [old] = await job.running(1);
    await job.change({ suspend: true });
    await job.reports({ active: 0, terminating: 1 });
    await job.change({ suspend: false });
    await job.exit(old, 1);
    await job.running(1);
  });

  add('a brief suspension', {}, suspendBriefly);
  add('a Job deleted while its pod terminates', { podReplacementPolicy: 'Failed' }, deleteWhilePodTerminates);

  for (const propagation of ['Background', 'Foreground', 'Orphan'] as const) {
    add(`a Job deleted with ${propagation} propagation`, {}, async (job) => {
      await job.running(1);
      await job.deleteJob(propagation);
      await job.podsOnce('no pod has the tracking finalizer', (pods) =>
        expect(pods.filter(isTracked).map(nameOf)).to.eql([]),
      );
    });
  }
}
