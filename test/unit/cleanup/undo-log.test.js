import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { newEntry, readChanges, readFaults, saveEntry } from '#framework/cleanup/undo-log';
import { DamagedFileError, NewerFormatError } from '#framework/os/index';
import { useFolders } from '../../support/temporary-folder.js';

const ref = { apiVersion: 'v1', kind: 'ConfigMap', name: 'a' };

describe('the undo log', () => {
  const folderWith = useFolders();

  it('gives entries back whole and newest first, from files that only their owner can read', async () => {
    const stateDir = folderWith();
    const entries = Array.from({ length: 12 }, (_, id) =>
      newEntry(stateDir, { type: 'restore', ref, edits: [{ before: { id: 2n ** 60n + BigInt(id) } }] }),
    );
    for (const entry of entries) await saveEntry(entry);
    expect(readChanges(stateDir)).to.deep.equal(entries.toReversed());
    expect(statSync(entries[0].path).mode & 0o777).to.equal(0o600);
  });

  it('gives a fault a version that a reader of version 1 refuses, and a change one that it reads', async () => {
    const stateDir = folderWith();
    await saveEntry(newEntry(stateDir, { type: 'delete', ref }));
    await saveEntry(newEntry(stateDir, { type: 'fault', title: 'break it', actions: [] }));
    const versions = [readChanges, readFaults].map((read) => read(stateDir).map(({ version }) => version));
    expect(versions).to.deep.equal([[1], [2]]);
  });

  for (const [text, error, message] of [
    ['{"version": 3}', NewerFormatError, /a-1\.json has version 3[^]*upgrade/],
    ['{"version": 1, "ru', DamagedFileError, /a-1\.json is damaged[^]*fix: remove the file/],
    ['', DamagedFileError, /a-1\.json is damaged/],
    ['null', DamagedFileError, /a-1\.json is damaged/],
    ['{"version": 1, "run": "a", "time": 1, "undo": {"type": "delete"}}', DamagedFileError, /a-1\.json.*undo\.ref/],
  ]) {
    it(`names and keeps a file that holds '${text}'`, () => {
      const stateDir = folderWith({ 'undo/a-1.json': text });
      expect(() => readChanges(stateDir)).to.throw(error, message);
      expect(readdirSync(join(stateDir, 'undo'))).to.deep.equal(['a-1.json']);
    });
  }
});
