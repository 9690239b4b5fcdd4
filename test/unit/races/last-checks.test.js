import { expect } from 'chai';
import { connectCluster, join, record, retry, waitUntil, waitUntilDeleted } from 'kubeproof';
import { keepLastChecks, Scope } from '#framework/scope/index';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { rejectionOf } from '../../support/rejection.js';

const isOne = (maps) => maps.length === 1;
const isFew = (maps) => maps.length < 2;

describe('what a scenario waited for last', () => {
  const t = useFakeCluster();
  const add = (name) => t.fake.put({ kind: 'ConfigMap', metadata: { name, namespace: 'default' } });

  /** Resolves with why the waits no longer hold once a second ConfigMap has come, or with nothing. */
  async function afterADuplicate(waits) {
    const scope = new Scope('a trial');
    const recheck = keepLastChecks(scope);
    const play = async () => {
      const cluster = await connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context });
      scope.defer('close the cluster', () => cluster.close());
      add('first');
      await waits(cluster.all('ConfigMap'), cluster);
      await recheck();
      add('second');
      return recheck().then(
        () => undefined,
        ({ message }) => message,
      );
    };
    return scope.run(play).finally(() => scope.close());
  }

  const view = (maps) => join({ maps }, (sets) => sets.maps);
  const anything = (maps) => waitUntil(maps, () => true);
  const broken = {
    waitUntil: (maps) => waitUntil(maps, isOne),
    waitUntilDeleted: (_, cluster) => waitUntilDeleted(cluster.get('ConfigMap', 'second')),
    'retry.until': (maps) => retry.until(async () => isOne(await maps.list())),
    eventually: async (maps) => (await record(maps)).eventually(isOne),
    holdsFor: async (maps) => (await record(maps)).holdsFor(1, isOne),
    'view.until': async (maps) => (await view(maps)).until(isOne),
    'the earlier of two waits side by side': (maps) => Promise.all([waitUntil(maps, isOne), anything(maps)]),
    'a wait before a check of the past': (maps) =>
      waitUntil(maps, isOne).then(async () => (await record(maps)).always(() => true)),
    'a wait before one of kubeproof’s own': (maps, cluster) =>
      waitUntil(maps, isOne).then(() => cluster.createNamespace()),
  };
  for (const [title, waits] of Object.entries(broken))
    it(`must still hold: ${title}`, async () => expect(await afterADuplicate(waits)).to.include('that did not last'));

  it('must still hold: a check of the whole past', async () => {
    expect(await afterADuplicate(async (maps) => (await record(maps)).always(isFew))).to.include('did not always pass');
  });

  it('must still hold: a view’s check of the whole past', async () => {
    const message = await afterADuplicate(async (maps) => (await view(maps)).always(isFew, { lag: 1 }));
    expect(message).to.include('for more than 1 ms');
  });

  const forgotten = {
    'a wait that another followed': (maps) => waitUntil(maps, isOne).then(() => anything(maps)),
    'a wait that failed': (maps) => rejectionOf(waitUntil(maps, (all) => all.length > 9, { timeout: 1 })),
    async 'a history that is closed'(maps) {
      const history = await record(maps);
      await history.eventually(isOne);
      await history.close();
    },
  };
  for (const [title, waits] of Object.entries(forgotten))
    it(`is not ${title}`, async () => expect(await afterADuplicate(waits)).to.equal(undefined));
});
