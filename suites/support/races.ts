// The group "races" of a suite: tests on scripted pods, with the real controller manager behind the proxy. A schedule
// makes one race happen on purpose, and a search tries every disturbance of a scenario.
import { disruptive, useNamespace, type TestContext } from 'kubeproof/mocha';
import type { Disturbance, ExploreOptions, Interception, TrialContext } from 'kubeproof/races';
import { divertKnownBugs } from './findings.js';
import { enforceRestricted } from './restricted.js';
import { addScriptedNode } from './scripted-node.js';
import { useInterception } from './shared-interception.js';

/** What a scenario must know while the controller manager is being disturbed. */
export interface Race extends Pick<TrialContext, 'delays' | 'settle'> {
  /** The scripted node for its pods. */
  node: string;
  proxy: Interception;
}

export interface Schedule extends Race {
  /** Makes the oracle's lags count from this disturbance's release. */
  allowFor: <D extends Disturbance>(disturbance: D) => D;
}

export interface RaceGroup {
  schedule: (title: string, options: { slow?: boolean }, fn: (t: TestContext, race: Schedule) => Promise<void>) => void;
  /** Always slow. */
  search: (title: string, fn: (t: TestContext, race: Race) => Promise<void>) => void;
}

interface RaceGroupOptions {
  /** Those whose writes and watches a search disturbs. */
  resources: string[];
  /** Milliseconds for each search. */
  budget: number;
}

export const defaultSearchBudget = 120_000;
// The controllers batch events, and retry a failed sync, after a second.
const QUIET_FOR = 2000;
const TIMEOUT = 240_000;
// Deleting a trial's namespace takes the controller manager about 200 requests, which the proxy keeps.
const MOST_TRIALS = 200;

export function raceGroup({ resources, budget }: RaceGroupOptions, define: (group: RaceGroup) => void): void {
  describe('races', function () {
    const t = useNamespace({ labels: enforceRestricted });
    t.skipUnless({ nodeShell: true, images: true, disruption: true });
    const proxy = useInterception(this, t);

    define({
      schedule(title, { slow }, fn) {
        disruptive(title, { slow, timeout: TIMEOUT }, async () => fn(t, scheduleOn(await addScriptedNode(t), proxy())));
      },
      search(title, fn) {
        disruptive(`the search: ${title}`, { slow: true, timeout: budget + TIMEOUT }, async () => {
          const { exploreRaces } = await import('kubeproof/races');
          const node = await addScriptedNode(t);
          const { scenario, knownBug } = namingKnownBugs((t, trial) =>
            fn(t, {
              node,
              proxy: proxy(),
              settle: (options) => trial.settle(options),
              get delays() {
                return trial.delays;
              },
            }),
          );
          await exploreRaces(t, proxy(), scenario, {
            resources,
            knownBug,
            quietFor: QUIET_FOR,
            budget: { time: budget, trials: MOST_TRIALS },
          });
        });
      },
    });
  });
}

type Scenario = (t: TestContext, trial: TrialContext) => Promise<void>;

/** A scenario passes on a known bug. This makes the search count that trial as one that met the bug, and name it. */
export function namingKnownBugs(play: Scenario): { scenario: Scenario } & Pick<ExploreOptions, 'knownBug'> {
  const undisturbed = new Set<string>();
  const bugs = new WeakMap<Error, string>();
  return {
    knownBug: ({ cause }) => bugs.get(cause),
    async scenario(t, trial) {
      const knownBugs = divertKnownBugs(t);
      await play(t, trial);
      if (!trial.disturbance) {
        t.annotate({ knownBugs: [...knownBugs] });
        for (const { id } of knownBugs) undisturbed.add(id);
      }
      // One that shows undisturbed is none of this trial's doing.
      const bug = knownBugs.find(({ id }) => !undisturbed.has(id));
      if (!bug) return;
      const error = new Error(bug.message);
      bugs.set(error, bug.id);
      throw error;
    },
  };
}

function scheduleOn(node: string, proxy: Interception): Schedule {
  const disturbances: Disturbance[] = [];
  return {
    node,
    proxy,
    allowFor: (disturbance) => (disturbances.push(disturbance), disturbance),
    get delays() {
      return disturbances.flatMap(({ reachedAt: from, releasedAt: to }) => (from === undefined ? [] : [{ from, to }]));
    },
    async settle() {
      for (const disturbance of disturbances) await disturbance.release();
    },
  };
}
