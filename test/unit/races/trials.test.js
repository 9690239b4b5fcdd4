import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { findingOf } from '#framework/races/search-report';
import { deriveTrials, isTheWrite, isTrialId, observeWrites } from '#framework/races/trials';
import { quietFrom, shuffled, trialsWithId } from '#framework/races/trials';

const VERBS = { POST: 'create', PUT: 'update', PATCH: 'patch' };

/** From lines such as `PUT jobs/status web 409`. A name that ends in `*` is a generateName. */
const requests = (...lines) =>
  lines.map((line, time) => {
    const [method, resource, name, status = 200] = line.split(' ');
    const naming = name.endsWith('*')
      ? { generateName: name.slice(0, -1), name: name.replace('*', 'b7x2k') }
      : { name };
    return { method, verb: VERBS[method], group: '', resource, ...naming, status: Number(status), time, endedAt: time };
  });
const observed = (...lines) => observeWrites(requests(...lines), ['shop-x7k2q'], 0);

/** For each write of the first run, the index of the request that is taken for it in the second. */
function recognised(first, second) {
  const [writes, run] = [observed(...first), requests(...second)];
  return writes.map((write) =>
    run.findIndex((one, at) => isTheWrite(write, writes, one, run.slice(0, at), ['shop-m4n9p'])),
  );
}

describe('the trials of a search', () => {
  it('are six for each write, and one more for each watch', () => {
    const trials = deriveTrials(observed('POST configmaps o-invoice', 'PUT orders/status o', 'PUT orders/status o'), [
      'orders',
    ]);
    expect(new Set(trials.map(({ id }) => id)).size).to.equal(21);
    expect(trials.filter(({ id }) => !isTrialId(id))).to.eql([]);
    expect(trials.filter(({ write }) => write.nth === 2).map(({ title }) => title)).to.eql([
      'the controller killed after its 2nd PUT of orders/o/status',
      'the answer to its 2nd PUT of orders/o/status lost',
      'the answer to its 2nd PUT of orders/o/status late',
      ...[409, 429, 500].map((status) => `its 2nd PUT of orders/o/status refused with ${status}`),
      'its watch of orders held across its 2nd PUT of orders/o/status',
    ]);
    expect(trials[0].title).to.equal(
      'the controller killed after its POST of configmaps/o-invoice and before its PUT of orders/o/status',
    );
  });

  it('know their write in another order, whatever is generated in its name', () => {
    const first = ['POST pods job-0-*', 'POST pods job-1-*', 'PATCH pods job-0-b7x2k', 'PATCH pods job-1-qq4zz'];
    const second = ['POST pods job-1-*', 'POST pods job-0-*', 'PATCH pods job-1-ww9cd', 'PATCH pods job-0-t5t5t'];
    expect(recognised(first, second)).to.eql([1, 0, 3, 2]);
    const named = (namespace, uid, stamp) => [
      `POST roles ${namespace}-reader`,
      `POST roles pvc-${uid}`,
      `POST roles a-${stamp}`,
    ];
    expect(
      recognised(
        named('shop-x7k2q', '0b1c2d3e-1111-4222-8333-abcdefabcdef', 1766750000),
        named('shop-m4n9p', 'ffffffff-aaaa-4bbb-8ccc-0123456789ab', 1766750042).reverse(),
      ),
    ).to.eql([2, 1, 0]);
  });

  it('know it by its place if its name is new', () => {
    expect(
      recognised(['PUT jobs job-1', 'PUT jobs job-1'], ['POST pods p', 'PUT jobs job-17', 'PUT jobs job-17']),
    ).to.eql([1, 2]);
  });

  it('count only the writes that succeeded, and miss one that is not made', () => {
    const put = 'PUT jobs web';
    expect(recognised([put, `${put} 409`, put, put], [`${put} 409`, put, put])).to.eql([0, 2, -1]);
  });

  it('are found again by their id', () => {
    const writes = observed('POST secrets a-one', 'POST secrets b-two', 'PUT roles system:web');
    for (const trial of deriveTrials(writes, ['roles'])) expect(trialsWithId(trial.id, writes)).to.eql([trial]);
    const namesFor = (id) => trialsWithId(id, writes).map(({ write }) => `${write.name} ${write.nth}`);
    expect(namesFor('loseAnswer:create:secrets:1:other')).to.eql(['a-one 1', 'b-two 1']);
    expect(namesFor('loseAnswer:update:roles:3:system:web')).to.eql(['system:web 3']);
    expect(namesFor('loseAnswer:update:pods:1:web')).to.eql([]);
    expect(
      [
        'refuse:create:pods:1:a',
        'refuse=abc:create:pods:1:a',
        'holdWatch:create:pods:1:a',
        'drop:create:pods:1:a',
        'crashAfter',
      ].filter(isTrialId),
    ).to.eql([]);
  });

  it('are replayed by a line that a shell reads back as it was meant', () => {
    const [trial] = deriveTrials(observed("POST roles it's;$(id)`id`-*"), []);
    const { replay } = findingOf(trial, new Error('no'), 'abc123-1', true);
    expect(String(execFileSync('sh', ['-c', `${replay} printenv KUBEPROOF_RACE`]))).to.equal(`abc123-1/${trial.id}\n`);
  });

  it('come in an order that the seed decides', () => {
    const trials = deriveTrials(observed('POST pods a', 'POST pods b'), []);
    expect(shuffled([...trials].reverse(), 1))
      .to.eql(shuffled(trials, 1))
      .and.not.eql(shuffled(trials, 2));
  });

  it('wait longer for a controller that was slow to act', () => {
    const at = (...times) => times.map((time) => ({ time }));
    expect(quietFrom(at(5_010, 5_020), at(0, 5_000), 0)).to.eql({ hold: 1_000, end: 2_000 });
    expect(quietFrom(at(1_200), at(0), 0)).to.eql({ hold: 2_400, end: 2_400 });
    expect(quietFrom(at(10_000), at(0), 0)).to.eql({ hold: 4_000, end: 4_000 });
  });
});
