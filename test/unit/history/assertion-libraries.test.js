import nodeAssert, { strictEqual } from 'node:assert';
import { assert, expect, use } from 'chai';
import { record, retry, waitUntil } from 'kubeproof';
import { kubeproofChai } from 'kubeproof/chai';
import { evaluate } from '#framework/history/index';
import { rejectionOf } from '../../support/rejection.js';
import { useScriptedApi } from '../../support/scripted-api.js';

use(kubeproofChai);

const done = [{ data: { done: 'yes' } }];
const notDone = [{ data: {} }];
const verdictOf = (check, value) => {
  const { passed, broken } = evaluate(check, value);
  return passed ? 'yes' : broken ? 'broken' : 'no';
};
const verdictsOf = (check) => [verdictOf(check, notDone), verdictOf(check, done)];

function checksWith(expect) {
  const isDone = (one) => expect(one.data.done).toBe('yes');
  return [
    ([m]) => expect(m.data?.done).toBe('yes'),
    ([m]) => void expect(m.data).toMatchObject({ done: 'yes' }),
    (all) => {
      for (const one of all) expect(one.data.done).toBeDefined();
    },
    (all) => all.forEach(isDone),
    ([m]) => isDone(m),
  ];
}

describe('a check that asserts', () => {
  const t = useScriptedApi();

  it("passes and fails with vitest's expect", async function () {
    this.timeout(60_000);
    for (const check of checksWith((await import('vitest')).expect)) {
      expect(verdictsOf(check), String(check)).to.eql(['no', 'yes']);
    }
  });

  for (const check of [
    ([m]) => nodeAssert.strictEqual(m.data?.done, 'yes', 'a ) in a message'),
    ([m]) => strictEqual(m.data.done, 'yes'),
    ([m]) => {
      const { done } = m.data;
      /* return */ assert(done);
    },
    ([m]) => {
      if (!m.data.done) return false;
      return assert.equal(m.data.done, 'yes');
    },
    (all) => {
      for (const one of all) nodeAssert(one.data.done);
      return true;
    },
    (all) => {
      for (const one of all) assert.isDefined(one.data.done);
    },
    function ([m]) {
      expect(m.data).to.have.property('done');
    },
    ([m]) => expect(m.data.done).to.equal('yes'),
  ]) {
    it(`passes and fails as ${String(check).replace(/\s+/g, ' ')}`, () => {
      expect(verdictsOf(check)).to.eql(['no', 'yes']);
    });
  }

  const doneOf = (m) => m.data.done;
  for (const check of [
    ([m]) => m.data?.done,
    ([m]) => doneOf(m),
    ([m]) => {
      assert(m);
      return m.data?.done;
    },
    ([m]) => {
      assert(m);
      return doneOf(m);
    },
    ([m]) => {
      expect(m).to.be.an('object');
      if (m.data.done) return true;
    },
    ([m]) => {
      if (m.data.done) expect(m.data.done).to.equal('yes');
    },
    ([m]) => {
      if (!m.data.done) return;
      expect(m.data.done).to.equal('yes');
    },
  ]) {
    it(`does not pass on undefined, and may yet, as ${String(check).replace(/\s+/g, ' ')}`, () => {
      expect(verdictOf(check, notDone)).to.equal('broken');
    });
  }

  it('says at once when it can never pass', async () => {
    t.api.put('web');
    for (const [check, advice] of [
      [
        (pods) => {
          for (const pod of pods) nodeAssert(pod);
        },
        'end it with `return true`',
      ],
      [
        (pods) => {
          pods.every(Boolean);
        },
        'end it with `return true`',
      ],
      [(pods) => expect(pods.length === 2), 'asserts nothing'],
      [async () => true, 'must be synchronous'],
    ]) {
      expect((await rejectionOf(waitUntil(t.api.pods(), check, { timeout: 600_000 }))).message).to.include(advice);
    }
  });

  it('keeps always and never sound', async () => {
    t.api.put('web');
    const history = await record(t.api.pods());
    const isOne = (pods) => strictEqual(pods.length, 1);
    const areTwo = (pods) => strictEqual(pods.length, 2);
    await history.always(isOne);
    await history.never(areTwo);
    expect((await rejectionOf(history.never(isOne))).message).to.include('must never pass');
    expect((await rejectionOf(history.always(areTwo))).message).to.include('1 !== 2');
    for (const method of ['always', 'never']) {
      expect((await rejectionOf(history[method](([pod]) => pod.data?.done))).message).to.include('returned undefined');
    }
    await history.close();
  });

  it('ends retry.until, which is not misled by assertions that run beside it', async () => {
    let attempts;
    await retry.until(
      async ({ attempt }) => {
        attempts = await attempt;
        strictEqual(attempts, 3);
      },
      { delay: 0 },
    );
    expect(attempts).to.equal(3);

    const read = async () => void (await Promise.resolve().then(() => expect(1).to.equal(1)));
    expect((await rejectionOf(retry.until(() => read(), { maxAttempts: 2 }))).message).to.include(
      '2× returned undefined',
    );
    const unseen = async () => {
      for (const one of await [1]) nodeAssert(one);
    };
    expect((await rejectionOf(retry.until(unseen))).message).to.match(/after 1 attempt.*`return true`/s);
  });
});
