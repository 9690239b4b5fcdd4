import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { excuseWrites, findChangedMount, snapshotMounts } from '#framework/kind/mounts';
import { useFolders } from '../../support/temporary-folder.js';

describe("a kept cluster's mounts", () => {
  const newFolder = useFolders();
  let folder;
  const write = (name, text) => writeFileSync(join(folder, name), text);
  const mount = (name = '', readOnly) =>
    snapshotMounts({ nodes: [{ extraMounts: [{ hostPath: join(folder, name), readOnly }] }] });
  beforeEach(() => {
    folder = newFolder();
    write('policy', 'None');
    write('log', 'from an earlier cluster');
  });

  for (const [what, change, name] of [
    ['an edit', () => write('policy', 'Full'), 'policy'],
    ['a new file', () => write('extra', ''), 'extra'],
    ['a removal', () => rmSync(join(folder, 'policy')), 'policy'],
  ]) {
    it(`have changed after ${what}`, () => {
      const mounts = mount();
      change();
      expect(findChangedMount(mounts)).to.include(join(folder, name));
    });
  }

  it('have not when a file is saved again as it was', () => {
    const mounts = mount('policy');
    write('policy', 'None');
    expect(findChangedMount(mounts)).to.equal(undefined);
  });

  it("leave out what the cluster writes, and still watch the user's file beside it", () => {
    let mounts = mount();
    write('log', 'starting');
    mounts = excuseWrites(mounts, 'start-up');
    write('log', 'idle');
    write('log.1', 'rotated');
    expect(findChangedMount(mounts)).to.equal(undefined);
    write('policy', 'Full');
    expect(findChangedMount(mounts)).to.include('policy');
  });

  it('do not excuse an edit during a run to a single file or a read-only folder', () => {
    const all = [mount('policy'), mount('', true)];
    write('policy', 'Full');
    for (const mounts of all) expect(findChangedMount(excuseWrites(mounts, 'use'))).to.include('policy');
  });

  it('are bounded in a large folder', () => {
    for (let index = 0; index < 1_100; index++) write(`file-${index}`, '');
    const mounts = mount();
    expect(Object.keys(mounts[0].files)).to.have.length(1_000);
    expect(findChangedMount(mounts)).to.equal(undefined);
  });
});
