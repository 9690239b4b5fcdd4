import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { junitXml } from '#framework/report/results/junit';
import { tracePage } from '#framework/report/trace/page';
import {
  objectHistory,
  failed,
  pending,
  ready,
  sliceOf,
  start,
  terminating,
  traceIn,
  traceOf,
} from '../support/trace-samples.js';
import { useChromium } from './chromium.js';

const hostile = '</script></title></noscript><img src=x onerror=console.log(1)><!-- ]]> & "';

function overlappingJob() {
  const events = [{ time: start + 2000, warning: true, reason: 'Killing', message: 'Stopping container', count: 1 }];
  const logs = [{ title: 'app', text: `${new Date(start + 2100).toISOString()} got SIGTERM\n` }];
  return traceOf(
    [
      objectHistory('Job', 'batch', { 0: { spec: { parallelism: 1 } } }),
      objectHistory(
        'Pod',
        'old',
        { 1: pending, 500: ready, 2000: terminating, 6000: failed },
        { owner: 'batch', events, logs },
      ),
      objectHistory('Pod', 'new', { 3000: pending, 4000: ready }, { owner: 'batch' }),
      objectHistory('ConfigMap', 'settings', { 0: {} }),
    ],
    {
      steps: [{ type: 'wait', title: 'a replacement', from: start + 2000, to: start + 9000, error: 'came too early' }],
    },
  );
}

