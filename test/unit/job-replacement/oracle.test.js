import { expect } from 'chai';
import { InconclusiveError, SetupError } from 'kubeproof';
import {
  deadlineOverflows,
  deadlineRunsInSuspension,
  finalizerNotRetried,
  finishedJobRunsAgain,
  finishedWorkRunsAgain,
  indexCountedTwice,
  knownBugs,
  noneActiveInBackOff,
  podLeftUntracked,
} from '#suites/job-replacement/known-bugs';
import { judgeJobs } from '#suites/job-replacement/oracle/index';
import { matchKnownBugs } from '#suites/support/findings';
import { JobHistory } from '../../support/job-history.js';

const judge = (history) => judgeJobs(history.states, { end: history.time });
const findingsOf = (history) => judge(history.after(6000)).findings;
const rulesOf = (history) => findingsOf(history).map(({ rule }) => rule);

function verdictOn(version, history) {
  const { unexplained, knownBugs: seen } = matchKnownBugs(findingsOf(history), knownBugs, version);
  return { red: unexplained.map(({ rule }) => rule), known: seen.map(({ id }) => id) };
}

/** A Job whose pods a, b, ... have run for a while, with a true status. */
function running(spec = {}) {
  const history = new JobHistory({ completions: spec.parallelism ?? 1, ...spec });
  const count = history.job.spec.parallelism;
  for (const [index, name] of [...'abc'].slice(0, count).entries()) {
    history.create(name, spec.completionMode === 'Indexed' ? { index } : {}).ready(name);
  }
  return history.status({ startTime: new Date(0), active: count, ready: count, terminating: 0 }).after(8000);
}

const waiting = { active: 0, ready: 0, terminating: 1 };
const counted = (history, name, status) =>
  history
    .status({ uncountedTerminatedPods: { failed: [name] } })
    .release(name)
    .status({ uncountedTerminatedPods: {}, ...status });

