// A kill leaves only what is on disk and in the cluster. So each run notes every such state that it passes through,
// and each of those is then put back, with its owner marked as dead, and recovered.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mock } from 'node:test';
import { expect } from 'chai';
import fc from 'fast-check';
import { connectCluster } from 'kubeproof';
import { contentOf } from '#framework/cleanup/edits';
import { hasErrorCode, thisProcess } from '#framework/os/index';
import { currentScope } from '#framework/scope/index';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { configMap } from '../../support/plain-objects.js';

const ORIGINAL = { a: '0' };
const who = fc.nat(2);
const name = fc.constantFrom('theirs', 'theirs', 'theirs', 'ours');
const dataOf = (...values) =>
  fc.dictionary(fc.constantFrom('a', 'b'), fc.constantFrom(...values), { minKeys: 1, noNullPrototype: true });
const action = fc.oneof(
  { weight: 3, arbitrary: fc.record({ type: fc.constant('patch'), who, name, data: dataOf('0', '1', '2', null) }) },
  { weight: 3, arbitrary: fc.record({ type: fc.constant('apply'), who, name, data: dataOf('0', '1', '2') }) },
  { weight: 1, arbitrary: fc.record({ type: fc.constant('label'), who, data: dataOf('1', '2') }) },
  { weight: 1, arbitrary: fc.record({ type: fc.constant('closeApply'), which: fc.nat(5) }) },
  { weight: 2, arbitrary: fc.record({ type: fc.constant('closeTest'), who }) },
);

describe('any sequence of applies, patches and closes', () => {
  const t = useFakeCluster();
  let printed, stderr;
  beforeEach(() => (stderr = mock.method(process.stderr, 'write', (text) => printed.push(text))));
  afterEach(() => stderr.mock.restore());

  const connect = () => connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context });
  const contents = () => Object.fromEntries(t.fake.snapshot().map(([key, object]) => [key, contentOf(object)]));

  function filesIn(folder) {
    try {
      const names = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith('.json')) : [];
      return names.map((file) => [file, readFileSync(join(folder, file), 'utf8')]);
    } catch (error) {
      if (hasErrorCode(error, 'ENOENT')) return filesIn(folder);
      throw error;
    }
  }

  /** Looks at each turn of the event loop, since a write to either takes at least one. */
  async function statesDuring(folder, work) {
    const states = new Map();
    let next;
    (function look() {
      const state = { files: filesIn(folder), objects: t.fake.snapshot() };
      states.set(JSON.stringify(state), state);
      next = setImmediate(look);
    })();
    await work().finally(() => clearImmediate(next));
    return [...states.values()];
  }

  async function perform(cluster, actions) {
    const tests = [];
    const applies = [];
    let inForce = [];
    const end = (resource) => ((inForce = inForce.filter(({ by }) => !by.includes(resource))), resource?.close());
    for (const { type, who, name, data, which } of actions) {
      const test = (tests[who] ??= currentScope().child(`test ${who}`));
      const fetch = (kind, name) => cluster.fetch({ apiVersion: 'v1', kind, namespace: 'default', name });
      let applied;
      if (type === 'apply') applies.push((applied = await test.run(() => cluster.apply(configMap(name, data)))));
      if (type === 'patch' && t.fake.get('ConfigMap', name, 'default'))
        await test.run(() => fetch('ConfigMap', name).patch({ data }));
      if (type === 'label') await test.run(() => fetch('Node', 'node').patch({ metadata: { labels: data } }));
      if (type === 'closeApply' && applies.length > 0) await end(applies[which % applies.length]);
      if (type === 'closeTest') await end(test).then(() => delete tests[who]);
      if (name === 'theirs') inForce.push({ data, by: [test, applied] });

      const expected = Object.entries(Object.assign({}, ORIGINAL, ...inForce.map((change) => change.data)));
      expect(t.fake.get('ConfigMap', 'theirs', 'default').data, 'the changes that are in force').to.deep.equal(
        Object.fromEntries(expected.filter(([, value]) => value !== null)),
      );
    }
    for (const test of Object.values(tests)) await test.close();
  }

  it('ends at the starting state, also when it is killed at any point and then recovered', async () => {
    t.fake.put(configMap('theirs', ORIGINAL, { namespace: 'default' }));
    const [start, expected] = [t.fake.snapshot(), contents()];
    const cluster = await connect();
    const folder = join(cluster.stateDir, 'undo');

    const endsAtStart = fc.asyncProperty(fc.array(action, { minLength: 4, maxLength: 10 }), async (actions) => {
      printed = [];
      t.fake.restore(start);
      rmSync(folder, { recursive: true, force: true });
      const states = await statesDuring(folder, () => perform(cluster, actions));
      expect(contents(), 'with no kill').to.deep.equal(expected);

      for (const [index, { files, objects }] of states.entries()) {
        t.fake.restore(objects);
        const started = `"started":${JSON.stringify(thisProcess().started)}`;
        for (const [file, text] of files) writeFileSync(join(folder, file), text.replace(started, '"started":""'));
        await (await connect()).close();
        expect([contents(), filesIn(folder)], `killed at state ${index}: ${printed.at(-1)}`).to.deep.equal([
          expected,
          [],
        ]);
      }
    });
    await fc.assert(endsAtStart, { seed: 11, numRuns: 20 });
  });
});
