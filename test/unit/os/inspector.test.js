import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { followProcesses, inspectorPortIn, startProcess } from '#framework/os/index';
import { isClockStopped, runScope, setLimit } from '#framework/scope/index';
import { attachDebugger } from '../../support/debugger.js';
import { projectFor, RUNNERS, startRun, useFakeClusters } from '../../support/runners.js';

const eventually = (check) => retry.untilSuccess(check, { timeout: 60_000 });
const urlIn = (text) => /ws:\S+/.exec(text)[0];
const LIMIT = 800;

describe('a debugger', () => {
  let scope;
  beforeEach(() => (scope = runScope().child('the test')));
  afterEach(() => scope.close());

  function attach(url) {
    const client = attachDebugger(url);
    scope.defer('detach', client.detach);
    return client;
  }

  it('stops the clock until it has attached and while it pauses a program, but not otherwise', async () => {
    const argv = [process.execPath, '--inspect-brk=0', '-e', 'setInterval(() => {}, 50)'];
    const program = await scope.run(() => startProcess(argv, { ready: /listening on ws:\S+/ }));
    const runsOut = (ms) => Promise.race([new Promise((done) => setLimit(() => done(true), ms)), sleep(3 * ms, false)]);
    await eventually(() => expect(isClockStopped()).to.equal(true));
    expect(await runsOut(100)).to.equal(false);

    const client = attach(urlIn(program.output));
    await client.prints(/Break on start/);
    client.type('cont');
    await eventually(async () => expect(await runsOut(100)).to.equal(true));
    client.type('pause');
    await client.prints(/break in/);
    await eventually(() => expect(isClockStopped()).to.equal(true));
    await client.detach();
    await eventually(() => expect(isClockStopped()).to.equal(false));
  });

  it('is not what keeps a program from exiting, when only kubeproof listens', async () => {
    let failure;
    const followed = followProcesses(scope, (message) => (failure = message));
    scope.defer('stop following', followed.stop);
    const source = 'setInterval(() => globalThis.kubeproofTimer && process.exit(4), 10)';
    await scope.run(() => startProcess([process.execPath, '--inspect=0', '-e', source]));
    await eventually(() => expect(failure).to.include('exited 4'));
    expect(isClockStopped()).to.equal(false);
  });

  it('stops the clock from its arrival to the exit of a program that keeps its address quiet', async () => {
    const program = await scope.run(() => startProcess(['sh', '-c', 'echo Debugger attached. >&2; sleep 100']));
    await eventually(() => expect(isClockStopped()).to.equal(true));
    await program.close();
    expect(isClockStopped()).to.equal(false);
  });

  it('has its port read from the arguments of Node, mocha and vitest', () => {
    const ports = {
      'main.js --inspection': undefined,
      '--inspect main.js': 9229,
      '--inspect-brk=9230 main.js': 9230,
      '--inspectBrk 127.0.0.1:9231': 9231,
      '--inspect-wait --inspect-port=9232': 9232,
      '--inspect=0': undefined,
    };
    for (const [line, port] of Object.entries(ports)) expect(inspectorPortIn(line.split(' ')), line).to.equal(port);
  });

  const startFake = useFakeClusters();

  it('of another language gets all the time it needs under KUBEPROOF_DEBUG', async () => {
    const { serial } = RUNNERS.mocha;
    const source = "check('is late', { timeout: 50 }, () => new Promise((done) => setTimeout(done, 300)));";
    const env = { ...(await startFake()).env, KUBEPROOF_DEBUG: '1' };
    const run = await startRun(serial, projectFor(serial, [source]), { env }).ended;
    expect(run.messageOf('is late')).to.equal('"is late" is passed');
  });

  // It stays at the breakpoint for longer than the test, or its wait, may take.
  const TESTS = `
    import { existsSync, writeFileSync } from 'node:fs';
    import inspector from 'node:inspector';
    const appears = (name) => kubeproof.retry.until(() => existsSync(name), { timeout: ${LIMIT} });
    const attached = (name) => new Promise((done) => setInterval(() => existsSync(name) && done(), 20).unref());
    check('waits for debuggers', async () => {
      inspector.open(0);
      note('own ' + inspector.url());
      await attached('attached');
    });
    check('is paused', { timeout: ${2 * LIMIT} }, async () => {
      const wait = appears('resumed');
      debugger;
      setTimeout(() => writeFileSync('resumed', ''), 20);
      await wait;
    });
    check('waits for a paused program', { timeout: ${2 * LIMIT} }, async () => {
      writeFileSync('asked', '');
      await appears('answered');
    });
    check('hangs', { timeout: 200 }, forever);
    check('outlives the program', async () => {
      writeFileSync('exit', '');
      await forever();
    });
    check('comes too late', forever);`;
  const PROGRAM = `setInterval(() => {
    if (fs.existsSync('exit')) process.exit(5);
    if (!fs.existsSync('asked') || fs.existsSync('answered')) return;
    debugger;
    fs.writeFileSync('answered', '');
  }, 20)`;
  const SETUP = `
    const argv = [process.execPath, '--inspect=0', '-e', ${JSON.stringify(PROGRAM)}];
    note('spawned ' + (await t.spawn(argv, { ready: 'For help' })).output);`;

  for (const [name, runner] of Object.entries({ mocha: RUNNERS.mocha.serial, vitest: RUNNERS.vitest })) {
    it(`times no test out under ${name}, whether it pauses the test or a program of setup`, async () => {
      const project = projectFor(runner, [TESTS], SETUP);
      const run = startRun(runner, project, { env: (await startFake()).env });
      await eventually(() => expect(run.noted('own'), run.output).to.have.length(1));
      const clients = ['own', 'spawned'].map((word) => attach(urlIn(run.noted(word)[0])));
      for (const client of clients) await client.prints(/debug>/);
      writeFileSync(join(project, 'attached'), '');
      for (const client of clients) {
        await client.prints(/break in/);
        await sleep(2 * LIMIT + 200);
        await client.detach();
      }
      await run.ended;

      for (const title of ['is paused', 'waits for a paused program'])
        expect(run.messageOf(title)).to.equal(`"${title}" is passed`);
      expect(run.messageOf('hangs')).to.match(/200 ?ms/);
      // Under mocha the last of them fails in the hook that makes its namespace.
      const exits = run.tests.filter(({ error }) => error?.message.includes('exited 5 while tests still needed it'));
      expect(exits.map(({ title }) => title.at(-1)).join(), run.output).to.match(
        /^outlives the program,.*comes too late"?$/,
      );
    });
  }
});
