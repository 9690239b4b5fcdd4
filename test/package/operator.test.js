import { join } from 'node:path';
import { expect } from 'chai';
import { compute, ownCopy, root, run } from './outside.js';
import { computing, sideBySide, waiting } from './side-by-side.js';

describe('the operator example, installed from the tarball', () => {
  // In turn, since its CRDs and webhooks belong to the whole cluster.
  sideBySide('passes on the host and in the cluster', waiting, ownCopy('operator', 'example'), async (folder) => {
    // The whole search takes half a minute, and is among the controls.
    const env = { KUBEPROOF_RACE: 'crashAfter:patch:configmaps:1:o-invoice' };
    const { all } = await run(folder, 'npm', ['test'], { env });
    expect(all).to.include('5 passed, 0 failed').and.include('covered 1 of 1 trial');
    // The search brings its own reconciler, and so would only do the same again.
    expect((await run(folder, 'npm', ['run', 'test:in-cluster', 'orders'])).all).to.include('4 passed, 0 failed');
  });

  sideBySide('compiles', computing, ownCopy('operator', 'types'), async (folder) => {
    const { stdout, exitCode } = await compute(folder, join(root, 'node_modules/.bin/tsc'), [], { reject: false });
    expect(exitCode, stdout).to.equal(0);
  });
});
