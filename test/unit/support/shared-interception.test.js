import { expect } from 'chai';
import Mocha from 'mocha';
import { useInterception } from '#suites/support/shared-interception';

/** Runs one test in each suite. Those named `races…` intercept the cluster that their name ends with. */
async function logOf(titles, grep = /./, requests = 0) {
  const log = [];
  const root = new Mocha.Suite('', new Mocha.Context(), true);
  const intercept = async (cluster) => (
    log.push(`intercept ${cluster}`),
    { close: () => log.push('give back'), requests: () => ({ length: requests }) }
  );
  for (const [position, title] of titles.entries()) {
    const suite = Mocha.Suite.create(Mocha.Suite.create(root, `suite ${position}`), title);
    if (title.startsWith('races')) useInterception(suite, { cluster: title.at(-1) }, intercept);
    else suite.beforeAll(() => void log.push('before'));
    suite.addTest(new Mocha.Test('test', () => void log.push(title)));
  }
  const runner = new Mocha.Runner(root).grep(grep);
  expect(await new Promise((resolve) => runner.run(resolve)), 'failures').to.equal(0);
  runner.dispose();
  return log.join(', ');
}

describe("the suites' interception of the controller manager", () => {
  it('is shared by groups that follow each other, and over before the hooks of any other suite', async () => {
    expect(await logOf(['races A', 'races A', 'other'])).to.equal(
      'intercept A, races A, races A, give back, before, other',
    );
  });

  it('is not shared between clusters', async () => {
    expect(await logOf(['races A', 'races B'])).to.equal(
      'intercept A, races A, give back, intercept B, races B, give back',
    );
  });

  it('is made anew before it has kept too many requests', async () => {
    expect(await logOf(['races A', 'races A'], /./, 50_000)).to.equal(
      'intercept A, races A, give back, intercept A, races A, give back',
    );
  });

  it('ends too if the group for which it was kept does not run', async () => {
    const titles = ['races A', 'races A', 'other'];
    expect(await logOf(titles, /suite 0/)).to.equal('intercept A, races A, give back');
    expect(await logOf(titles, /suite [02]/)).to.equal('intercept A, races A, before, give back, other');
  });
});
