import assert from 'node:assert/strict';
import { uidOf } from 'kubeproof';
import { REPAIR_MODES } from '../oracle/observation.js';
import type { CniRaceDriver } from '../support/driver.js';
import type { Case } from '../support/race.js';

export const modeCases = ({ contract, ownAccess }: CniRaceDriver): Case[] => [
  {
    title: 'with repair off, a broken pod stays broken',
    async run(race) {
      const web = await race.create.pod('web');
      const broken = await race.broken(web);
      await race.start({ modes: [] });
      assert.equal(uidOf(await race.stillBroken(web)), uidOf(broken));
    },
  },
  {
    title: 'repair mode keeps the pod, and redirects its traffic in every IP family',
    async run(race) {
      const web = await race.create.deployment('web');
      const broken = await race.broken(web);
      await race.start({ modes: ['repair'] });
      assert.equal(uidOf(await race.ready(web)), uidOf(broken));
    },
  },
  {
    title: 'delete mode deletes the pod, and its replacement is redirected',
    async run(race) {
      const web = await race.create.deployment('web');
      const broken = await race.broken(web);
      await race.start({ modes: ['delete'] });
      assert.notEqual(uidOf(await race.ready(web)), uidOf(broken));
    },
  },
  {
    title: 'label mode labels the pod once, through pods/status, and it stays broken',
    async run(race) {
      const web = await race.create.pod('web');
      const broken = await race.broken(web);
      await race.start({ modes: ['label'] });
      await race.podOnce(
        web,
        `the pod has the label ${contract.label.key}`,
        (pod) => pod.metadata?.labels?.[contract.label.key] !== undefined,
      );
      assert.equal(uidOf(await race.stillBroken(web)), uidOf(broken));
    },
  },
  {
    title: 'repair takes precedence over delete and label',
    async run(race) {
      const web = await race.create.pod('web');
      const broken = await race.broken(web);
      await race.start({ modes: ['label', 'delete', 'repair'] });
      assert.equal(uidOf(await race.ready(web)), uidOf(broken));
    },
  },
  {
    title: 'delete takes precedence over label',
    async run(race) {
      const web = await race.create.pod('web');
      await race.broken(web);
      await race.start({ modes: ['label', 'delete'] });
      await race.gone(web);
    },
  },
  ...REPAIR_MODES.map((mode): Case => ({
    title: `${mode} mode has the permissions that it needs, and no others`,
    async run(race) {
      if (!ownAccess.includes(mode)) race.t.skip(`the installed RBAC is not that of ${mode} mode`);
      await race.start({ modes: [mode] });
      await race.observer.noteAccess();
    },
  })),
];
