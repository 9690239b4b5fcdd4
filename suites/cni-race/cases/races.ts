// The cases that put a proxy between the controller and the API server: one crash at a chosen write, and the search.
import assert from 'node:assert/strict';
import { uidOf, type Fetch } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import { exploreRaces, intercept, type RequestMatch, type TrialContext } from 'kubeproof/races';
import type { V1Pod } from '@kubernetes/client-node';
import type { RepairKnownBug } from '../known-bugs.js';
import { isLabelled, REPAIR_MODES, type RepairMode } from '../oracle/observation.js';
import { modesOf, type Driver } from '../support/driver.js';
import { mendingMode, type Case, type Race } from '../support/race.js';
import { runCase } from '../support/run-case.js';

/** A write of the controller's for each broken pod. A repair is done on the node, so only its event can be one. */
function writeOf({ contract }: Driver, mode: RepairMode): RequestMatch | undefined {
  if (mode === 'repair') return contract.events.repair ? { verb: 'create', resource: 'events' } : undefined;
  return mode === 'delete' ? { verb: 'delete', resource: 'pods' } : { verb: 'patch', resource: 'pods/status' };
}

async function dealtWith(race: Race, mode: RepairMode, pod: Fetch<V1Pod>): Promise<unknown> {
  const { contract } = race.options.driver;
  if (mode === 'delete') return race.gone(pod);
  if (mode === 'repair') return assert.notEqual(race.restartsOf(await race.ready(pod)), 0, 'it was never broken');
  return race.podOnce(pod, `the pod has the label ${contract.label?.key}`, (now) => isLabelled(now, contract));
}

/** The controller learns of two broken pods at once, and dies at its write for the first. */
async function crashAtWrite(race: Race, workload: Fetch, mode: RepairMode, write: RequestMatch): Promise<void> {
  await race.start({ modes: [mode] });
  const controller = await intercept(race.t.cluster, { workload });
  const news = controller.holdWatch({ resource: 'pods' });
  const pods = await Promise.all(['first', 'second'].map((name) => race.create.unluckyPod(name)));
  await Promise.all(pods.map((pod) => race.broken(pod)));

  const crash = controller.crashAfter(write);
  race.observer.eventsMayBeLost = true;
  await race.restarting(async () => {
    await news.release();
    await crash.reached();
    await crash.release();
  });
  await Promise.all(pods.map((pod) => dealtWith(race, mode, pod)));
}

/** For an agent that cannot be intercepted: it is deleted while a pod that it has repaired still looks broken. */
async function replaceAgent(race: Race, mode: RepairMode): Promise<void> {
  const early = await race.create.pod('early');
  await race.stillBroken(early); // It is now backing off.
  await race.start({ modes: [mode] });

  const late = await race.restarting(async () => {
    const [old] = await race.system.agents.delete();
    // A DaemonSet makes the successor once the old pod is gone, so only the successor can repair this one.
    await race.podOnce(race.system.agents, 'the agent has a successor', (agent) => uidOf(agent) !== uidOf(old!));
    return race.create.unluckyPod('late');
  });
  await Promise.all([early, late].map((pod) => dealtWith(race, mode, pod)));
}

export const restartCase = (driver: Driver): Case => ({
  title: 'a controller that restarts in mid-repair finishes the work',
  modes: [mendingMode(driver)],
  run(race) {
    const { workload } = race.system;
    const mode = modesOf(driver).includes('delete') && !writeOf(driver, 'repair') ? 'delete' : mendingMode(driver);
    const write = writeOf(driver, mode);
    return workload && write ? crashAtWrite(race, workload, mode, write) : replaceAgent(race, mendingMode(driver));
  },
});

const SEARCH_TIMEOUT = 900_000;

/** One run of the search's scenario. Its pod is in a namespace of its own, and the agent is the test's. */
function runTrial(search: Race, t: TestContext, trial: TrialContext, mode: RepairMode, known: RepairKnownBug[]) {
  const driver = { ...search.options.driver, open: () => Promise.resolve(search.system) };
  async function run(race: Race): Promise<void> {
    race.observer.settings = search.observer.settings;
    race.observer.sharesCounter = true;
    await dealtWith(race, mode, await race.create.unluckyPod('web'));
    await (trial.disturbance?.kind === 'crashAfter' ? race.restarting(() => trial.settle()) : trial.settle());
  }
  return runCase(t, { title: 'a trial', run }, { ...search.options, driver }, known);
}

export const searchCases = (driver: Driver, known: RepairKnownBug[]): Case[] =>
  REPAIR_MODES.map((mode) => ({
    title: `races: ${mode} mode deals with a broken pod, and reports that once, whatever happens to its requests`,
    modes: [mode],
    skip: !writeOf(driver, mode) && `${mode} mode makes no write to disturb`,
    slow: true,
    disruptive: true,
    timeout: SEARCH_TIMEOUT,
    async run(race) {
      const { t, system, observer } = race;
      if (!system.workload || !system.startAcrossNamespaces) return t.skip('the driver does not offer a search');
      await race.start({ modes: [mode] }, { acrossNamespaces: true });
      await race.options.probe();
      observer.counterWasReset = true;
      await exploreRaces(t, { workload: system.workload }, (own, trial) => runTrial(race, own, trial, mode, known), {
        resources: ['pods', 'events'],
      });
    },
  }));
