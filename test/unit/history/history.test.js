import { expect } from 'chai';
import fc from 'fast-check';
import { isServing, join, nameOf, record } from 'kubeproof';
import { noteStrain } from '#framework/scope/index';
import { rejectionOf } from '../../support/rejection.js';
import { ScriptedApi, useScriptedApi } from '../../support/scripted-api.js';

const has = (name) => (pods) => pods.some((pod) => nameOf(pod) === name);
const isEmpty = (pods) => pods.length === 0;

describe('a history', () => {
  const t = useScriptedApi();
  let history;
  async function start(options) {
    history = await record(t.api.pods(), options);
    await t.api.watched();
  }
  function unseenFlicker() {
    t.api.lagging = true;
    t.api.put('brief');
    t.api.remove('brief');
  }
  afterEach(() => history.close());

  for (const [way, otherWrites, request] of [
    ['exact lists', 0, 'exact'],
    ['a replay', 500, 'watch'],
  ]) {
    it(`catches up with an object that came and went, by ${way}`, async () => {
      await start();
      unseenFlicker();
      t.api.version += otherWrites;
      const error = await rejectionOf(history.always(isEmpty));
      expect(error.message).to.match(
        /before, at the start\s+nothing matched\s+VIOLATION.*\s+\+ brief.*\s+after.*\s+- brief/,
      );
      expect(error.stack).to.include('history.test.js');
      expect(t.api.count(request)).to.equal(2);
    });
  }

  it('goes over to replays when checks have made many exact lists, and still misses nothing', async () => {
    await start();
    for (let round = 1; round <= 15; round++) {
      for (let flicker = 0; flicker < 10; flicker++) unseenFlicker();
      expect(await history.changes()).to.have.length(20 * round);
    }
    expect(t.api.count('exact')).to.be.within(20, 200);
  });

  it('closes a short gap with exact lists', async () => {
    await start();
    unseenFlicker();
    t.api.put('last');
    t.api.expireWatches();
    await history.eventually(has('last'));
    expect((await history.changes()).map(({ type }) => type)).to.eql(['added', 'deleted', 'added']);
  });

  it('is inconclusive after a gap that it cannot close, unless a violation was seen', async () => {
    await start();
    unseenFlicker();
    t.api.put('last');
    t.api.compactedUpTo = t.api.version;
    t.api.expireWatches();
    await history.eventually(has('last'));
    for (const check of [
      () => history.never(has('brief')),
      () => history.states(),
      () => history.eventually(has('brief'), { timeout: 50 }),
    ]) {
      expect(await rejectionOf(check())).to.include({ name: 'InconclusiveError' });
    }
    expect(await rejectionOf(history.never(has('last')))).to.include({ name: 'HistoryError' });
    await history.holdsFor(10, has('last'));
  });

  it('is inconclusive where versions are not numbers', async () => {
    t.api.versionText = (version) => `v${version}`;
    await start();
    unseenFlicker();
    expect((await rejectionOf(history.always(isEmpty))).message).to.match(/inconclusive.*not numbers/);
  });

  it('is inconclusive while the server cannot be reached', async () => {
    await start();
    t.api.intercept = ({ response }) => (response.destroy(), true);
    expect((await rejectionOf(history.always(isEmpty, { timeout: 300 }))).message).to.match(
      /inconclusive.*did not answer/,
    );
  });

  it('rejects rather than forget when it passes its memory limit', async () => {
    await start({ maxBytes: 300 });
    for (const name of ['a', 'b', 'c']) t.api.put(name);
    expect((await rejectionOf(history.always(() => true))).message).to.include('passed its limit of 300 bytes');
  });

  it('does not take a broken check for "never"', async () => {
    await start();
    await history.never((pods) => expect(pods).to.have.length(1));
    expect((await rejectionOf(history.never((pods) => pods[0].status))).message).to.include('the check threw');
    expect((await rejectionOf(history.never((pods) => pods.find(Boolean)))).message).to.include('returned undefined');
  });

  it('holds for a time: the past does not count, and a violation ends it early', async () => {
    await start();
    unseenFlicker();
    const started = performance.now();
    await history.holdsFor(100, isEmpty);
    expect(performance.now() - started).to.be.at.least(98);
    t.api.lagging = false;
    const check = (pods) => (isEmpty(pods) && t.api.put('late'), isEmpty(pods));
    expect((await rejectionOf(history.holdsFor(60_000, check))).message).to.match(/VIOLATION.*\s+\+ late/);
  });

  it('holds only if nothing was hidden by a lagging watch at the end', async () => {
    await start();
    const check = (pods) => (t.api.lagging || unseenFlicker(), isEmpty(pods));
    expect((await rejectionOf(history.holdsFor(50, check))).message).to.include('+ brief');
  });

  it('does not hold for ever in a moment, nor seem to have no states', async () => {
    await start();
    const signal = AbortSignal.timeout(200);
    expect(await rejectionOf(history.holdsFor(Infinity, isEmpty, { signal }))).to.equal(signal.reason);
    expect(await history.states()).not.to.be.empty;
  });

  it('knows the order of two events', async () => {
    await start();
    t.api.put('a');
    t.api.put('b');
    await history.inOrder(has('a'), has('b'));
    expect((await rejectionOf(history.inOrder(has('b'), has('a')))).message).to.include('wrong order');
    expect((await rejectionOf(history.inOrder(has('a'), has('c'), { timeout: 50 }))).message).to.include(
      'never passed',
    );
  });

  it('lets an empty set pass only once something has matched, or with allowEmpty', async () => {
    await start();
    const allServe = (pods) => pods.every(isServing);
    expect((await rejectionOf(history.eventually(allServe, { timeout: 50 }))).message).to.include(
      'only with allowEmpty',
    );
    expect(await history.eventually(allServe, { allowEmpty: true })).to.eql([]);
    t.api.put('a');
    expect((await rejectionOf(history.inOrder(allServe, has('a')))).message).to.include('only with allowEmpty');
    await history.inOrder(isEmpty, has('a'), { allowEmpty: true });
    t.api.remove('a');
    expect(await history.eventually(isEmpty)).to.eql([]);
  });

  it('refuses a predicate for one object at once', async () => {
    t.api.put('a');
    await start();
    for (const method of ['never', 'always', 'eventually']) {
      expect((await rejectionOf(history[method](isServing))).message).to.include('objects.some(');
    }
  });

  it('shows a description instead of the source', async () => {
    t.api.put('a');
    await start();
    const { message } = await rejectionOf(history.always(isEmpty, { description: 'no pod is left' }));
    expect(message).to.match(/check +no pod is left\n +this is not true of 1 object/);
  });

  it('gives no listener warning when many checks catch up at once', async () => {
    const warnings = [];
    const note = (warning) => warnings.push(warning.name);
    await start();
    process.on('warning', note);
    for (let flicker = 0; flicker < 4; flicker++) unseenFlicker();
    t.api.expireWatches();
    await Promise.all(Array.from({ length: 30 }, () => history.changes())).finally(() => process.off('warning', note));
    expect(warnings).to.eql([]);
  });

  it('records exactly the states that there were, whatever happens to the watch', async () => {
    await start();
    const name = fc.constantFrom('a', 'b', 'c');
    const move = fc.oneof(
      { weight: 4, arbitrary: fc.record({ name, app: fc.constantFrom('web', 'other', undefined) }) },
      fc.constantFrom('lag', 'cut', 'expire', 'check', 'elsewhere'),
    );
    const property = fc.asyncProperty(fc.array(move, { maxLength: 25, size: 'max' }), async (moves) => {
      const api = await ScriptedApi.start();
      const web = await record(api.pods('app=web'));
      const apps = new Map();
      const truth = [''];
      const faults = {
        lag: () => (api.lagging = true),
        cut: () => (api.endWatches(null), (api.lagging = false)),
        expire: () => api.expireWatches(),
        check: () => web.changes(),
        elsewhere: () => (api.version += 30),
      };
      try {
        for (const step of moves) {
          if (typeof step === 'string') {
            await faults[step]();
            // A real server loses no event in the middle of a stream.
            if (step === 'check') faults.cut();
          } else if (step.app || apps.has(step.name)) {
            const concernsWeb = step.app === 'web' || apps.get(step.name) === 'web';
            if (step.app) api.put(step.name, { labels: { app: apps.set(step.name, step.app).get(step.name) } });
            else if (apps.delete(step.name)) api.remove(step.name);
            if (concernsWeb)
              truth.push(
                [...apps.keys()]
                  .filter((key) => apps.get(key) === 'web')
                  .sort()
                  .join(),
              );
          }
        }
        expect(Array.from(await web.states(), ({ value }) => value.map(nameOf).sort().join())).to.eql(truth);
      } finally {
        await web.close();
        api.close();
      }
    });
    await fc.assert(property, { seed: 7, numRuns: 30 });
  });
});

