import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { followProcesses, isAlive, joinProcesses, processOf, shareProcesses, startProcess } from '#framework/os/index';
import { runScope } from '#framework/scope/index';
import { rejectionOf } from '../../support/rejection.js';
import { printedIn } from '../../support/in-folder.js';
import { makeFolder, removeFolder } from '../../support/temporary-folder.js';

const sh = (script) => ['sh', '-c', script];
const node = (source) => [process.execPath, '-e', `${source}; setInterval(() => {}, 1000)`];
const childIn = (output) => processOf(Number(/child (\d+)/.exec(output)[1]));
const WITH_CHILD = sh('sleep 100 & echo child $!; wait');

describe('a host process', () => {
  let scope, failures, followed;
  const start = (...args) => scope.run(() => startProcess(...args));
  beforeEach(() => {
    scope = runScope().child('the test');
    failures = [];
    followed = followProcesses(scope, (message) => failures.push(message));
  });
  afterEach(async () => {
    followed.stop();
    await scope.close();
  });

  it('is ready at a line of either stream, whatever its colours, and at a prompt', async () => {
    await start(sh(String.raw`printf 'is \033[32mup\033[0m\n' >&2; sleep 100`), { ready: 'is up' });
    const { output } = await start(sh('printf "$A in $PWD>"; sleep 100'), { ready: />$/g, env: { A: 'b' }, cwd: '/' });
    expect(output).to.equal('b in />\n');
  });

  it('is ready when its port opens, and refuses a port that is open already', async () => {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const { port } = server.address();
    const argv = node(`console.log('up'); require('net').createServer().listen(${port}, '127.0.0.1')`);
    const refusal = await rejectionOf(start(argv, { ready: { port } }));
    server.close();
    expect(refusal.message).to.include(`port ${port} is in use`);
    expect((await start(argv, { ready: { port } })).output).to.equal('up\n');
  });

  it("is shared with other programs, also where the temporary folder's path is too long for a socket", async () => {
    const folder = makeFolder({ [`${'long'.repeat(30)}/file`]: '' });
    scope.defer('remove the folder', () => removeFolder(folder));
    const share = async () => joinProcesses(scope, await shareProcesses(scope.child('setup')));
    await printedIn('/', () => share().then(share), { TMPDIR: `${folder}/${'long'.repeat(30)}` });
    expect(readdirSync(folder)).to.have.length(1);
  });

  it('fails the tests when the program that shares it ends, but not once they have left it', async () => {
    const [holder, early] = ['setup', 'an earlier test'].map((name) => scope.child(name));
    const address = await shareProcesses(holder);
    for (const each of [early, scope]) await joinProcesses(each, address);
    await early.close();
    await holder.close();
    await retry.until(() => failures.length > 0, { timeout: 5_000, delay: 5 });
    expect(failures).to.eql(['the process that runs setup has ended while tests still needed it']);
  });

  it('refuses a working folder that is a file', async () => {
    const { message } = await rejectionOf(start(['true'], { cwd: process.execPath }));
    expect(message).to.equal(`true cannot run in ${process.execPath}, which is not a folder`);
  });

  it('is ready when its function neither throws nor returns false', async () => {
    const answers = [() => false, () => Promise.reject(new Error('not yet')), () => undefined];
    await start(['sleep', '100'], { ready: () => answers.shift()() });
    expect(answers).to.be.empty;
  });

  it('says what it waited for and what it saw, and is stopped, when it does not get ready', async () => {
    const { message } = await rejectionOf(start(sh('echo booting; sleep 100'), { ready: 'serving', timeout: 300 }));
    expect(message).to.include('expected  a line with "serving"').and.include('    booting');
    expect((await followed.reports())[0]).to.include({ outcome: 'was ended by SIGTERM', endedEarly: false });
  });

  it('rejects at once when it exits before it is ready, even if the function hangs', async () => {
    const { message } = await rejectionOf(start(sh('echo no config; exit 3'), { ready: () => new Promise(() => {}) }));
    expect(message).to.match(/exited 3 before it was ready\s+its last output:\s+no config/);
    expect(failures).to.be.empty;
  });

  it('names a program or a folder that is missing', async () => {
    expect((await rejectionOf(start(['node main.js']))).message).to.include('node main.js cannot be run');
    expect((await rejectionOf(start(['true'], { cwd: '/no/such' }))).message).to.include('/no/such, which does not');
  });

  it('reports an exit that nobody asked for, even with status 0, and ends the children that it left', async () => {
    await start(sh('sleep 100 & echo child $!'));
    await retry.untilSuccess(() => expect(failures).to.have.length(1));
    expect(failures[0]).to.include('exited 0 while tests still needed it');
    expect(isAlive(childIn(failures[0]))).to.equal(false);
  });

  it('ends with its scope, children too, and lets it finish first', async () => {
    const script = 'trap "sleep 0.1; echo flushed; exit" TERM; sleep 100 & echo child $!; wait';
    const started = await start(sh(script), { ready: /child \d+/ });
    const child = childIn(started.output);
    await scope.close();
    expect(started.output).to.include('flushed');
    expect([isAlive(child), failures]).to.eql([false, []]);
  });

  it('can be killed without failing the test', async () => {
    const started = await start(WITH_CHILD, { ready: /child \d+/ });
    const child = childIn(started.output);
    await started.kill();
    expect([isAlive(child), failures]).to.eql([false, []]);
    expect((await followed.reports())[0].outcome).to.equal('was ended by SIGKILL');
  });

  it('has Node write its coverage, though the program handles no signal', async () => {
    const folder = makeFolder();
    scope.defer('remove it', () => removeFolder(folder));
    await (await start(node("console.log('up')"), { ready: 'up', env: { NODE_V8_COVERAGE: folder } })).close();
    expect(readdirSync(folder)).to.have.length(1);
  });

  it('keeps only the end of a flood, with or without line breaks', async () => {
    const flood = sh('seq 200000; head -c 1000000 /dev/zero | tr "\\0" x; echo; echo last; sleep 100');
    await start(flood, { ready: 'last' });
    const [{ log, isCut }] = await followed.reports();
    expect(log.length).to.be.within(150_000, 270_000);
    expect([isCut, log.endsWith('Z last\n')]).to.eql([true, true]);
  });

  it('does not outlive a run that is killed', async () => {
    const source = `
      const { startProcess } = await import('#framework/os/index');
      setInterval(() => {}, 1000);
      console.log((await startProcess(${JSON.stringify(WITH_CHILD)}, { ready: /child \\d+/ })).output);`;
    const run = spawn(process.execPath, ['--input-type=module', '-e', source], { cwd: import.meta.dirname });
    const child = childIn(String(await once(run.stdout, 'data')));
    expect(isAlive(child)).to.equal(true);
    run.kill('SIGKILL');
    await retry.untilSuccess(() => expect(isAlive(child)).to.equal(false), { timeout: 5_000 });
  });
});
