import { expect } from 'chai';
import { findConda } from '#framework/host/offline/packages';
import { useFolders } from '../../support/temporary-folder.js';

describe('a machine with no conda client', () => {
  const folderWith = useFolders();
  const { PATH } = process.env;
  afterEach(() => (process.env.PATH = PATH));

  it('is told the one thing to do', () => {
    process.env.PATH = folderWith();
    expect(findConda).to.throw(/none of micromamba, mamba and conda is on PATH\n {2}fix: put micromamba on PATH/);
  });
});