describe('trace.html', () => {
  const t = useChromium();
  const lane = (page, name) => page.locator('.lane', { has: page.getByText(name, { exact: true }) });
  const names = (page) => page.locator('.lane .name :last-child').allTextContents();
  const tab = async (page, name) => {
    await page.getByRole('tab', { name }).click();
    return page.locator('.panel').innerText();
  };

  it('opens offline, at the failure, on the object that matters', async () => {
    const page = await t.open(tracePage(overlappingJob()));
    expect(await page.locator('.failure-flag').innerText()).to.equal('failed at 10.00 s');
    expect(await page.locator('.subject').innerText()).to.match(/old[^]*Failed[^]*4 of 4/);
    expect(t.problems).to.eql([]);
  });

  it('draws one band across the overlapping pods, from the birth of one to the end of the other', async () => {
    const page = await t.open(tracePage(overlappingJob()));
    const box = (name, selector) => lane(page, name).locator(selector).boundingBox();
    const [band, twin] = [await box('old', '.band'), await box('new', '.band')];

    expect([twin.x, twin.width]).to.eql([band.x, band.width]);
    expect(band.x).to.be.closeTo((await box('new', '.bar.pending')).x, 1);
    expect(band.x + band.width).to.be.closeTo((await box('old', '.bar.broken')).x, 1);
    const colours = await lane(page, 'old')
      .locator('.bar')
      .evaluateAll((bars) => bars.map((bar) => bar.computedStyleMap().get('background-color').toString()));
    expect(new Set(colours).size).to.equal(4);
  });

  it("shows a clicked state's diff, object, events and logs, and a clicked step's error", async () => {
    const page = await t.open(tracePage(overlappingJob()));
    await lane(page, 'old')
      .locator('.bar.terminating')
      .click({ position: { x: 20, y: 5 } });

    expect(await page.locator('.diff .added').allInnerTexts()).to.eql(['+  deletionTimestamp: 2025-01-01T00:00:00Z']);
    expect(await tab(page, 'Object')).to.include('phase: Running');
    expect(await tab(page, 'Events')).to.include('Killing Stopping container');
    expect(await tab(page, 'Logs')).to.include('2.10 s got SIGTERM');
    await page.keyboard.press('ArrowLeft');
    expect(await page.locator('.stepper .pill').innerText()).to.equal('Ready');
    await page.getByText('a replacement').click();
    expect(await page.locator('.panel').innerText()).to.equal('came too early');
  });

  it('filters by name, state and kind', async () => {
    const page = await t.open(tracePage(overlappingJob()));
    await page.getByLabel('Filter').fill('pod termin');
    expect(await names(page)).to.eql(['old']);
    await page.getByLabel('Filter').fill('');
    await page.getByRole('button', { name: 'Pod 2' }).click();
    expect(await names(page)).to.eql(['batch', 'settings']);
  });

  it('zooms in on a stretch that is dragged over', async () => {
    const page = await t.open(tracePage(overlappingJob()));
    const scale = page.locator('.axis .track');
    await scale.dragTo(scale, { sourcePosition: { x: 10, y: 10 }, targetPosition: { x: 60, y: 10 } });
    expect(await page.locator('.lane .bar').allTextContents())
      .to.include('Ready')
      .and.not.include('Terminating');
  });

  it('stays quick with 1,000 pods, and opens on the one whose endpoint outlives it', async () => {
    const all = Array.from({ length: 1000 }, (_, index) => `web-${index}`);
    const pods = all.map((name, index) =>
      objectHistory(
        'Pod',
        name,
        { [index]: pending, [index + 900]: ready },
        { deletedAt: index === 777 ? 5000 : undefined },
      ),
    );
    const page = await t.open(
      tracePage(traceOf([...pods, objectHistory('EndpointSlice', 'web', { 2000: sliceOf(...all) })])),
    );

    expect(await page.locator('.lane:has(.band) .name :last-child').allTextContents()).to.eql([
      'web-777',
      'ip-of-web-777',
    ]);
    // What keeps it quick, measured in a way that a busy machine does not change.
    expect(await page.locator('*').count()).to.be.below(1500);
    await page.locator('.lanes').evaluate((list) => list.scrollTo(0, list.scrollHeight));
    await lane(page, 'ip-of-web-999').waitFor();
    await page.getByLabel('Filter').fill('web-432');
    expect(await names(page)).to.eql(['web-432', 'ip-of-web-432']);
  });

  it('shows text from the cluster and the test as text', async () => {
    const events = [{ time: start, warning: true, reason: hostile, message: hostile, count: 1 }];
    const pod = objectHistory(
      'Pod',
      hostile,
      { 0: { status: { phase: 'Failed', reason: hostile } } },
      { events, logs: [{ title: hostile, text: hostile }] },
    );
    const steps = [{ type: 'step', title: hostile, from: start }];
    const page = await t.open(tracePage(traceOf([pod], { title: [hostile], error: hostile, gaps: [hostile], steps })));

    expect(await page.locator('h1').innerText()).to.equal(hostile);
    for (const name of ['Object', 'Events', 'Logs']) expect(await tab(page, name)).to.include(hostile);
    expect(await page.locator('img').count()).to.equal(0);
    expect(t.problems).to.eql([]);
  });

  it("opens on an oracle's finding, at its time on the scale", async () => {
    const objects = [
      objectHistory('Pod', 'other', { 0: failed }),
      objectHistory('Job', 'batch', { 1000: {}, 3000: {}, 8000: {} }),
    ];
    const findings = [{ rule: 'counts', message: 'Job batch: wrong (2.5 s after it was created)', time: start + 3500 }];
    const page = await t.open(tracePage(traceOf(objects, { findings })));

    expect(await page.locator('.highlight').innerText()).to.match(/^counts: Job batch.* at 3\.50 s$/);
    expect(await page.locator('.subject').innerText()).to.match(/batch[^]*2 of 3/);
    expect(await page.locator('.lane:has(.band) .name :last-child').allTextContents()).to.eql(['batch']);
  });

  it('keeps the view in its address', async () => {
    const page = await t.open(tracePage(overlappingJob()));
    await page.getByLabel('Zoom in').click();
    await page.getByLabel('Filter').fill('pod');
    await lane(page, 'new').locator('.name').click();
    await page.keyboard.press('ArrowLeft');
    await tab(page, 'Object');
    await page.waitForURL(/tab=Object/);
    const seen = () => Promise.all([page.locator('body').innerText(), page.getByLabel('Filter').inputValue()]);
    const before = await seen();

    await page.reload();
    await lane(page, 'new').waitFor();
    expect(await seen()).to.eql(before);
    await page.goto(page.url().replace(/#.*/, '#lane=x&cursor=Infinity&from=9&to=1&tab=none'));
    await lane(page, 'settings').waitFor();
    expect(t.problems.filter((problem) => !problem.startsWith('file:'))).to.eql([]);
  });

  it('moves the panel with the filter, hands the keys back, and clears the filter on Reset', async () => {
    const page = await t.open(tracePage(overlappingJob()));
    await page.getByLabel('Filter').fill('new');
    for (const key of ['Enter', 'ArrowLeft']) await page.keyboard.press(key);
    expect(await page.locator('.subject').innerText()).to.match(/new[^]*1 of 2/);

    await page.getByText('a replacement').click();
    await page.keyboard.press('ArrowLeft');
    expect(await page.locator('.subject').innerText()).to.match(/new[^]*1 of 2/);
    await page.getByRole('button', { name: 'Job 1' }).click();
    await page.getByText('Reset').click();
    expect([await page.getByLabel('Filter').inputValue(), (await names(page)).length]).to.eql(['', 4]);
  });

  it("searches logs, follows the cursor through them on the scale's clock, and copies the panel", async () => {
    const line = (_, n) => `I0101 00:00:${(n / 20).toFixed(6).padStart(9, '0')}     319 kubelet.go:1] line ${n}.\n`;
    const logs = [{ title: 'kubelet', text: Array.from({ length: 200 }, line).join('') }];
    const page = await t.open(
      tracePage(traceOf([objectHistory('Pod', 'web', { 5000: pending, 9000: ready }, { logs })])),
    );
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await tab(page, 'Logs');
    await page.keyboard.press('ArrowLeft');

    expect(await page.locator('.current').innerText()).to.equal('5.00 s I kubelet.go:1] line 100.');
    const [current, panel] = [await page.locator('.current').boundingBox(), await page.locator('.panel').boundingBox()];
    expect(current.y).to.be.within(panel.y, panel.y + panel.height);
    await page.getByLabel('Search the logs').pressSequentially('LINE 7.');
    await page.getByText('Copy').click();
    await page.getByText('Copied').waitFor();
    expect((await page.evaluate('navigator.clipboard.readText()')).trim()).to.equal(
      'kubelet\n0.35 s I kubelet.go:1] line 7.',
    );
  });

  it("keeps the panel's scroll while stepping", async () => {
    const long = (data) => ({ data: Array.from({ length: 200 }, () => data) });
    const page = await t.open(tracePage(traceOf([objectHistory('Thing', 'it', { 1: long('a'), 500: long('b') })])));
    await tab(page, 'Object');
    await page.locator('.panel').evaluate((panel) => (panel.scrollTop = 900));
    await page.keyboard.press('ArrowLeft');
    expect(
      await page.locator('.panel').evaluate(({ scrollTop, innerText }) => [scrollTop, innerText.includes('- a')]),
    ).to.eql([900, true]);
  });

  it('says in each tab what could not be collected', async () => {
    const logs = [{ title: 'app', text: '', note: 'This log could not be read: no answer' }];
    const missing = { events: 'Its events could not be read: no answer' };
    const page = await t.open(tracePage(traceOf([objectHistory('Pod', 'web', { 0: ready }, { logs, missing })])));
    expect(await tab(page, 'Logs'))
      .to.include(logs[0].note)
      .and.not.include('Nothing was logged');
    expect(await tab(page, 'Events')).to.equal(missing.events);

    const empty = await t.open(tracePage(traceOf([], { namespaces: ['shop'], gaps: ['no answer'] })));
    expect(await empty.locator('.lanes').innerText()).to.equal('No object could be collected from shop.');
  });

  it('shows the data of a trace in version 1', async () => {
    const stored = readFileSync(
      new URL('../formats/reports-v1/cells/old/shop/sells/trace.html', import.meta.url),
      'utf8',
    );
    const page = await t.open(tracePage(traceIn(stored)));
    expect(await names(page)).to.have.length(8);
    await page.getByLabel('Filter').fill('pod ready');
    expect(await tab(page, 'Logs')).to.match(/\d s open/);
    expect(t.problems).to.eql([]);
  });

  it('has a companion, junit.xml, that a real XML parser reads back', async () => {
    const error = { name: 'Error', message: `${hostile}\0\ud800` };
    const xml = junitXml([{ title: ['suite', hostile], status: 'failed', round: 1, durationMs: 1, error }]);
    const page = await t.open('');
    const read = await page.evaluate((text) => {
      const testCase = new globalThis.DOMParser().parseFromString(text, 'text/xml').querySelector('testcase');
      return [testCase.getAttribute('name'), testCase.textContent];
    }, xml);
    expect(read).to.eql([hostile, `Error: ${hostile}\uFFFD\uFFFD`]);
  });
});