describe('the Job oracle', () => {
  describe('on replacement', () => {
    it('accepts, under Failed, a terminating pod that is never replaced', () => {
      const history = running({ podReplacementPolicy: 'Failed' }).delete('a').status(waiting);
      expect(rulesOf(history.after(120_000))).to.eql([]);
    });

    it('names the terminating pod that a replacement did not wait for, however short the overlap', () => {
      const history = running({ podReplacementPolicy: 'Failed' }).delete('a').create('b').exit('a', 1);
      const findings = findingsOf(counted(history, 'a', { active: 1, ready: 0, failed: 1 }));
      expect(findings.map(({ rule, message }) => [rule, message])).to.eql([
        [
          'early-replacement',
          'Job work: b was created under the policy Failed while a, still terminating, filled the 1 wanted (8.0 s after it was created)',
        ],
      ]);
    });

    it('excuses a replacement made on a policy that had only just changed', () => {
      const replacedAfter = (delay) => {
        const history = counted(running().delete('a'), 'a', { ...waiting, failed: 1 });
        history.change({ podReplacementPolicy: 'Failed' }).after(delay);
        return rulesOf(history.create('b').status({ active: 1 }));
      };
      expect(replacedAfter(1000)).to.eql([]);
      expect(replacedAfter(9000)).to.eql(['early-replacement']);
    });

    it('misses a replacement only after the back-off and the lag', () => {
      const history = counted(running().exit('a', 1), 'a', { active: 0, ready: 0, failed: 1 });
      expect(judge(history.after(9000))).to.eql({ findings: [], pending: [] });
      expect(judge(history.after(5000)).pending.map(({ rule }) => rule)).to.eql(['missing-pod']);
      expect(judge(history.after(2000)).findings.map(({ rule }) => rule)).to.eql(['missing-pod']);
    });

    it('finds the extra pod of a controller that has lost sight of a success', () => {
      const history = running().exit('a', 0).release('a').create('b');
      expect(findingsOf(history).map(({ message }) => message)).to.match(/b was created after the Job had reached/);
    });

    it('lets a work queue drain after its first success, but not grow', () => {
      const drained = () =>
        running({ parallelism: 2, completions: undefined })
          .exit('a', 0)
          .release('a')
          .status({ active: 1, ready: 1, succeeded: 1 });
      expect(rulesOf(drained().after(60_000))).to.eql([]);
      expect(rulesOf(drained().create('c').status({ active: 2 }))).to.eql(['unwanted-pod']);
    });
  });

  describe('on counting', () => {
    it('takes either count for a deleted pod that succeeds before the controller looks, but not neither', () => {
      const raced = () => running({ completions: 2 }).delete('a').after(200).exit('a', 0).after(800);
      expect(rulesOf(counted(raced(), 'a', { active: 0, ready: 0, failed: 1 }))).to.eql([]);
      expect(rulesOf(raced().release('a').create('b').status({ ready: 0, succeeded: 1 }))).to.eql([]);
      expect(rulesOf(raced().release('a').create('b').status({ ready: 0 }))).to.eql(['succeeded-count']);
    });

    it("does not take the controller's word that a successful pod failed", () => {
      const history = running({ podReplacementPolicy: 'Failed', completions: 2 }).exit('a', 0).create('b');
      expect(rulesOf(counted(history, 'a', { ready: 0, failed: 1 }))).to.have.members([
        'succeeded-count',
        'failed-count',
      ]);
    });

    it('lets the controller drop as many pods as are surplus, and no more', () => {
      const scaled = () => running({ parallelism: 2 }).change({ parallelism: 1 }).release('a').delete('a');
      expect(rulesOf(scaled().status({ active: 1, ready: 1, terminating: 1 }))).to.eql([]);
      expect(rulesOf(scaled().release('b').status({ active: 1, ready: 1, terminating: 1 }))).to.eql(['untracked-pod']);
    });

    it('forgets the success of an index that the Job no longer has', () => {
      const history = running({ completionMode: 'Indexed', parallelism: 2 }).exit('b', 0).release('b');
      history.status({ active: 1, ready: 1, succeeded: 1, completedIndexes: '1' }).after(8000);
      history.change({ completions: 1, parallelism: 1 }).status({ succeeded: 0, completedIndexes: '' }).after(8000);
      history.change({ completions: 2, parallelism: 2 }).create('c', { index: 1 }).status({ active: 2 });
      expect(rulesOf(history)).to.eql([]);
    });

    it('asks only for the finalizers back once the Job is deleted', () => {
      expect(rulesOf(running().deleteJob().release('a'))).to.eql([]);
      expect(rulesOf(running().deleteJob())).to.eql(['finalizer-leak']);
    });
  });

  describe('on podFailurePolicy', () => {
    const disrupted = [{ type: 'DisruptionTarget', status: 'True' }];
    const ignore = { action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] };
    const failOn = (operator, containerName) => ({
      action: 'FailJob',
      onExitCodes: { operator, values: [42], containerName },
    });
    const cases = [
      ['ignores a disruption', [ignore], 1, disrupted, []],
      ['counts what no rule matches', [ignore, failOn('In')], 1, [], ['failed-count']],
      ['fails the Job on a listed code', [failOn('In')], 42, [], ['failed-count', 'missing-outcome']],
      ['fails the Job on an unlisted code', [failOn('NotIn')], 1, [], ['failed-count', 'missing-outcome']],
      ["leaves another container's code alone", [failOn('In', 'sidecar')], 42, [], ['failed-count']],
      ['follows the first matching rule', [ignore, failOn('In')], 42, disrupted, []],
    ];
    for (const [title, rules, code, conditions, unmet] of cases) {
      it(title, () => {
        const history = running({ podFailurePolicy: { rules } }).exit('a', code, conditions).release('a');
        expect(rulesOf(history.status({ active: 0, ready: 0 }))).to.have.members(unmet);
      });
    }
  });

  describe('on outcomes', () => {
    const dueIn = (history) => /due for (\w+)/.exec(findingsOf(history).map(({ message }) => message))?.[1];
    const indexed = (spec) => running({ completionMode: 'Indexed', parallelism: 3, ...spec });

    it('knows when a successPolicy is met', () => {
      const dueWith = (rule) =>
        dueIn(
          indexed({ successPolicy: { rules: [rule] } })
            .exit('a', 0)
            .exit('c', 0),
        );
      expect(dueWith({ succeededIndexes: '0,2' })).to.equal('SuccessPolicy');
      expect(dueWith({ succeededCount: 2 })).to.equal('SuccessPolicy');
      expect(dueWith({ succeededIndexes: '1-2', succeededCount: 1 })).to.equal('SuccessPolicy');
      expect(dueWith({ succeededIndexes: '0-2' })).to.equal(undefined);
      expect(dueWith({ succeededIndexes: '1-2', succeededCount: 2 })).to.equal(undefined);
    });

    it('knows when too many indexes have failed', () => {
      const history = indexed({ backoffLimitPerIndex: 0, maxFailedIndexes: 1 });
      expect(dueIn(history.exit('a', 1))).to.equal(undefined);
      expect(dueIn(history.exit('b', 1))).to.equal('MaxFailedIndexesExceeded');
    });

    it('sees a deadline pass without an event', () => {
      const history = running({ activeDeadlineSeconds: 30 });
      expect(dueIn(history.after(10_000))).to.equal(undefined);
      expect(dueIn(history.after(10_000))).to.equal('DeadlineExceeded');
    });

    it('counts restarts in place against backoffLimit', () => {
      const history = running({ backoffLimit: 2, template: { spec: { restartPolicy: 'OnFailure' } } });
      const restarted = (restartCount) => history.edit('a', { status: { containerStatuses: [{ restartCount }] } });
      expect(dueIn(restarted(1))).to.equal(undefined);
      expect(dueIn(restarted(2))).to.equal('BackoffLimitExceeded');
    });

    it('refuses the wrong reason, both outcomes at once, and a condition taken back', () => {
      const history = running({ backoffLimit: 0 }).exit('a', 1).condition('FailureTarget', 'DeadlineExceeded');
      history.condition('SuccessCriteriaMet', 'CompletionsReached').condition('FailureTarget', '', 'False');
      const messages = findingsOf(history).map(({ message }) => message);
      expect(messages).to.match(
        /FailureTarget for DeadlineExceeded, but its spec and pods justify BackoffLimitExceeded/,
      );
      expect(messages).to.match(/both success and failure/);
      expect(messages).to.match(/FailureTarget was taken back/);
    });
  });

  describe('with the table of known bugs', () => {
    const idsOf = (finding) => [
      ...new Set(knownBugs.filter((row) => row.rule === finding.rule && row.matches(finding)).map(({ id }) => id)),
    ];
    const stalled = () => running({ parallelism: 2 }).exit('a', 1).after(10_000).create('c');

    it('puts a status that stalls during a back-off down to that bug', () => {
      const findings = findingsOf(counted(stalled(), 'a', { ready: 1, failed: 1 }));
      expect(findings.map(({ rule }) => rule)).to.have.members([
        'finalizer-leak',
        'active-count',
        'ready-count',
        'failed-count',
      ]);
      for (const finding of findings) expect(idsOf(finding)).to.eql(['kubernetes/kubernetes#139428']);
    });

    it('knows which releases have the fix for that', () => {
      const findings = findingsOf(counted(stalled(), 'a', { ready: 1, failed: 1 }));
      const isRed = (version) => matchKnownBugs(findings, knownBugs, version).unexplained.length > 0;
      expect(['1.34.9', '1.35.6', '1.36.0', '1.36.2'].filter(isRed)).to.eql([]);
      expect(['1.34.10', '1.35.7', '1.36.3', '1.37.0'].every(isRed)).to.equal(true);
    });

    it('excuses only `active: 0` in a back-off beside a pod that is not Ready, since no status is refused then', () => {
      const unready = () => {
        const history = new JobHistory({ parallelism: 2, completions: 2 }).create('a').create('b');
        return history
          .status({ startTime: new Date(0), active: 2, ready: 0, terminating: 0 })
          .after(8000)
          .exit('a', 1);
      };
      const noneActive = counted(unready(), 'a', { active: 0, failed: 1 }).after(10_000);
      expect(verdictOn('1.34.3', noneActive.create('c').status({ active: 2 }))).to.eql({
        red: [],
        known: [noneActiveInBackOff],
      });

      const stall = counted(unready().after(10_000).create('c'), 'a', { failed: 1 });
      expect(verdictOn('1.34.3', stall).red).to.have.members(['finalizer-leak', 'active-count', 'failed-count']);
    });

    it('does not excuse a count that was never true, even in a back-off beside a Ready pod', () => {
      const history = counted(running({ parallelism: 2 }).exit('a', 1), 'a', {
        active: 1,
        ready: 1,
        failed: 1,
        succeeded: 1,
      });
      history.after(10_000).create('c').status({ active: 2 });
      const mended = history.deleteJob().release('b').release('c');
      expect(verdictOn('1.34.3', mended)).to.eql({ red: ['succeeded-count'], known: [] });
    });

    it('excuses a suspended Job of no completions that never completes, on the releases that refuse it', () => {
      const stuck = (spec) =>
        new JobHistory({ completions: 0, ...spec }).condition('SuccessCriteriaMet', 'CompletionsReached');
      const isRed = (version) => verdictOn(version, stuck({ suspend: true })).red.length > 0;
      expect(['1.31.4', '1.32.3', '1.32.7', '1.33.2', '1.33.3'].filter(isRed)).to.eql(['1.31.4', '1.32.7', '1.33.3']);
      expect(verdictOn('1.32.3', stuck({})).red).to.eql(['ended-late']);
    });

    it('excuses an early DeadlineExceeded only if the deadline overflows, or ran on in a suspension', () => {
      const started = (activeDeadlineSeconds) =>
        new JobHistory({ parallelism: 0, activeDeadlineSeconds }).status({ startTime: new Date(0) });
      const resumed = (deadline) =>
        started(deadline).change({ suspend: true }).condition('Suspended').after(30_000).change({ suspend: false });
      const failed = (history) =>
        history.condition('FailureTarget', 'DeadlineExceeded').condition('Failed', 'DeadlineExceeded');
      const unexcused = { red: ['unfounded-outcome'], known: [] };

      expect(verdictOn('1.34.3', failed(started(9_223_372_037)))).to.eql({ red: [], known: [deadlineOverflows] });
      expect(verdictOn('1.34.3', failed(started(9_223_372_036)))).to.eql(unexcused);
      expect(verdictOn('1.34.3', failed(resumed(20)))).to.eql({ red: [], known: [deadlineRunsInSuspension] });
      expect(verdictOn('1.34.3', failed(resumed(60)))).to.eql(unexcused);
      expect(verdictOn('1.36.0', failed(resumed(20)))).to.eql(unexcused);
    });

    it('excuses a second pod for a finished index only just after the first was counted', () => {
      const againAfter = (delay) => {
        const history = running({ completionMode: 'Indexed', parallelism: 2 }).exit('a', 0).release('a');
        history.status({ active: 1, ready: 1, succeeded: 1, completedIndexes: '0' }).after(delay);
        return history.create('c', { index: 0 }).release('c').delete('c').status({ terminating: 1 });
      };
      const unexcused = { red: ['unwanted-pod'], known: [] };
      expect(verdictOn('1.34.3', againAfter(1000))).to.eql({ red: [], known: [finishedWorkRunsAgain] });
      expect(verdictOn('1.34.3', againAfter(9000))).to.eql(unexcused);
      expect(verdictOn('1.36.0', againAfter(1000))).to.eql(unexcused);
    });

    it('excuses a pod that runs beside a finished Job only if it was made just after the end', () => {
      const againAfter = (delay) => {
        const history = running().exit('a', 0).condition('SuccessCriteriaMet', 'CompletionsReached');
        history.status({ active: 0, ready: 0, uncountedTerminatedPods: { succeeded: ['a'] } }).release('a');
        history.status({ succeeded: 1, uncountedTerminatedPods: {} }).condition('Complete', 'CompletionsReached');
        return history.after(delay).create('b');
      };
      const all = ['unwanted-pod', 'finalizer-leak', 'surplus-pod', 'active-count', 'ended-early'];
      expect(verdictOn('1.33.4', againAfter(1000))).to.eql({ red: [], known: [finishedJobRunsAgain] });
      const freed = againAfter(1000).release('b');
      expect(verdictOn('1.33.4', freed)).to.eql({ red: [], known: [finishedJobRunsAgain] });
      expect(verdictOn('1.33.4', againAfter(9000)).red).to.have.members(all);
      expect(verdictOn('1.34.3', againAfter(1000)).red).to.have.members(all);
    });

    const raced = (history, neverDone, version = '1.34.3') => {
      const findings = findingsOf(history).map((finding) => ({ ...finding, neverDone }));
      const { unexplained, knownBugs: seen } = matchKnownBugs(findings, knownBugs, version);
      return [...unexplained.map(({ rule }) => rule), ...seen.map(({ id }) => id)];
    };

    it('excuses a pod that runs on untracked only if its deletion never got through', () => {
      const dropped = () => running().change({ suspend: true }).release('a');
      expect(raced(dropped().change({ suspend: false }), ['delete'])).to.eql([podLeftUntracked]);
      expect(raced(dropped().change({ suspend: false }), undefined)).to.eql(['abandoned-pod']);
      expect(raced(dropped().delete('a').status(waiting).condition('Suspended'), ['delete'])).to.eql([]);
    });

    it("excuses a finalizer that stays only on a deleted Job's pod whose patch never got through", () => {
      const deleted = () => running({ podReplacementPolicy: 'Failed' }).delete('a').status(waiting).deleteJob();
      expect(raced(deleted(), ['patch'])).to.eql([finalizerNotRetried]);
      expect(raced(deleted(), [])).to.eql(['finalizer-leak']);
      expect(raced(deleted(), ['patch'], '1.31.4')).to.eql(['finalizer-leak']);
      expect(raced(running().exit('a', 0), ['patch'])).to.include('finalizer-leak');
    });

    it('does not excuse a stall that outlasts the back-off', () => {
      expect(idsOf(findingsOf(stalled()).find(({ rule }) => rule === 'failed-count'))).to.eql([]);
    });

    it('does not excuse a stall in a back-off with no other pod', () => {
      const history = running().exit('a', 1).after(3000);
      expect(findingsOf(history).flatMap(idsOf)).to.eql([]);
      expect(judge(history).findings).to.have.length(4);
    });

    it('puts a status that stalls after a resume down to that bug', () => {
      const history = running().change({ suspend: true }).release('a').delete('a').status(waiting);
      history.condition('Suspended').after(8000).change({ suspend: false }).create('b');
      expect(findingsOf(history).flatMap(idsOf)).to.eql(Array(2).fill('kubernetes/kubernetes#134521'));
    });
  });

  describe('on an index that both completes and fails', () => {
    const spec = { completionMode: 'Indexed', backoffLimitPerIndex: 1, backoffLimit: 2 ** 31 - 1 };
    const completedByDeletedPod = (completions = 2) =>
      running({ ...spec, completions })
        .delete('a')
        .status(waiting)
        .after(10_000)
        .create('b', { index: 0, failures: 1 })
        .exit('a', 0)
        .release('a')
        .status({ active: 1, terminating: 0, succeeded: 1, completedIndexes: '0' })
        .after(8000);
    const excused = { red: [], known: [indexCountedTwice] };

    it('accepts a controller that counts the failure and goes on to the next index', () => {
      const history = counted(completedByDeletedPod().exit('b', 1), 'b', { failed: 1 });
      expect(rulesOf(history.create('c', { index: 1, failures: 0 }))).to.eql([]);
    });

    it('names it, and excuses the status that is stuck from then on', () => {
      const history = completedByDeletedPod().exit('b', 1).after(60_000);
      expect(rulesOf(history)).to.have.members([
        'index-completed-and-failed',
        'finalizer-leak',
        'active-count',
        'failed-count',
      ]);
      expect(verdictOn('1.34.3', history.change({ suspend: true }))).to.eql(excused);
    });

    it('excuses the overlap in a stored status only where the API server takes it', () => {
      const history = completedByDeletedPod().exit('b', 1).status({ failedIndexes: '0' });
      counted(history.condition('FailureTarget', 'FailedIndexes'), 'b', { active: 0, failed: 1 });
      history.condition('Failed', 'FailedIndexes');
      expect(verdictOn('1.31.4', history)).to.eql(excused);
      expect(verdictOn('1.34.3', history).red).to.eql(['unfounded-outcome']);
    });

    it('excuses nothing that a stuck status does not explain', () => {
      const stuck = (completions) => completedByDeletedPod(completions).exit('b', 1).after(8000);
      expect(verdictOn('1.34.3', stuck(5)).red).to.eql(['missing-pod']);
      expect(verdictOn('1.34.3', stuck().create('c', { index: 0, failures: 2 })).red).to.eql(['unwanted-pod']);
      expect(verdictOn('1.34.3', stuck().deleteJob()).red).to.eql(['finalizer-leak']);
      expect(verdictOn('1.34.3', completedByDeletedPod().ready('b')).red).to.eql(['ready-count']);
    });
  });

  describe('on a controller that a test holds up', () => {
    const verdictWith = (delay, history) => judgeJobs(history.states, { end: history.time, delays: [delay] });
    const rulesWith = (delay, history) => verdictWith(delay, history).findings.map(({ rule }) => rule);

    it('counts the lag from the release', () => {
      const history = running()
        .edit('a', { status: { conditions: [] } })
        .after(24_000);
      expect(verdictWith({ from: 9000 }, history)).to.eql({ findings: [], pending: [] });
      expect(rulesWith({ from: 9000, to: 28_000 }, history)).to.eql([]);
      expect(rulesWith({ from: 9000, to: 26_000 }, history)).to.eql(['ready-count']);
      expect(rulesWith({ from: 14_000 }, history)).to.eql(['ready-count']);
    });

    it('lets it act on the spec from before the hold, but not against its pods', () => {
      const replaced = (history) => history.delete('a').after(20_000).create('b').after(6000);
      expect(rulesWith({ from: 8000 }, replaced(running().change({ podReplacementPolicy: 'Failed' })))).to.eql([]);
      expect(rulesWith({ from: 8000 }, replaced(running({ podReplacementPolicy: 'Failed' })))).to.eql([
        'early-replacement',
      ]);
    });
  });

  describe('on its input', () => {
    it('judges each Job by its own pods', () => {
      const [good, bad] = [running(), new JobHistory({}, 'other').create('x').create('y').status({ active: 2 })];
      const last = good.states.at(-1).value;
      const both = bad.states.map(({ value: { jobs, pods } }) => ({
        time: good.time,
        value: { jobs: [...last.jobs, ...jobs], pods: [...last.pods, ...pods] },
      }));
      const { findings } = judgeJobs([...good.states, ...both], { end: 20_000 });
      expect(findings.map(({ job, rule }) => `${job} ${rule}`)).to.eql(['other unwanted-pod', 'other surplus-pod']);
    });

    it('does not pass a history without a Job', () => {
      expect(() => judgeJobs([])).to.throw(InconclusiveError, /holds no Job/);
    });

    it('does not pass a history that began after its Job', () => {
      expect(() => judgeJobs(running().states.slice(-1))).to.throw(InconclusiveError, /start recording before/);
    });

    it('refuses a lag given in seconds', () => {
      expect(() => judgeJobs(running().states, { lag: 5 })).to.throw(SetupError, /milliseconds/);
    });
  });
});