describe('a joined view', () => {
  const t = useScriptedApi();
  let view;
  const put = (side, name) => t.api.put(`${side}-${name}`, { labels: { side, name } });
  beforeEach(async () => {
    const names = (pods) => pods.map((pod) => pod.metadata.labels.name);
    const unanswered = ({ asks, answers }) => names(asks).filter((name) => !names(answers).includes(name));
    view = await join({ asks: t.api.pods('side=ask'), answers: t.api.pods('side=answer') }, unanswered);
  });
  afterEach(() => view.close());

  it('forgives a mismatch that heals within the lag, and reports one that does not', async () => {
    put('ask', 'a');
    put('ask', 'b');
    expect(await view.current()).to.eql(['a', 'b']);
    const lasting = view.lasting((names) => names, { lag: 1_000, key: String });
    put('answer', 'a');
    expect(await lasting).to.eql(['b']);
  });

  it('remembers a mismatch that outlasted the lag and then healed', async () => {
    put('ask', 'a');
    expect((await rejectionOf(view.always(isEmpty, { lag: 100 }))).message).to.match(/more than 100 ms.*\+ Pod ask-a/s);
    put('answer', 'a');
    await view.until(isEmpty);
    await rejectionOf(view.always(isEmpty, { lag: 100 }));
    await view.always(isEmpty, { lag: 60_000 });
  });

  describe('on an overloaded machine', () => {
    let strain;
    function overloadFor(duration) {
      noteStrain(
        (strain = {
          from: Date.now(),
          to: Date.now() + duration,
          measure: 'CPU',
          severity: 70,
          description: 'CPU load 70',
        }),
      );
    }
    // Strains are kept for the whole process.
    afterEach(() => Object.assign(strain, { from: 0, to: 0 }));

    it('is inconclusive, and names the finding and the overload', async () => {
      overloadFor(60_000);
      put('ask', 'late');
      const error = await rejectionOf(
        view.always(isEmpty, { lag: 100, timeout: 500, description: 'all are answered' }),
      );
      expect(error.name).to.equal('InconclusiveError');
      expect(error.message).to.match(/only under overload.*all are answered.*'late'.*CPU load 70/s);
      put('answer', 'late');
      expect(await rejectionOf(view.lasting((names) => names, { lag: 100, key: String }))).to.deep.include({
        findings: ['late'],
        confirmed: [],
      });
    });

    it('accuses once the finding has also stood through a calm stretch', async () => {
      overloadFor(400);
      put('ask', 'lost');
      expect((await rejectionOf(view.always(isEmpty, { lag: 100 }))).name).to.equal('HistoryError');
      expect(Date.now()).to.be.at.least(strain.to + 100);
    });

    it('keeps what was certain before the overload apart', async () => {
      const lasting = () => view.lasting((names) => names, { lag: 100, key: String, timeout: 500 });
      put('ask', 'lost');
      await lasting();
      overloadFor(60_000);
      strain.from++;
      put('ask', 'late');
      expect(await rejectionOf(lasting())).to.deep.include({ findings: ['late'], confirmed: ['lost'] });
    });
  });

  it('does not let until pass while nothing has matched', async () => {
    expect(await view.current()).to.eql([]);
    expect((await rejectionOf(view.until(isEmpty, { timeout: 300 }))).message).to.include('only with allowEmpty');
  });

  it('does not let until pass on the past', async () => {
    t.api.lagging = true;
    put('ask', 'a');
    await view.eventually(isEmpty, { allowEmpty: true });
    expect((await rejectionOf(view.until(isEmpty, { timeout: 300 }))).message).to.include('never passed');
  });
});
