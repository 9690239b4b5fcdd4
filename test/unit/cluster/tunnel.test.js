import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buffer, text } from 'node:stream/consumers';
import { expect } from 'chai';
import { newRelay, openTunnel } from '#framework/cluster/fixture/tunnel';
import { freePorts } from '../../support/fixture-process.js';
import { rejectionOf } from '../../support/rejection.js';

const program = join(import.meta.dirname, '../../../dist/fixture/relay.cjs');
const never = new AbortController().signal;

describe('the tunnel from a relay', function () {
  this.timeout(10_000);
  const cleanUps = [];
  afterEach(async () => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  });

  async function serve(handle, host = '127.0.0.1') {
    const server = createServer({ allowHalfOpen: true }, (socket) => handle(socket.on('error', () => {})));
    await once(server.listen(0, host), 'listening');
    cleanUps.push(() => server.close());
    return server.address().port;
  }

  async function startRelay({ fallback, patience, argv = [] } = {}) {
    const [port, controlPort] = await freePorts(2);
    const { key, env } = newRelay({ host: '127.0.0.1', port, controlPort, fallback }, patience);
    const child = spawn(process.execPath, [program, ...argv], { env: { [env.name]: env.value } });
    const exited = once(child, 'exit');
    cleanUps.push(() => (child.kill(), exited));
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    async function logged(part) {
      for (;;) {
        const { value } = await lines.next();
        if (value.includes(part)) return value;
      }
    }
    await logged('listening');
    let wire;
    function open(hostPort, options) {
      const dial = () => once((wire = connect(controlPort, '127.0.0.1')), 'connect').then(() => wire);
      const tunnel = openTunnel({ key, dial, port: () => hostPort, ...options });
      cleanUps.push(tunnel.close);
      return tunnel;
    }
    const call = () => connect({ port, host: '127.0.0.1', allowHalfOpen: true });
    return { open, call, logged, exited, cut: () => wire.destroy() };
  }

  const echo = (socket) => socket.pipe(socket);

  it('carries megabytes on many connections whole, with a half-close, beside one that nobody reads', async () => {
    const relay = await startRelay();
    relay.open(await serve(echo));
    const stuck = relay.call().end(Buffer.alloc(32 << 20));
    const sent = Array.from({ length: 8 }, () => randomBytes(3 << 20));
    const received = await Promise.all(sent.map((bytes) => buffer(relay.call().end(bytes))));
    expect(received.map((bytes, index) => bytes.equals(sent[index]))).to.deep.equal(sent.map(() => true));
    stuck.destroy();
  });

  it('lets the caller go on sending after the host has finished', async () => {
    const relay = await startRelay();
    let heard;
    relay.open(await serve((socket) => (heard = text(socket.end('bye')))));
    const caller = relay.call();
    await once(caller.resume(), 'end');
    await once(caller.end('one more thing'), 'close');
    expect(await heard).to.equal('one more thing');
  });

  it('resets the caller of a closed port, and says so at both ends', async () => {
    const relay = await startRelay();
    const [[port], problems] = [await freePorts(1), []];
    relay.open(port, { onRefused: (problem) => problems.push(problem) });
    expect(await rejectionOf(text(relay.call()))).to.include({ code: 'ECONNRESET' });
    expect(problems).to.deep.equal([
      `nothing accepts connections on port ${port} of the test's machine (ECONNREFUSED)`,
    ]);
    expect(await relay.logged('reset a connection')).to.include(problems[0]);
  });

  it('passes a reset on as a reset, in each direction and when it is cut, and then attaches again', async () => {
    const relay = await startRelay();
    let served;
    relay.open(await serve((socket) => (served = socket).write('hello')));
    const breakOff = async (how) => {
      const caller = relay.call();
      await once(caller, 'data');
      const ends = [caller, served].map((socket) => text(socket).catch(({ code }) => code));
      how(caller);
      return Promise.all(ends);
    };
    expect(await breakOff(relay.cut)).to.deep.equal(['ECONNRESET', 'ECONNRESET']);
    await relay.logged('detached');
    expect((await breakOff(() => served.resetAndDestroy()))[0]).to.equal('ECONNRESET');
    expect((await breakOff((caller) => caller.resetAndDestroy()))[1]).to.equal('ECONNRESET');
  });

  it('gives nothing to one who lacks the key, who does not displace us either', async () => {
    const relay = await startRelay();
    await relay.open(await serve((socket) => socket.end('ours'))).attached(never);
    relay.open(await serve((socket) => socket.end('theirs')), { key: 'another' });
    await relay.logged('the wrong key');
    expect(await text(relay.call().end())).to.equal('ours');
  });

  it('falls back while nobody is attached, and owns up to it and ends those connections afterwards', async () => {
    const fallback = { host: '127.0.0.1', port: await serve((socket) => socket.write('direct')) };
    const relay = await startRelay({ fallback, patience: 50 });
    const early = relay.call();
    expect(String(await once(early, 'data'))).to.equal('direct');

    const ended = rejectionOf(text(early));
    const tunnel = relay.open(await serve((socket) => socket.end('tunnelled')));
    await tunnel.attached(never);
    expect([tunnel.bypassed, (await ended).code]).to.deep.equal([1, 'ECONNRESET']);
    expect(await text(relay.call().end())).to.equal('tunnelled');
  });

  it('kills and starts its program on order, starts it if we go in between, and ends when it does', async () => {
    const relay = await startRelay({ argv: ['/bin/sh', '-c', 'echo "pid $$"; exec /bin/sleep 20'] });
    const nextPid = async () => Number((await relay.logged('pid')).split(' ')[1]);
    const tunnel = relay.open(1);
    const first = await nextPid();
    await tunnel.order({ verb: 'kill' }, never);
    expect(() => process.kill(first, 0)).to.throw('ESRCH');
    await tunnel.order({ verb: 'start' }, never);
    await nextPid();

    await tunnel.order({ verb: 'kill' }, never);
    await tunnel.close();
    process.kill(await nextPid(), 'SIGKILL');
    expect(await relay.exited).to.deep.equal([137, null]);
  });
});
