import { expect } from 'chai';
import { ownCopy, run } from './outside.js';
import { sideBySide, waiting } from './side-by-side.js';

describe('the examples, installed from the tarball', () => {
  for (const [name, summary] of [
    ['app', '1 passed, 0 failed'],
    ['operator', '3 passed, 0 failed'],
  ]) {
    sideBySide(name, waiting, ownCopy(name, 'example'), async (folder) => {
      const { all } = await run(folder, 'npm', ['test']);
      expect(all).to.include(summary);
    });
  }

  sideBySide('two-clusters', waiting, ownCopy('two-clusters', 'example'), async (folder) => {
    const ownProject = { env: { KUBEPROOF_PROJECT: folder } };
    try {
      expect((await run(folder, 'npm', ['test'], ownProject)).all).to.match(/pass 1\b/);
    } finally {
      await run(folder, 'npx', ['kubeproof', 'down'], ownProject);
    }
  });
});
