import { expect } from 'chai';
import fc from 'fast-check';
import { judgeJobs } from '#suites/job-replacement/oracle/index';
import { plans } from '#suites/job-replacement/cases/generated';
import { JobHistory } from '../../support/job-history.js';
import { isLive, ModelJobController } from '../../support/model-job-controller.js';

const games = fc.record({
  plan: plans(fc),
  pauses: fc.array(fc.constantFrom(0, 1, 2, 7, 12), { minLength: 10, maxLength: 10 }),
  // How far the watch of Jobs is behind that of pods, or ahead of it.
  skew: fc.integer({ min: -1500, max: 1500 }),
});

function simulate({ plan, pauses }, flaw) {
  const perIndex = plan.spec.backoffLimitPerIndex !== undefined;
  const history = new JobHistory({ ...(perIndex && { backoffLimit: 2 ** 31 - 1 }), ...plan.spec });
  const controller = new ModelJobController(history, flaw);
  const pass = (seconds) => {
    for (let second = 0; second < seconds; second++) {
      const starting = history.pods.filter(({ status }) => status.phase === 'Pending');
      for (const { metadata } of starting) history.ready(metadata.name);
      history.after(1000);
      controller.sync();
    }
  };
  pass(2);
  for (const [step, operation] of plan.operations.entries()) {
    const live = history.pods.filter(isLive);
    const name = live[operation.pod % live.length]?.metadata.name;
    if (operation.do === 'change') history.change(operation.spec);
    else if (operation.do === 'exit' && name) history.exit(name, operation.code);
    else if (name) history.delete(name);
    pass(pauses[step]);
  }
  pass(30);
  return history;
}

function skewed({ states }, skew) {
  const events = states.slice(1).flatMap(({ time, value: { jobs, pods } }) => [
    { time: time + skew, change: { jobs } },
    { time, change: { pods } },
  ]);
  let value = states[0].value;
  const shifted = events.sort((a, b) => a.time - b.time);
  return [
    { time: -2000, value },
    ...shifted.map(({ time, change }) => ({ time, value: (value = { ...value, ...change }) })),
  ];
}

function findingsOf(game, flaw) {
  const history = simulate(game, flaw);
  const { findings } = judgeJobs(skewed(history, game.skew), { end: history.time });
  // The model shares this bug with the real controller.
  return findings.filter(({ during }) => during !== 'restart-of-index');
}

describe('the Job oracle, on generated histories', () => {
  it('finds nothing against a correct controller', () => {
    const property = fc.property(games, (game) => {
      const lines = findingsOf(game).map(({ rule, message }) => `${rule}: ${message}`);
      expect(lines, lines.join('\n')).to.eql([]);
    });
    fc.assert(property, {
      seed: 1,
      numRuns: Number(process.env.KUBEPROOF_PROPERTY_RUNS ?? 300),
      includeErrorInReport: true,
    });
  });

  const rulesByFlaw = {
    'ignores the policy': ['early-replacement'],
    'reuses a terminating index': ['early-replacement'],
    overshoots: ['unwanted-pod'],
    'never replaces': ['missing-pod'],
    'never scales down': ['surplus-pod'],
    'sets no hostname': ['pod-identity'],
    'sets no finalizer': ['untracked-pod'],
    'forgets failures': ['index-failure-count', 'counter-decreased'],
    'counts terminating pods as active': ['active-count'],
    'counts terminating pods as ready': ['ready-count', 'ready-above-active'],
    'counts terminating pods as failed': ['failed-count', 'untracked-pod'],
    'has no terminating counter': ['terminating-count'],
    'loses successes': ['succeeded-count', 'completed-indexes'],
    'hides failed indexes': ['failed-indexes'],
    'hides a suspension': ['suspended-condition'],
    'ignores backoffLimit': ['missing-outcome'],
    'gives up early': ['unfounded-outcome'],
    'skips the interim condition': ['condition-order'],
    'does not wait for its pods': ['ended-early', 'condition-order'],
    'never ends': ['ended-late'],
    'keeps finalizers': ['finalizer-leak'],
  };

  for (const [flaw, rules] of Object.entries(rulesByFlaw)) {
    for (const rule of rules) {
      it(`finds ${rule} against a controller that ${flaw}`, () => {
        const escapes = fc.property(games, (game) => !findingsOf(game, flaw).some((finding) => finding.rule === rule));
        const { failed, errorInstance } = fc.check(escapes, { seed: 1, numRuns: 3000, endOnFailure: true });
        expect(failed, 'caught').to.equal(true);
        expect(errorInstance.message).to.match(/returning false/);
      });
    }
  }
});
