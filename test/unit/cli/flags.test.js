import { expect } from 'chai';
import { mergeClusterOptions } from '#framework/launch/config';

describe("flags over the config file's cluster", () => {
  for (const [title, file, flags, merged] of [
    ['no flags leave it alone', { context: 'a' }, { keep: true }, { context: 'a' }],
    ['a flag adds to it', { config: 'a' }, { kubernetes: '1.33.4' }, { config: 'a', kubernetes: '1.33.4' }],
    ['a version replaces its image', { nodeImage: 'a' }, { kubernetes: '1.33.4' }, { kubernetes: '1.33.4' }],
    ['an image replaces its version', { kubernetes: '1.33.4' }, { nodeImage: 'a' }, { nodeImage: 'a' }],
    ['an existing cluster replaces a new one', { config: 'a' }, { context: 'b' }, { context: 'b' }],
    ['a new cluster replaces an existing one', { context: 'b' }, { fresh: true }, { fresh: true }],
    [
      'another kubeconfig drops its context',
      { kubeconfig: 'a', context: 'b' },
      { kubeconfig: 'c' },
      { kubeconfig: 'c' },
    ],
  ]) {
    it(title, () => expect(mergeClusterOptions(file, flags)).to.deep.equal(merged));
  }
});
