import { expect } from 'chai';
import { anchorOf, resultsPage } from '#framework/report/results/page';
import { redNight } from '../support/red-night.js';
import { useChromium } from './chromium.js';

describe('index.html, with 31 failures', () => {
  const t = useChromium();
  const run = { outcome: 'failed', rounds: { done: 1, planned: 1 }, startedAt: 'today', durationMs: 1 };
  const open = () => t.open(resultsPage({ ...run, tests: redNight() }));

  it('has every cause on the first screen, and a dead cluster on top', async () => {
    const page = await open();
    expect(await page.locator('.cause > summary').first().innerText()).to.include('the cluster is down');
    expect((await page.locator('table').boundingBox()).y).to.be.below(500);
    expect(t.problems).to.eql([]);
  });

  it('filters by a count, and links an upstream bug', async () => {
    const page = await open();
    await page.getByText('1 known bug').click();
    expect(await page.locator('[data-status]:visible').count()).to.equal(1);
    expect(await page.locator('a:visible').getAttribute('href')).to.equal(
      'https://github.com/kubernetes/kubernetes/issues/118376',
    );
  });

  it('unfolds the failure that a row, or its trace, links to', async () => {
    const page = await open();
    await page.getByRole('link', { name: 'shop › waits 3' }).click();
    await page.getByText('pods in shop-x3').waitFor();
    await page.goto(page.url().replace(/#.*/, `#${anchorOf('shop/reads-9')}`));
    await page.getByText('GET /api/9').waitFor();
    expect(await page.locator('pre:visible').count()).to.equal(4);
  });
});
