import { expect } from 'chai';
import { nameOf, record, waitUntil, waitUntilDeleted } from 'kubeproof';
import { startScript } from '../../support/node-script.js';
import { rejectionOf } from '../../support/rejection.js';
import { reply, status, useScriptedApi } from '../../support/scripted-api.js';

const has = (name) => (pods) => pods.some((pod) => nameOf(pod) === name);

describe('a wait, against a server that misbehaves', () => {
  const t = useScriptedApi();

  function failFirst(times, type, ...answer) {
    t.api.intercept = (call) =>
      call.type === type && t.api.count(type) <= times && (reply(call.response, ...answer), true);
  }

  it('shares one list and one watch among 200 waits with different selectors', async () => {
    const names = Array.from({ length: 200 }, (_, index) => `p${index}`);
    const waits = names.map((name) => waitUntil(t.api.pods({ name }), has(name)));
    await t.api.watched();
    for (const name of names) t.api.put(name, { labels: { name } });
    expect((await Promise.all(waits)).map(([pod]) => nameOf(pod))).to.eql(names);
    expect([t.api.count('list'), t.api.count('watch')]).to.eql([1, 1]);
  });

  it('never judges what a lagging shared watch held before the call, nor its late events', async () => {
    t.api.put('old');
    const history = await record(t.api.pods());
    await t.api.watched();
    t.api.lagging = true;
    t.api.put('old', { labels: { changed: 'yes' } });
    t.api.remove('old');
    t.api.put('new');
    const seen = [];
    const wait = waitUntil(t.api.pods(), (pods) => {
      if (seen.push(pods.map(nameOf).join()) === 1) {
        t.api.lagging = false;
        t.api.endWatches();
        t.api.put('last');
      }
      return has('last')(pods);
    });
    await wait;
    expect([...new Set(seen)]).to.eql(['new', 'new,last']);
    await history.close();
  });

  it('sees a state that lasts for one event', async () => {
    const wait = waitUntil(t.api.pods(), has('brief'));
    await t.api.watched();
    t.api.put('brief');
    t.api.remove('brief');
    expect(await wait).to.have.length(1);
  });

  for (const [how, lastWords] of [
    ['ends', ''],
    ['is cut', null],
    ['stops in mid-line', '{"type":"ADD'],
  ]) {
    it(`resumes without a list when the watch ${how}`, async () => {
      const wait = waitUntil(t.api.pods(), has('a'));
      await t.api.watched();
      t.api.endWatches(lastWords);
      t.api.put('a');
      await wait;
      expect(t.api.count('list')).to.equal(1);
    });
  }

  it('lists again after an ERROR event with 410, and infers a deletion', async () => {
    t.api.put('a');
    const wait = waitUntilDeleted(t.api.pods());
    await t.api.watched();
    t.api.lagging = true;
    t.api.remove('a');
    t.api.expireWatches();
    await wait;
    expect(t.api.count('list')).to.equal(2);
  });

  for (const refusal of [status(410, 'Expired'), status(504, 'Timeout', 'Too large resource version')]) {
    it(`lists again after HTTP ${refusal.code}`, async () => {
      failFirst(1, 'watch', refusal.code, refusal);
      const wait = waitUntil(t.api.pods(), has('a'));
      await t.api.watched();
      t.api.put('a');
      await wait;
      expect(t.api.count('list')).to.equal(2);
    });
  }

  it('starts a list again when its continue token has expired', async () => {
    const page = (name, token) => [
      200,
      { metadata: { resourceVersion: '1', continue: token }, items: [{ metadata: { name, uid: name } }] },
    ];
    const answers = [page('stale', 'x'), [410, status(410, 'Expired')], page('a', 'y'), page('b')];
    t.api.intercept = ({ type, response }) => type === 'list' && (reply(response, ...answers.shift()), true);
    expect((await t.api.pods().list()).map(nameOf)).to.eql(['a', 'b']);
  });

  for (const code of [429, 503]) {
    it(`obeys Retry-After on a ${code} in plain text`, async () => {
      t.api.put('a');
      failFirst(1, 'list', code, 'slow down', { 'Retry-After': '1' });
      const started = performance.now();
      await waitUntil(t.api.pods(), has('a'));
      expect(performance.now() - started).to.be.at.least(990);
    });
  }

  it('backs off from a watch that closes empty at once', async () => {
    failFirst(Infinity, 'watch', 200, '');
    await rejectionOf(waitUntil(t.api.pods(), has('a'), { timeout: 600 }));
    expect(t.api.count('watch')).to.be.within(1, 5);
  });

  it('drops a connection that has gone silent', async function () {
    this.timeout(30_000);
    const wait = waitUntil(t.api.pods(), has('a'));
    await t.api.watched();
    t.api.lagging = true;
    t.api.put('a');
    await wait;
    expect(t.api.count('watch')).to.equal(2);
  });

  it('outlasts the 403 of a server that is still starting', async () => {
    t.api.put('a');
    t.api.intercept = ({ type, response }) =>
      t.api.count('list') <= 7 &&
      type !== '/api/v1' &&
      (reply(response, ...(type === '/readyz' ? [500, 'starting'] : [403, status(403, 'Forbidden')])), true);
    expect(await waitUntil(t.api.pods(), has('a'))).to.have.length(1);
  });

  for (const [code, reason] of [
    [401, 'Unauthorized'],
    [403, 'Forbidden'],
  ]) {
    it(`fails early on a lasting ${code}`, async () => {
      t.api.intercept = ({ response }) => (reply(response, code, status(code, reason, 'not you')), true);
      const error = await rejectionOf(waitUntil(t.api.pods(), has('a')));
      expect(error.message)
        .to.match(/cannot pass the check \(gave up after (1(\.\d)?|2) s of 60 s\)/)
        .and.include(`${code} ${reason}: not you`);
    });
  }

  it('explains an outage at the timeout', async () => {
    t.api.intercept = ({ response }) => (response.destroy(), true);
    expect((await rejectionOf(waitUntilDeleted(t.api.pods(), { timeout: 500 }))).message).to.match(
      /did not go away.*did not answer/s,
    );
  });

  it('does not take leaving the selector for deletion', async () => {
    t.api.put('a', { labels: { app: 'web' } });
    const wait = rejectionOf(waitUntilDeleted(t.api.pods('app=web'), { timeout: 500 }));
    await t.api.watched();
    t.api.put('a', { labels: { app: 'other' } });
    expect((await wait).message).to.include('nothing has asked for its deletion');
  });

  it('passes only on true or a chai assertion, and says what it got instead', async () => {
    t.api.put('a');
    await waitUntil(t.api.pods(), (pods) => expect(pods).to.have.length(1));
    const messageOf = async (check) => (await rejectionOf(waitUntil(t.api.pods(), check, { timeout: 150 }))).message;
    expect(await messageOf((pods) => pods.length)).to.include('the check returned 1');
    expect(await messageOf(async () => true)).to.include('returned a promise');
    expect(await messageOf((pods) => pods[0].no.such)).to.include('the check threw');
    expect(await messageOf((pods) => expect(pods.length).to.equal(2))).to.include('expected 1 to equal 2');
  });

  it('passes on no objects only with allowEmpty', async () => {
    expect((await rejectionOf(waitUntil(t.api.pods(), () => true, { timeout: 150 }))).message).to.include(
      'nothing matches',
    );
    expect(await waitUntil(t.api.pods(), () => true, { allowEmpty: true })).to.eql([]);
  });

  it('fails at once on a bad selector', async () => {
    expect((await rejectionOf(waitUntil(t.api.pods('app in web'), () => true))).message).to.include(
      'bad selector "app in web"',
    );
    expect(t.api.requests).to.eql([]);
  });

  it('lets a process with an unclosed history exit', async () => {
    const { ended } = startScript(
      `import { Fetch, record } from 'kubeproof';
       import { ApiClient } from '#framework/api/index';
       import { Login } from '#framework/api/login';
       const login = new Login({ context: 'scripted', cluster: { server: process.env.SERVER }, user: {} });
       const history = await record(new Fetch(new ApiClient(login), { apiVersion: 'v1', kind: 'Pod', namespace: 'test' }));
       await history.eventually((pods) => pods.length === 1);
       await history.always(() => true);
       console.log('checked');`,
      { SERVER: t.api.client.login.server },
    );
    await t.api.watched();
    t.api.put('a');
    t.api.version += 1_000;
    expect(await ended).to.include({ code: 0, output: 'checked\n' });
  });
});
