import assert from 'node:assert/strict';
import { uidOf } from 'kubeproof';
import { isLabelled, REPAIR_MODES } from '../oracle/observation.js';
import type { Driver } from '../support/driver.js';
import type { Case } from '../support/race.js';

export const modeCases = ({ contract, ownAccess }: Driver): Case[] => [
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
    title: 'repair mode keeps the pod, and redirects its traffic in every IP family of the mesh',
    modes: ['repair'],
    async run(race) {
      const web = await race.create.deployment('web');
      const broken = await race.broken(web);
      await race.start({ modes: ['repair'] });
      assert.equal(uidOf(await race.ready(web)), uidOf(broken));
    },
  },
  {
    title: 'delete mode deletes the pod, and its replacement is redirected',
    modes: ['delete'],
    async run(race) {
      const web = await race.create.deployment('web');
      const broken = await race.broken(web);
      await race.start({ modes: ['delete'] });
      assert.notEqual(uidOf(await race.ready(web)), uidOf(broken));
    },
  },
  {
    title: 'label mode labels the pod once, through pods/status, and it stays broken',
    modes: ['label'],
    async run(race) {
      const web = await race.create.pod('web');
      const broken = await race.broken(web);
      await race.start({ modes: ['label'] });
      await race.podOnce(web, `the pod has the label ${contract.label?.key}`, (pod) => isLabelled(pod, contract));
      assert.equal(uidOf(await race.stillBroken(web)), uidOf(broken));
    },
  },
  {
    title: 'repair takes precedence over delete and label',
    modes: ['repair', 'delete', 'label'],
    async run(race) {
      const web = await race.create.pod('web');
      const broken = await race.broken(web);
      await race.start({ modes: ['label', 'delete', 'repair'] });
      assert.equal(uidOf(await race.ready(web)), uidOf(broken));
    },
  },
  {
    title: 'delete takes precedence over label',
    modes: ['delete', 'label'],
    async run(race) {
      const web = await race.create.pod('web');
      await race.broken(web);
      await race.start({ modes: ['label', 'delete'] });
      await race.gone(web);
    },
  },
  ...REPAIR_MODES.map((mode): Case => ({
    title: `${mode} mode has the permissions that it needs, and no others`,
    modes: [mode],
    skip: !ownAccess.includes(mode) && `the installed RBAC is not that of ${mode} mode`,
    async run(race) {
      await race.start({ modes: [mode] });
      await race.observer.noteAccess();
    },
  })),
];
