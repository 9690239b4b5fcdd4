import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { InterceptionLimitError, NotReachedError } from 'kubeproof/races';
import { readRequest } from '#framework/races/requests';
import { limits } from '#framework/races/traffic';
import { currentScope, Scope } from '#framework/scope/index';
import { keys, PROTOCOLS, proxied } from '../../support/proxied.js';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';
import { traceOf } from '../../support/trace-samples.js';

const MAPS = '/api/v1/namespaces/shop/configmaps';
const JOBS = '/apis/batch/v1/jobs';
const LEASE = '/apis/coordination.k8s.io/v1/namespaces/shop/leases/leader';
const PROTOBUF = 'application/vnd.kubernetes.protobuf';

const named = (name) => ({ metadata: { name } });
const event = (name, namespace = 'shop') =>
  `${JSON.stringify({ type: 'ADDED', object: { metadata: { name, namespace } } })}\n`;
const eventually = (check) => retry.untilSuccess(check, { timeout: 5_000, delay: 2 });
const lines = (api) => api.seen.map(({ line }) => line);

/** A protobuf field of bytes, shorter than 16 KiB. */
function field(number, ...parts) {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const length = bytes.length < 128 ? [bytes.length] : [(bytes.length % 128) + 128, bytes.length >> 7];
  return Buffer.concat([Buffer.from([number * 8 + 2, ...length]), bytes]);
}
const protobuf = (...metadata) =>
  Buffer.concat([
    Buffer.from('k8s\0'),
    field(1, field(1, 'v1')),
    field(2, field(1, ...metadata), field(2, 'x'.repeat(300))),
  ]);

/** Follows a promise or a stream without waiting for it. */
function track(pending) {
  const state = { isSettled: false, text: '' };
  if (pending.on) pending.on('data', (chunk) => (state.text += chunk));
  const settled = pending.on ? once(pending, 'end') : pending;
  state.result = settled.catch((error) => error).finally(() => (state.isSettled = true));
  return state;
}

