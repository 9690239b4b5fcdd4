import { expect } from 'chai';
import { Fetch, join, record, retry } from 'kubeproof';
import { queryOf } from '#framework/watch/index';
import { rejectionOf } from '../../support/rejection.js';
import { useScriptedApi } from '../../support/scripted-api.js';

const POD = { apiVersion: 'v1', kind: 'Pod' };

describe('what is not understood', () => {
  const t = useScriptedApi();

  for (const [extra, problem] of [
    [{ metadata: { name: 'web' } }, 'query is a manifest'],
    [{ name: undefined }, 'query.name must be a string that is not empty'],
    [{ name: '' }, 'query.name must be'],
    [{ name: 'pod/web' }, 'query.name must be a name alone'],
    [{ namespace: '' }, 'query.namespace must be'],
    [{ selector: undefined }, 'leave the selector out'],
    [{ selector: ' ' }, 'leave the selector out'],
    [{ selector: {} }, 'leave the selector out'],
    [{ selector: { app: undefined } }, 'query.selector.app must be a string'],
    [{ selector: { matchLabels: { app: 'web' } } }, 'query.selector.matchLabels must be a string'],
    [{ selector: ['app=web'] }, 'query.selector must be'],
    [{ fieldSelector: undefined }, 'query.fieldSelector must be'],
    [{ fieldSelector: ',' }, 'query.fieldSelector must be'],
    [{ labelSelector: 'app=web' }, 'did you mean "selector"'],
  ]) {
    it(`is refused in a query: ${Object.keys(extra)} = ${JSON.stringify(Object.values(extra)[0])}`, () => {
      expect(() => new Fetch(t.api.client, { ...POD, ...extra })).to.throw(TypeError, problem);
    });
  }

  it('is left out of the query of a wider object', () => {
    expect(queryOf({ ...POD, uid: '1', namespace: undefined, name: undefined, selector: {} })).to.eql(POD);
  });

  it('is refused before any request is sent', async () => {
    const pods = t.api.pods();
    for (const [call, problem] of [
      [() => pods.delete('web'), 'options must be an object'],
      [() => pods.delete({ name: 'web' }), 'options.name is not known'],
      [() => pods.delete({ propagationPolicy: 'foreground' }), "must be one of 'Background'"],
      [() => pods.list({ selector: 'app=web' }), 'one too many'],
      [() => pods.get('web'), 'one too many'],
      [() => pods.restart('web'), 'one too many'],
      [() => pods.evict({ gracePeriod: 0 }), 'gracePeriodSeconds'],
      [() => new Fetch(t.api.client, { apiVersion: 'v1', kind: 'Secret' }).evict(), 'only pods'],
      [() => pods.scale(undefined), 'replicas must be a whole number'],
      [() => pods.patch('{}'), 'patch must be an object'],
      [() => pods.patch({}, { type: 'apply' }), 'options.type must be one of'],
      [() => record([]), 'fetch must be a Fetch'],
      [() => record(pods, { maxBytes: '1Mi' }), 'maxBytes must be'],
      [() => join([pods], () => 0), 'fetches must be an object'],
      [() => join({}, () => 0), 'at least one fetch'],
      [() => join({ pods }), 'derive must be a function'],
      [() => retry.until(() => true, 5_000), 'options must be an object'],
      [() => retry.untilSuccess(Promise.resolve()), 'fn must be a function'],
      [() => retry.untilSuccess(() => 0, { retries: 3 }), 'options.retries is not known'],
    ]) {
      expect((await rejectionOf(call())).message, String(call)).to.include(problem);
    }
    expect(t.api.requests).to.eql([]);
  });

  it('is refused by the checks of a history and a view', async () => {
    const [history, view] = [await record(t.api.pods()), await join({ pods: t.api.pods() }, () => [{}])];
    const promised = await join({ pods: t.api.pods() }, async () => ['a finding']);
    const yes = () => true;
    for (const [call, problem] of [
      [() => history.always(true), 'check must be a function'],
      [() => history.never(yes, { lag: 5 }), 'options.lag is not known'],
      [() => history.holdsFor(yes, 5), 'duration must be'],
      [() => history.inOrder(yes, yes, yes), 'options must be an object'],
      [() => history.eventually(yes, 5_000), 'options must be an object'],
      [() => history.states(yes), 'options must be an object'],
      [() => history.changes(yes), 'options must be an object'],
      [() => promised.always((found) => !found.length, { lag: 0 }), 'returned a promise'],
      [() => view.current(yes), 'options must be an object'],
      [() => view.always(yes, {}), 'options.lag is missing'],
      [() => view.lasting(() => [], { lag: 5 }), 'options.key is missing'],
      [() => view.lasting(yes, { lag: 5, key: String }), 'must return a list'],
      [() => view.lasting((all) => all, { lag: 5, key: ({ id }) => id }), 'key returned undefined'],
    ]) {
      expect((await rejectionOf(call())).message, String(call)).to.include(problem);
    }
    await Promise.all([history.close(), view.close(), promised.close()]);
  });
});

describe('a field selector', () => {
  const t = useScriptedApi();
  const fieldSelector = 'spec.nodeName=worker';
  const pods = (more) => new Fetch(t.api.client, { ...POD, namespace: 'test', fieldSelector, ...more });
  const sentWith = (type) => t.api.requests.filter((one) => one.type === type).map(({ query }) => query.fieldSelector);

  it('is sent beside the name, and is part of the title', async () => {
    await pods({ name: 'web' }).list();
    expect(sentWith('list')).to.eql([`metadata.name=web,${fieldSelector}`]);
    expect(String(pods())).to.equal('pods with spec.nodeName=worker in test');
  });

  it('has a watch of its own, and also narrows the lists that catch up', async () => {
    const [narrow, wide] = [await record(pods()), await record(t.api.pods())];
    await retry.until(() => t.api.count('watch') === 2);
    t.api.lagging = true;
    t.api.put('web');
    await narrow.changes();
    await Promise.all([narrow.close(), wide.close()]);
    expect(sentWith('watch')).to.have.members([fieldSelector, undefined]);
    expect(sentWith('exact')).to.eql([fieldSelector]);
  });
});
