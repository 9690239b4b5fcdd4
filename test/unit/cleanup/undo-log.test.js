import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { newEntry, readEntries, saveEntry } from '#framework/cleanup/undo-log';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

describe('the clean-up ledger', () => {
  const folderWith = useFolders();

  it('gives entries back newest first, from files that only their owner can read', async () => {
    const state = { stateDir: folderWith() };
    const entries = Array.from({ length: 12 }, (_, id) => newEntry({ type: 'restore', id: 2n ** 60n + BigInt(id) }, 0));
    for (const entry of entries) await saveEntry(state, entry);
    expect(await readEntries(state)).to.deep.equal(entries.toReversed());
    const folder = join(state.stateDir, 'undo');
    expect(statSync(join(folder, readdirSync(folder)[0])).mode & 0o777).to.equal(0o600);
  });

  it('refuses an entry of a newer version, and keeps it', async () => {
    const stateDir = folderWith({ 'undo/a-1.json': '{"version": 2}' });
    expect((await rejectionOf(readEntries({ stateDir }))).message).to.match(/a-1\.json has version 2[^]*upgrade/);
    expect(readdirSync(join(stateDir, 'undo'))).to.deep.equal(['a-1.json']);
  });
});
