import { expect } from 'chai';
import { compute, NEW_PROJECTS, ownCopy, run } from './outside.js';
import { computing, sideBySide, waiting } from './side-by-side.js';

describe('what init makes of an empty project, from the tarball', () => {
  for (const name of Object.keys(NEW_PROJECTS)) {
    sideBySide(`passes its test: ${name}`, waiting, ownCopy(name, 'test'), async (folder) => {
      expect((await run(folder, 'npm', ['test'])).all).to.include('1 passed, 0 failed');
    });

    if (!name.endsWith('TypeScript')) continue;
    sideBySide(`type-checks: ${name}`, computing, ownCopy(name, 'check'), async (folder) => {
      const { stdout } = await compute(folder, 'npx', ['tsc', '-p', 'cluster-tests', '--listFiles']);
      expect(stdout).to.include('web.e2e.').and.include('kubeproof.config.');
    });
  }
});
