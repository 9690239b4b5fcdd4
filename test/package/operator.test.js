import { join } from 'node:path';
import { expect } from 'chai';
import { compute, ownCopy, root, run } from './outside.js';
import { computing, sideBySide, waiting } from './side-by-side.js';

describe('the operator example, installed from the tarball', () => {
  // In turn, since its CRDs and webhooks belong to the whole cluster.
  sideBySide('passes on the host and in the cluster', waiting, ownCopy('operator', 'example'), async (folder) => {
    expect((await run(folder, 'npm', ['test'])).all).to.include('5 passed, 0 failed');
    // The search brings its own reconciler, and so would only do the same again.
    expect((await run(folder, 'npm', ['run', 'test:in-cluster', 'orders'])).all).to.include('4 passed, 0 failed');
  });

  sideBySide('compiles', computing, ownCopy('operator', 'types'), async (folder) => {
    const { stdout, exitCode } = await compute(folder, join(root, 'node_modules/.bin/tsc'), [], { reject: false });
    expect(exitCode, stdout).to.equal(0);
  });
});
