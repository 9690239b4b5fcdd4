import { expect } from 'chai';
import { FakeCluster } from '../../support/fake-cluster.js';
import { makeProject, RUNNERS, runWith } from '../../support/runners.js';

const config = `
  import { currentScope } from '../node_modules/kubeproof/dist/framework/scope/index.js';
  export default { setup() { currentScope().defer('tidy up', () => { throw new Error('left a mess'); }); } };`;

describe('a setup that cannot be undone', () => {
  let fake;
  beforeEach(async () => (fake = await FakeCluster.start()));
  afterEach(() => fake.close());

  for (const name of ['mocha', 'vitest']) {
    it(`is in the report, and fails a run whose tests passed under ${name}`, async () => {
      const test = `${RUNNERS[name].prelude} check('passes', () => {});`;
      const project = makeProject({ 'test/a.test.js': test, 'kubeproof.config.mjs': config });
      const run = await runWith(RUNNERS[name], project, { env: fake.env });

      expect(run.test('passes').status).to.equal('passed');
      expect(run.messageOf('the clean-up of setup')).to.include('left a mess');
      expect(run.code).to.equal(2);
    });
  }
});
