import assert from 'node:assert/strict';
import type { Driver } from '../support/driver.js';
import type { Case, Race } from '../support/race.js';
import { BROKEN_MESSAGE, type Difference } from '../support/workloads.js';

/** The witness differs from the decoy in one thing only. Its deletion shows that the controller was at work. */
async function sparesTheDecoy(race: Race, driver: Driver, difference: Difference): Promise<void> {
  const decoy = await race.create.lookalike('decoy', difference);
  const witness = await race.create.lookalike('witness');
  const spared = await race.podOnce(
    decoy,
    "the decoy's validation has been restarted",
    (pod) => race.validationOf(pod)?.lastState?.terminated !== undefined,
  );
  await race.broken(witness);
  await race.start({ modes: ['delete'], message: driver.filtersByMessage === false ? undefined : BROKEN_MESSAGE });
  await Promise.all([race.gone(witness), race.leftAlone(spared)]);
}

export const leftAloneCases = (driver: Driver): Case[] => [
  {
    title: 'a new pod with the name of a repaired one is repaired if broken, and left alone if healthy',
    modes: ['repair'],
    async run(race) {
      await race.start({ modes: ['repair'] });
      for (const which of ['first', 'second']) {
        const web = await race.create.unluckyPod('web');
        assert.notEqual(race.restartsOf(await race.ready(web)), 0, `the ${which} pod was never broken`);
        await race.observer.noteTraffic();
        await race.remove(web);
      }
      const web = await race.create.pod('web');
      assert.equal(race.restartsOf(await race.ready(web)), 0, 'the third pod was broken');
    },
  },
  {
    title: 'a healthy pod is redirected and left alone',
    modes: ['delete'],
    async run(race) {
      await race.start({ modes: ['delete'] });
      const web = await race.create.pod('web');
      const healthy = await race.validated(web);
      assert.equal(race.restartsOf(healthy), 0, 'its validation failed at first');
      await race.leftAlone(healthy);
      await race.ready(web);
    },
  },
  {
    title: 'a pod whose validation has another exit code is left alone',
    modes: ['delete'],
    run: (race) => sparesTheDecoy(race, driver, { exitCode: driver.contract.validation.exitCode === 1 ? 2 : 1 }),
  },
  {
    title: 'a pod whose validation has another message is left alone',
    skip: driver.filtersByMessage === false && 'the system does not filter by message',
    modes: ['delete'],
    run: (race) => sparesTheDecoy(race, driver, { message: 'out of memory' }),
  },
  {
    title: `a pod without the ${driver.contract.annotation ? 'annotation' : 'label'} is left alone`,
    modes: ['delete'],
    run: (race) => sparesTheDecoy(race, driver, { marked: false }),
  },
  {
    title: "another node's pod is left alone",
    needs: { nodes: 2 },
    modes: ['delete'],
    run: (race) => sparesTheDecoy(race, driver, { node: race.otherNode ?? race.t.skip('only one node can take pods') }),
  },
];
