import { expect, use } from 'chai';
import { fixtureContainer, nameOf, record } from 'kubeproof';
import { kubeproofChai } from 'kubeproof/chai';
import { useNamespace } from 'kubeproof/mocha';
import { rejectionOf } from '../support/rejection.js';

use(kubeproofChai);

const briefly = { timeout: 500 };
const failureOf = async (assertion) => (await rejectionOf(assertion)).message;

describe('kubeproof/chai', function () {
  this.timeout(120_000);
  const t = useNamespace({ scope: 'suite' });
  const maps = (selector) => t.ns.fetch({ apiVersion: 'v1', kind: 'ConfigMap', selector });
  const addMap = (name, labels) => t.ns.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, labels } });

  before(async () => {
    const labels = { app: 'web' };
    const containers = [fixtureContainer(await t.cluster.fixtureImage(), { ports: [8080, 8081] })];
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
    await t.ns.apply({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec });
  });

  it('asserts readiness by kind, with or without a call', async () => {
    const deployment = t.ns.fetch({ apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' });
    await expect(deployment).to.be.ready;
    expect(await expect(t.ns.pods()).to.be.ready({ count: 1 })).to.have.length(1);
    await expect(deployment).to.have.condition('Available');
    expect(await failureOf(expect(t.ns.pods(), 'after scaling').to.be.ready({ count: 2, ...briefly }))).to.match(
      /^after scaling: pods[^]*expected +2 ready/,
    );
    expect(await failureOf(expect(deployment).to.have.condition('Paid', briefly))).to.include('no such condition');
  });

  it('waits for a count, zero included', async () => {
    await expect(maps('counted')).to.have.count(0);
    await Promise.all([expect(maps('counted')).to.have.count(1), addMap('one', { counted: 'yes' })]);
    expect(await failureOf(expect(maps('counted')).to.have.count(2, briefly))).to.match(/expected +2\n +found +1/);
  });

  it('matches a part, lists in any order, and shows the difference', async () => {
    const withPorts = (...ports) => ({
      spec: { containers: [{ ports: ports.map((containerPort) => ({ containerPort })) }] },
    });
    await expect(t.ns.pods()).to.matchObject(withPorts(8081, 8080));
    expect(await failureOf(expect(t.ns.pods()).to.matchObject(withPorts(8080, 9), briefly))).to.match(
      /- +- containerPort: 9\n *\+ +- containerPort: 8081/,
    );
    expect(await failureOf(expect(t.ns.pods('app=none')).to.matchObject(withPorts(8080), briefly))).to.include(
      'nothing matches',
    );
  });

  it('judges a history', async () => {
    const history = await record(maps('brief'));
    const [none, some] = [(all) => all.length === 0, (all) => all.length > 0];
    await expect(history).to.always(none);
    await expect(history).to.never(some);
    await (await addMap('blink', { brief: 'yes' })).close();
    await expect(history).to.reach(some);
    await expect(history).to.holdFor(50, none);
    expect(await failureOf(expect(history).to.always(none))).to.include('blink');
    expect(await failureOf(expect(history).to.never(some))).to.include('blink');
  });

  it('reads, writes, waits and records by a field selector', async () => {
    const secret = (name, type) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, type });
    const secrets = (query) => t.ns.fetch({ apiVersion: 'v1', kind: 'Secret', ...query });
    const chosen = secrets({ fieldSelector: 'type=example.test/chosen' });
    const history = await record(chosen);
    await t.ns.apply([secret('chosen', 'example.test/chosen'), secret('other', 'Opaque')]);
    await expect(secrets()).to.containObject({ type: 'Opaque' });
    await expect(chosen).to.have.count(1);
    await chosen.delete();
    expect((await secrets().list()).map(nameOf)).to.eql(['other']);
    expect((await history.changes()).map(({ type, object }) => `${type} ${nameOf(object)}`)).to.eql([
      'added chosen',
      'deleted chosen',
    ]);
    expect(await failureOf(expect(secrets({ fieldSelector: 'colour=red' })).to.have.count(0))).to.include('colour');
  });

  it('refuses what could pass by default', () => {
    expect(() => expect(t.ns.pods()).not.to.be.ready).to.throw('.not.ready would pass');
    expect(() => expect(t.ns.pods()).to.always(() => true)).to.throw('takes a History');
    expect(() => expect([]).to.have.count(0)).to.throw('takes a Fetch');
    expect(() => expect(t.ns.pods()).to.matchObject({})).to.throw('takes the fields');
  });
});
