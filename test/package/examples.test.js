import { expect } from 'chai';
import { installed, run } from './outside.js';

describe('the examples, installed from the tarball', function () {
  this.timeout(600_000);

  for (const [name, summary] of [
    ['app', '1 passed, 0 failed'],
    ['operator', '3 passed, 0 failed'],
  ]) {
    it(name, async () => {
      const { all } = await run(await installed(name), 'npm', ['test']);
      expect(all).to.include(summary);
    });
  }

  it('two-clusters', async () => {
    const folder = await installed('two-clusters');
    const ownProject = { env: { KUBEPROOF_PROJECT: folder } };
    try {
      expect((await run(folder, 'npm', ['test'], ownProject)).all).to.match(/pass 1\b/);
    } finally {
      await run(folder, 'npx', ['kubeproof', 'down'], ownProject);
    }
  });
});
