const { expect } = require('@jest/globals');

jest.setTimeout(3_600_000);

/**
 * @param {(t: import('kubeproof').TestContext, kubeproof: typeof import('kubeproof')) => unknown} fn
 * @param {Partial<import('kubeproof').WithTestOptions>} [options]
 */
exports.inCluster = (fn, options) => async () => {
  const title = expect.getState().currentTestName;
  const kubeproof = await import('kubeproof');
  await kubeproof.withTest({ title, ...options }, (t) => fn(t, kubeproof));
};