describe('the proxy', () => {
  const folder = useFolders();
  const usual = { ...limits };
  afterEach(() => Object.assign(limits, usual));
  const test = (title, fn, options) =>
    it(title, async () => {
      const scope = new Scope(title);
      await scope.run(async () => fn(await proxied(folder(), options))).finally(() => scope.close());
    });

  it("reads a request by the API server's rules", () => {
    const read = (line) => {
      const [method, path, query] = line.split(/[ ?]/);
      const { title, verb, namespace = '-', isWrite } = readRequest(method, path, new URLSearchParams(query), false);
      return `${title}, ${verb}, ${namespace}${isWrite ? ', write' : ''}`;
    };
    const cases = {
      'PUT /apis/batch/v1/namespaces/a/jobs/j/status': 'PUT of jobs/j/status, update, a, write',
      'PUT /api/v1/namespaces/a/finalize': 'PUT of namespaces/a/finalize, update, a, write',
      'GET /api/v1/namespaces/a': 'GET of namespaces/a, get, a',
      'GET /api/v1/pods?watch=false': 'list of pods, list, -',
      'GET /api/v1/pods?watch=1&fieldSelector=metadata.name%3Dp': 'watch of pods/p, watch, -',
      'GET /api/v1/watch/namespaces/a/pods': 'watch of pods, watch, a',
      'DELETE /api/v1/namespaces/a/pods': 'DELETE of pods, deletecollection, a, write',
      'PATCH /api/v1/nodes/a%3Ab?dryRun=All': 'PATCH of nodes/a:b, patch, -',
      'POST /apis/authentication.k8s.io/v1/tokenreviews': 'POST of tokenreviews, create, -',
      'GET /apis/batch/v1': 'GET of /apis/batch/v1, get, -',
      'GET /api/v1/nodes/%E0': 'GET of nodes/%E0, get, -',
    };
    for (const [line, expected] of Object.entries(cases)) expect(read(line), line).to.equal(expected);
  });

  for (const protocol of PROTOCOLS) {
    describe(`over ${protocol}`, () => {
      const both = (title, fn) => test(title, fn, { protocol });

      both('grants each caller its own identity and no more', async ({ api, caller, interception }) => {
        const as = async (tls, headers) => {
          const { status } = await caller(tls, headers).call('GET /version');
          const seen = api.seen.pop();
          return [status, seen?.certificate, seen?.headers.authorization, seen?.headers['impersonate-user']];
        };
        const nothing = [401, undefined, undefined, undefined];
        expect(await as(keys.controller)).to.eql([200, 'controller', undefined, undefined]);
        expect(await as({}, { authorization: 'Bearer stand-in' })).to.eql([200, 'admin', undefined, undefined]);
        const bearer = { authorization: 'Bearer other', 'impersonate-user': 'bob' };
        expect(await as({}, bearer)).to.eql([200, undefined, 'Bearer other', 'bob']);
        expect(await as(keys.stranger, bearer)).to.eql([200, undefined, 'Bearer other', 'bob']);
        for (const tls of [{}, keys.stranger, keys.admin]) expect(await as(tls)).to.eql(nothing);
        expect(await as({}, { 'impersonate-user': 'bob' })).to.eql(nothing);
        expect(await as({}, { authorization: 'Basic Ym9i' })).to.eql(nothing);
        expect(interception.requests()).to.have.length(4);

        await caller({}, { ...bearer, 'impersonate-group': ['a', 'b'] }).call('GET /version');
        expect(api.seen[0].reply.req.headersDistinct['impersonate-group']).to.eql(['a', 'b']);
      });

      both('passes bodies on unharmed, and names what is created', async ({ api, call, interception }) => {
        const large = gzipSync(Buffer.alloc(3 << 20, 'large'), { level: 0 });
        const cbor = Buffer.from('d9d9f7a1646b696e6463506f64', 'hex');
        for (const body of [Buffer.from(JSON.stringify(named('json'))), protobuf(field(1, 'proto')), cbor, large])
          expect((await call(`POST ${MAPS}`, body)).body.equals(body)).to.equal(true);
        api.answer = ({ reply }) => reply.end(protobuf(field(1, 'web-x7k2'), field(2, 'web-')));
        await call(`POST ${MAPS}`, protobuf(field(1, ''), field(2, 'web-')));
        expect(interception.requests({ verb: 'POST' }).map(({ title }) => title)).to.eql(
          ['/json', '/proto', '', '', '/web-x7k2'].map((name) => `POST of configmaps${name}`),
        );
        expect(interception.requests({ name: 'web-' })).to.have.length(1);
      });

      both('holds a watch, and the watches and relists that follow', async ({ api, open, call, interception }) => {
        const watch = track((await open(`GET ${JOBS}?watch=true`)).body);
        const other = track((await open('GET /api/v1/pods?watch=true')).body);
        const hold = interception.holdWatch({ resource: 'jobs', namespace: 'shop' });
        expect((await hold.reached()).title).to.equal('watch of jobs');
        const later = [open(`GET ${JOBS}?watch=true&sendInitialEvents=true`), call(`GET ${JOBS}?limit=5`)].map(track);
        api.watches[0].write(event('a'));
        api.watches[0].end(event('b'));
        await eventually(() => expect([interception.events().length, api.seen.length]).to.eql([2, 4]));
        api.watches[1].write(event('pod'));
        await eventually(() => expect(other.text).to.equal(event('pod')));
        await call('GET /apis/batch/v1/namespaces/shop/jobs');
        expect([watch.text, ...[watch, ...later].map(({ isSettled }) => isSettled)]).to.eql(['', false, false, false]);

        const before = Date.now();
        await hold.release();
        await watch.result;
        expect(watch.text).to.equal(event('a') + event('b'));
        for (const { result } of later) expect(await result).to.include({ status: 200 });
        expect([hold.reachedAt <= before, hold.releasedAt >= before]).to.eql([true, true]);
      });

      both(
        'loses an answer after the server has acted, and cuts a watch',
        async ({ api, open, call, interception }) => {
          const watch = track((await open(`GET ${JOBS}?watch=1`)).body);
          const lost = interception.loseAnswer({ verb: 'create' });
          await rejectionOf(call(`POST ${MAPS}`, named('a')));
          expect(await lost.reached()).to.include({ name: 'a', status: 201, disturbed: 'answer lost' });
          expect(await call(`POST ${MAPS}`, named('a'))).to.include({ status: 201 });
          expect(watch.isSettled).to.equal(false);

          const closed = once(api.watches[0], 'close');
          await interception.cutWatch({ resource: 'jobs.batch' }).reached();
          expect(await watch.result).to.be.an('error');
          await closed;
        },
      );

      both('lets no write through after a crash', async ({ api, call, controller, interception }) => {
        limits.nextWriteMs = 10_000;
        const crash = interception.crashAfter({ verb: 'POST', name: /invoice/g });
        const dying = {};
        dying.promise = new Promise((resolve) => (dying.resolve = resolve));
        controller.kill = () => (controller.acts.push('kill'), dying.promise);
        await call(`POST ${MAPS}`, named('o-invoice'));
        await call(`GET ${MAPS}/o`);
        const late = [track(call(`PUT ${LEASE}`, {})), track(call(`PUT ${MAPS.replace('shop', 'other')}/x`, {}))];
        await eventually(() => expect(interception.requests()).to.have.length(4));
        late.push(track(call(`PUT ${MAPS}/o`, {})));
        await eventually(() => expect(controller.acts).to.eql(['kill']));
        late.push(track(call(`DELETE ${MAPS}/o`)));
        await eventually(() => expect(interception.requests()).to.have.length(6));
        dying.resolve();

        await crash.release();
        expect([crash.request.title, crash.nextWrite.title]).to.eql([
          'POST of configmaps/o-invoice',
          'PUT of configmaps/o',
        ]);
        expect(controller.acts).to.eql(['kill', 'restart']);
        for (const { result } of late) expect(await result).to.be.an('error');
        await eventually(() => call(`PUT ${MAPS}/new`, {}));
        expect(lines(api)).to.eql([`POST ${MAPS}`, `GET ${MAPS}/o`, `PUT ${MAPS}/new`]);
      });

      both('breaks off where the server does', async ({ api, call, interception }) => {
        api.answer = ({ reply }) => reply.destroy();
        await rejectionOf(call(`PUT ${MAPS}/a`, {}));
        api.answer = ({ reply }) => (reply.write('half', () => reply.destroy()), true);
        await rejectionOf(call(`GET ${MAPS}/a`));
        expect(interception.requests().map(({ status }) => status)).to.eql([undefined, 200]);
      });
    });
  }

  test(
    "keeps a stand-in within the login's impersonation",
    async ({ api, caller }) => {
      const { call } = caller({}, { authorization: 'Bearer stand-in' });
      expect(await call('GET /version', undefined, { 'impersonate-group': 'admins' })).to.include({ status: 403 });
      await call('GET /version');
      expect(api.seen.map(({ headers }) => headers['impersonate-user'])).to.eql(['alice']);
    },
    { user: { as: 'alice' } },
  );

  test('passes upgrades through, for those who may', async ({ api, url, interception }) => {
    api.server.on('upgrade', ({ url, headers }, socket) => {
      if (url.includes('missing')) return socket.end('HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\nno');
      socket.write(
        `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: ${headers.upgrade}\r\n\r\nhello `,
      );
      socket.pipe(socket);
    });
    const upgrade = (pod, protocol, credentials = { authorization: 'Bearer own' }) => {
      const headers = { connection: 'Upgrade', upgrade: protocol, ...credentials };
      const options = { ca: keys.proxy.cert, method: 'POST', headers, agent: false };
      return request(`${url}/api/v1/namespaces/shop/pods/${pod}/exec?command=sh`, options).end();
    };
    for (const protocol of ['websocket', 'SPDY/3.1']) {
      const [answer, socket, head] = await once(upgrade('web', protocol), 'upgrade');
      socket.end('there');
      expect([answer.headers.upgrade, head + (await text(socket))]).to.eql([protocol, 'hello there']);
    }
    const [missing] = await once(upgrade('missing', 'websocket'), 'response');
    expect([missing.statusCode, await text(missing)]).to.eql([404, 'no']);
    expect((await once(upgrade('web', 'websocket', {}), 'response'))[0].statusCode).to.equal(401);
    expect(interception.requests({ resource: 'pods/exec' }).map(({ status }) => status)).to.eql([101, 101, 404]);
  });

  test('reads the events of a watch in protobuf, however they are split', async ({ api, open, interception }) => {
    await open(`GET ${JOBS}?watch=1`, undefined, { accept: `${PROTOBUF};stream=watch`, 'accept-encoding': 'gzip' });
    const frames = ['MODIFIED', 'BOOKMARK', 'DELETED'].flatMap((type) => {
      const body = Buffer.concat([field(1, type), field(2, field(1, protobuf(field(1, 'j'), field(3, 'shop'))))]);
      return [Buffer.from([0, 0, body.length >> 8, body.length % 256]), body];
    });
    for (const byte of Buffer.concat(frames)) api.watches[0].write(Buffer.from([byte]));
    const found = () => interception.events({ namespace: 'shop', name: 'j' }).map(({ type }) => type);
    await eventually(() => expect(found()).to.eql(['MODIFIED', 'DELETED']));
    expect(interception.events({ namespace: 'other' })).to.eql([]);
    expect(api.seen[0].headers).not.to.have.property('accept-encoding');
  });

  test('holds a request, or its answer', async ({ api, call, interception }) => {
    const holds = [interception.holdRequest({ name: 'a' }), interception.holdAnswer({ verb: ['PUT', 'patch'] })];
    const calls = [call(`POST ${MAPS}`, named('a')), call(`PUT ${MAPS}/b`, named('b'))].map(track);
    for (const hold of holds) await hold.reached();
    await call(`PUT ${MAPS}/a`, {});
    expect(lines(api)).to.eql([`PUT ${MAPS}/b`, `PUT ${MAPS}/a`]);
    expect(calls.map(({ isSettled }) => isSettled)).to.eql([false, false]);
    for (const hold of holds) await hold.release();
    for (const [index, name] of ['a', 'b'].entries())
      expect(JSON.parse((await calls[index].result).body)).to.eql(named(name));
  });

  test('begins to hold a watch at a request', async ({ api, open, call, interception }) => {
    const watch = track((await open(`GET ${JOBS}?watch=1`)).body);
    const hold = interception.holdWatch({ resource: 'jobs' }, { from: { verb: 'PUT' } });
    api.watches[0].write(event('before'));
    await eventually(() => expect(watch.text).to.equal(event('before')));
    api.answer = () => !api.watches[0].write(event('after'));
    await call(`PUT ${MAPS}/a`, {});
    await interception.waitUntilQuiet({}, { quietFor: 30 });
    expect([watch.text, interception.events().length]).to.eql([event('before'), 2]);
    await hold.release();
    await eventually(() => expect(watch.text).to.equal(event('before') + event('after')));
  });

  test('refuses the nth match once, and spares leases and events', async ({ api, call, interception }) => {
    interception.refuse({ verb: 'update', nth: 2 }, { status: 429 });
    interception.refuse({ verb: 'update', where: ({ name }) => name === 'b' }, { status: 409 });
    const answers = [];
    for (const path of [LEASE, '/api/v1/namespaces/shop/events/e', `${MAPS}/a`, `${MAPS}/b`, `${MAPS}/b`, `${MAPS}/b`])
      answers.push(await call(`PUT ${path}`, {}));
    expect(answers.map(({ status }) => status)).to.eql([200, 200, 200, 429, 409, 200]);
    expect(answers[3].headers).to.include({ 'retry-after': '1' });
    expect(JSON.parse(answers[4].body)).to.include({ kind: 'Status', reason: 'Conflict', code: 409 });
    expect(api.seen).to.have.length(4);
    interception.refuse({ resource: 'leases' });
    expect(await call(`PUT ${LEASE}`, {})).to.include({ status: 500 });
  });

  test('spares a watch of everything, unless watches are asked for', async ({ open, interception }) => {
    const refusal = interception.refuse({ namespace: 'shop', name: 'j' });
    expect(await open(`GET ${JOBS}?watch=1`)).to.include({ status: 200 });
    expect(interception.requests({ namespace: 'shop' })).to.eql([]);
    expect(interception.requests({ verb: 'watch', namespace: 'shop', name: 'j' })).to.have.length(1);
    await refusal.cancel();
  });

  test('drops what is held when it restarts the controller', async ({ api, call, controller, interception }) => {
    const hold = interception.holdRequest({ verb: 'PUT' }, { every: true });
    const calls = ['a', 'b'].map((name) => track(call(`PUT ${MAPS}/${name}`, {})));
    await eventually(() => expect(interception.requests()).to.have.length(2));
    await Promise.all([interception.restart(), interception.restart()]);
    await hold.release();
    for (const { result } of calls) expect(await result).to.be.an('error');
    await eventually(() => call('GET /version'));
    expect([lines(api), controller.acts]).to.eql([['GET /version'], ['kill', 'restart']]);
  });

  test('survives a crash during the restart from another', async ({ call, controller, interception }) => {
    const crashes = ['a', 'b'].map((name) => interception.crashAfter({ name }));
    const { restart } = controller;
    controller.restart = async () => {
      controller.restart = restart;
      const { signal } = currentScope();
      await eventually(() => call(`PUT ${MAPS}/b`, {}));
      await sleep(60_000, undefined, { signal });
    };
    await call(`PUT ${MAPS}/a`, {});
    for (const crash of crashes) await crash.release();
    expect(controller.acts).to.eql(['kill', 'kill', 'restart']);
  });

  test('fails the scope of a disturbance that was never reached, and no other', async ({ call, interception }) => {
    await call(`PUT ${LEASE}`, {});
    await call('GET /api/v1/nodes');
    const [mine, theirs] = ['mine', 'theirs'].map((name) => currentScope().child(name));
    const missed = mine.run(() => interception.holdAnswer({ verb: 'PUT', resource: 'jobs', namespace: 'shop' }));
    theirs.run(() => interception.refuse({ namespace: 'other' }));
    await call('PUT /apis/batch/v1/namespaces/shop/jobs/j/status', {});
    const { cause } = await rejectionOf(mine.close());
    expect(cause).to.be.instanceOf(NotReachedError);
    expect(cause.message).to.equal(
      '"hold the answer to the PUT of jobs in shop" was never reached\n\n' +
        '  the nearest requests of the controller:\n    PUT of jobs/j/status in shop\n    list of nodes (before it was armed)\n',
    );
    expect(await rejectionOf(missed.reached())).to.equal(cause);
    expect(await call('GET /api/v1/namespaces/other/pods')).to.include({ status: 500 });
    await theirs.close();

    await interception.cutWatch({}).cancel();
    const { message } = await rejectionOf(interception.refuse({ name: 'x' }).reached({ timeout: 1 }));
    expect(message).to.match(/^reaching "refuse the request named x with 500" timed out[^]*list of pods in other/);
  });

  test('waits until a namespace is quiet', async ({ api, open, call, interception }) => {
    await open(`GET ${JOBS}?watch=1`);
    const noise = setInterval(() => api.watches[0].write(event('j', 'other')), 5);
    currentScope().defer('stop the noise', () => clearInterval(noise));
    api.answer = () => true;
    const slow = call(`PUT ${MAPS}/slow`, {});
    await eventually(() => expect(api.seen).to.have.length(2));
    const busy = (namespace, quietFor) =>
      rejectionOf(interception.waitUntilQuiet({ namespace }, { quietFor, timeout: 400 }));
    expect((await busy('shop', 10)).message).to.include('PUT of configmaps/slow in shop');
    expect((await busy('other', 200)).message).to.include('ADDED of jobs/j in other');
    api.seen[1].reply.end();
    await slow;
    await interception.waitUntilQuiet({ namespace: 'shop' }, { quietFor: 20 });
  });

  test('counts the quiet anew when a hold ends', async ({ open, interception }) => {
    await open(`GET ${JOBS}?watch=1`);
    const hold = interception.holdWatch({});
    const quiet = interception.waitUntilQuiet({ namespace: 'shop' }, { quietFor: 150 });
    await sleep(50);
    await hold.release();
    await quiet;
    expect(Date.now() - hold.releasedAt).to.be.at.least(150);
  });

  test('does not take the pause that its own 429 asks for as quiet', async ({ call, interception }) => {
    interception.refuse({ verb: 'PUT' }, { status: 429 });
    await call(`PUT ${MAPS}/a`, {});
    const { message } = await rejectionOf(interception.waitUntilQuiet({}, { quietFor: 20, timeout: 150 }));
    expect(message).to.include('timed out');
  });

  test('is not reached by a crash after a request that the server never answered', async (t) => {
    t.api.answer = ({ reply }) => reply.destroy();
    limits.nextWriteMs = 1;
    const crash = t.interception.crashAfter({ verb: 'PUT' });
    await rejectionOf(t.call(`PUT ${MAPS}/a`, {}));
    expect(await rejectionOf(crash.release())).to.be.instanceOf(NotReachedError);
  });

  test('fails a match whose `where` is async, and so would be true of everything', async ({ call, interception }) => {
    const refusal = interception.refuse({ where: async () => false });
    expect(await call(`PUT ${MAPS}/a`, {})).to.include({ status: 200 });
    expect((await rejectionOf(refusal.release())).message).to.include('`where` must not be async');
  });

  test("shows a test its own namespace's requests and disturbances in the trace, with no body or token", async (t) => {
    const { call, interception } = t;
    await call(`PUT ${MAPS}/earlier`, {});
    await sleep(2);
    const start = Date.now();
    interception.loseAnswer({ resource: 'secrets' });
    interception.refuse({ namespace: 'other' });
    const secret = { ...named('login'), stringData: { password: 'correct-horse' } };
    await rejectionOf(call('POST /api/v1/namespaces/shop/secrets?fieldManager=query-text', secret));
    for (const path of [LEASE, '/api/v1/namespaces/other/pods/p', `${MAPS}/a`]) await call(`PUT ${path}`, {});
    const traffic = [interception.traffic];
    const trace = traceOf([], { start, failedAt: Date.now(), namespaces: ['shop'], traffic });

    const shown = trace.lanes.map(({ depth, kind, name, states }) => [
      depth,
      kind,
      name,
      ...states.map(({ label }) => label),
    ]);
    expect(shown.map((parts) => parts.join(' | '))).to.eql([
      '0 | controller | the controller | 2 requests',
      '1 | disturbance | lose the answer to the request of secrets | armed to lose the answer to the request of secrets | POST of secrets/login: answer lost | over: lose the answer to the request of secrets',
      '1 | requests | secrets | POST login → 201, answer lost',
      '1 | requests | configmaps | PUT a → 200',
    ]);
    expect(JSON.stringify([trace, interception.requests()])).not.to.match(/correct-horse|Bearer|query-text/);
  });

  describe('past a bound', () => {
    const closesWith = async (interception, pattern) =>
      expect(await rejectionOf(interception.close()))
        .to.be.instanceOf(InterceptionLimitError)
        .and.have.property('message')
        .that.matches(pattern);

    test('cuts a watch that it cannot hold', async ({ api, open, call, interception }) => {
      limits.bytes = 1 << 20;
      for (let times = 0; times < 3; times++) await call(`PUT ${MAPS}/a`, Buffer.alloc(1 << 19));
      const watch = track((await open(`GET ${JOBS}?watch=1`)).body);
      interception.holdWatch({});
      api.watches[0].write(Buffer.alloc(2 << 20));
      expect(await watch.result).to.be.an('error');
      await closesWith(interception, /more than 1 MiB held back, so its watch of jobs was cut\n {2}fix: /);
    });

    test('gives no part of its log', async ({ call, interception }) => {
      limits.requests = 1;
      for (const name of ['a', 'b']) await call(`GET ${MAPS}/${name}`);
      expect(() => interception.requests()).to.throw(InterceptionLimitError);
      await closesWith(interception, /more than 1 requests/);
    });
  });
});
