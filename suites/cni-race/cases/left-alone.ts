import assert from 'node:assert/strict';
import type { CniRaceDriver } from '../support/driver.js';
import type { Case, Race } from '../support/race.js';
import { BROKEN_MESSAGE, type Difference } from '../support/workloads.js';

/** The witness differs from the decoy in one thing only. Its deletion shows that the controller was at work. */
async function sparesTheDecoy(race: Race, difference: Difference): Promise<void> {
  const decoy = await race.create.lookalike('decoy', difference);
  const witness = await race.create.lookalike('witness');
  const spared = await race.podOnce(
    decoy,
    "the decoy's validation has been restarted",
    (pod) => race.validationOf(pod)?.lastState?.terminated !== undefined,
  );
  await race.broken(witness);
  await race.start({ modes: ['delete'], message: BROKEN_MESSAGE });
  await Promise.all([race.gone(witness), race.leftAlone(spared)]);
}

export const leftAloneCases = ({ contract }: CniRaceDriver): Case[] => [
  {
    title: 'a new pod with the name of a repaired one is repaired if broken, and left alone if healthy',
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
    run: (race) => sparesTheDecoy(race, { exitCode: contract.validation.exitCode === 1 ? 2 : 1 }),
  },
  {
    title: 'a pod whose validation has another message is left alone',
    run: (race) => sparesTheDecoy(race, { message: 'out of memory' }),
  },
  {
    title: 'a pod without the annotation is left alone',
    run: (race) => sparesTheDecoy(race, { annotated: false }),
  },
  {
    title: "another node's pod is left alone",
    needs: { nodes: 2 },
    run: (race) => sparesTheDecoy(race, { node: race.otherNode ?? race.t.skip('only one node can take pods') }),
  },
];
