import { expect } from 'chai';
import { ownCopy, run } from './outside.js';
import { sideBySide, waiting } from './side-by-side.js';

describe('the examples, installed from the tarball', () => {
  sideBySide('app', waiting, ownCopy('app', 'example'), async (folder) => {
    expect((await run(folder, 'npm', ['test'])).all).to.include('1 passed, 0 failed');
  });

  sideBySide('two-clusters', waiting, ownCopy('two-clusters', 'example'), async (folder) => {
    const ownProject = { env: { KUBEPROOF_PROJECT: folder } };
    try {
      expect((await run(folder, 'npm', ['test'], ownProject)).all).to.match(/pass 1\b/);
    } finally {
      await run(folder, 'npx', ['kubeproof', 'down'], ownProject);
    }
  });
});
