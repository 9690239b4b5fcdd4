import { assert, expect, use } from 'chai';
import { Fetch, join, nameOf, record } from 'kubeproof';
import { kubeproofChai } from 'kubeproof/chai';
import { rejectionOf } from '../../support/rejection.js';
import { useScriptedApi } from '../../support/scripted-api.js';

use(kubeproofChai);

describe('the message given to expect', () => {
  const t = useScriptedApi();

  it('stands in front of an inconclusive history too', async () => {
    const history = await record(t.api.pods());
    await t.api.watched();
    t.api.lagging = true;
    t.api.put('unseen');
    t.api.put('last');
    t.api.compactedUpTo = t.api.version;
    t.api.expireWatches();
    await history.eventually((pods) => pods.length === 2);

    const error = await rejectionOf(expect(history, 'no surge').to.never((pods) => pods.length > 2));
    await history.close();
    expect(error.name).to.equal('InconclusiveError');
    expect(error.message).to.match(/^no surge: /);
  });
});

describe("chai's own assertions", () => {
  const t = useScriptedApi();

  it('are refused on a Fetch, a history and a view', async () => {
    const [history, view] = [await record(t.api.pods()), await join({ pods: t.api.pods() }, () => 0)];
    for (const handle of [t.api.pods(), history, view]) {
      for (const assertion of [
        () => expect(handle).to.exist,
        () => expect(handle).to.be.ok,
        () => expect(handle).not.to.be.empty,
        () => expect(handle).not.to.be.undefined,
        () => expect(handle).not.to.equal(null),
        () => expect(handle).not.to.deep.equal([]),
        () => expect(handle).not.to.have.property('data'),
        () => expect(handle).to.be.an('object'),
        () => assert.exists(handle),
      ]) {
        expect(assertion, String(assertion)).to.throw('never ask the cluster');
      }
    }
    await Promise.all([history.close(), view.close()]);
  });

  it('still say what is plainly meant of the handle', () => {
    const pods = t.api.pods();
    expect(pods).to.be.instanceOf(Fetch).and.equal(pods).and.have.property('query').that.includes({ kind: 'Pod' });
    expect(() => expect(pods).to.equal([])).to.throw('to equal []');
  });
});

describe('an assertion on a Fetch', () => {
  const t = useScriptedApi();

  it('refuses arguments that it does not understand', () => {
    const pods = t.api.pods();
    expect(() => expect(pods).to.have.count('2')).to.throw('count must be a whole number');
    expect(() => expect(pods).to.have.count(2, 5_000)).to.throw('options must be an object');
    expect(() => expect(pods).to.matchObject({ spec: {} }, {}, {})).to.throw('one too many');
    expect(() => expect(pods).to.matchObject(Promise.resolve({}))).to.throw('part must be an object');
    expect(() => expect(pods).to.be.ready(2)).to.throw('options must be an object');
  });

  it('finds the objects that contain a part, and shows how the others differ', async () => {
    const onWorker = { spec: { nodeName: 'worker' } };
    const failure = async () =>
      (await rejectionOf(expect(t.api.pods()).to.containObject(onWorker, { timeout: 300 }))).message;
    expect(await failure()).to.include('nothing matches');
    t.api.put('elsewhere', { spec: { nodeName: 'other' } });
    t.api.put('leaving', { ...onWorker, metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } });
    expect(await failure()).to.match(/none of 2.*- +nodeName: worker\n *\+ +nodeName: other/s);
    t.api.put('web', onWorker);
    expect((await expect(t.api.pods()).to.containObject(onWorker)).map(nameOf)).to.eql(['web']);
  });

  it('does not match a condition of an earlier generation', async () => {
    const condition = { type: 'Paid', status: 'True' };
    const put = (observedGeneration) =>
      t.api.put('web', { metadata: { generation: 2 }, status: { conditions: [{ ...condition, observedGeneration }] } });
    const part = { status: { conditions: [condition] } };
    put(1);
    expect((await rejectionOf(expect(t.api.pods()).to.matchObject(part, { timeout: 300 }))).message).to.include(
      'generation',
    );
    put(2);
    expect(await expect(t.api.pods()).to.matchObject(part)).to.have.length(1);
  });
});
