import { expect } from 'chai';
import { nameOf, waitUntilDeleted, waitUntilReady } from 'kubeproof';
import { openCluster } from '#framework/cluster/index';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { configMap } from '../../support/plain-objects.js';
import { rejectionOf } from '../../support/rejection.js';
import { pod, workload } from './world.js';

describe("waits on a cluster's handles", () => {
  let cluster, ns;
  afterEach(() => cluster.close());
  const t = useFakeCluster();
  beforeEach(async () => {
    cluster = await openCluster({ name: 'fake', kubeconfigPath: t.fake.kubeconfig });
    ns = cluster.namespace('default');
  });

  const named = (apiVersion, kind, name, spec = {}) => ({ apiVersion, kind, metadata: { name }, spec });
  const crd = (kind, version) =>
    named('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${kind.toLowerCase()}s.example.test`, {
      group: 'example.test',
      scope: 'Namespaced',
      names: { kind, plural: `${kind.toLowerCase()}s` },
      versions: [{ name: 'v1', served: true, ...version }],
    });
  const setStatus = (kind, name, status) => t.fake.put({ ...t.fake.get(kind, name, 'default'), status });
  const messageOf = async (...args) => (await rejectionOf(waitUntilReady(...args))).message;

  it('names all that are not ready in one message, and passes once each is', async () => {
    const applied = await ns.apply([
      configMap('settings'),
      named('v1', 'Service', 'alias', { type: 'ExternalName' }),
      named('v1', 'PersistentVolumeClaim', 'data'),

      crd('Note'),
      named('example.test/v1', 'Note', 'plain'),
      crd('Widget', { subresources: { status: {} } }),
      named('example.test/v1', 'Widget', 'gadget'),
    ]);
    const message = await messageOf(applied, { timeout: 1_500 });
    expect(message).to.match(
      /^the apply of 7 objects did not become ready.*claim data.*widget gadget.*no such condition/s,
    );
    expect(message).to.not.match(/settings|alias|plain/);

    setStatus('PersistentVolumeClaim', 'data', { phase: 'Bound' });
    setStatus('Widget', 'gadget', { conditions: [{ type: 'Ready', status: 'True', observedGeneration: 0 }] });
    expect(await messageOf(applied, { timeout: 500 })).to.include('not yet seen generation 1');
    setStatus('Widget', 'gadget', { conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }] });
    expect((await waitUntilReady(applied)).map(nameOf)).to.eql(applied.map(nameOf));
  });

  it('ends at once when one of them cannot become ready', async () => {
    const applied = await ns.apply([named('v1', 'PersistentVolumeClaim', 'data'), named('batch/v1', 'Job', 'migrate')]);
    setStatus('Job', 'migrate', { conditions: [{ type: 'Failed', status: 'True', reason: 'BackoffLimitExceeded' }] });
    expect(await messageOf(applied)).to.match(/cannot become ready.*job migrate.*BackoffLimitExceeded/s);
  });

  it('expects no workload to have its pods within a field selector', async () => {
    const inDefault = (object) => ({ ...object, metadata: { name: object.metadata.name, namespace: 'default' } });
    t.fake.put(inDefault(pod('bare')));
    t.fake.put(inDefault(workload('Deployment')));
    const running = ns.fetch({ apiVersion: 'v1', kind: 'Pod', fieldSelector: 'status.phase=Running' });
    expect((await waitUntilReady(running)).map(nameOf)).to.eql(['bare']);
  });

  it('does not take leaving a field selector for deletion', async () => {
    t.fake.put({ ...pod('bare'), metadata: { name: 'bare', namespace: 'default' } });
    const running = ns.fetch({ apiVersion: 'v1', kind: 'Pod', fieldSelector: 'status.phase=Running' });
    t.fake.intercept = ({ query }) => void (query.watch && setStatus('Pod', 'bare', { phase: 'Failed' }));
    const { message } = await rejectionOf(waitUntilDeleted(running, { timeout: 1_000 }));
    expect(message).to.match(/bare {2}Failed\s+nothing has asked for its deletion/);
  });

  it('refuses a plain list, a count and a dry run', async () => {
    const applied = await ns.apply(configMap('settings'));
    expect(await messageOf([...applied])).to.include('what apply, applyFile or helm resolved with');
    expect(await messageOf(applied, { count: 1 })).to.include('a count is for pods');
    expect(await messageOf(await ns.apply(configMap('other'), { dryRun: true }))).to.include('has stored no objects');
  });
});
