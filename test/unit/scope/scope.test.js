import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { currentScope, runScope, startDeadline, step } from '#framework/scope/index';
import { startScript } from '../../support/node-script.js';
import { rejectionOf } from '../../support/rejection.js';

describe('a scope', () => {
  let scope;
  beforeEach(() => (scope = runScope().child('the test')));
  afterEach(() => scope.close().catch(() => undefined));

  it('undoes in reverse order, children first, and goes on after a failure', async () => {
    const done = [];
    scope.defer('first', () => done.push('first'));
    scope.defer('second', () => Promise.reject(new Error('refused')));
    scope.child('child').defer('inner', () => done.push('inner'));
    scope.defer('third', () => done.push('third'));
    expect((await rejectionOf(scope.close())).message).to.equal('clean-up failed (second): refused');
    expect(done).to.eql(['inner', 'third', 'first']);
  });

  it('gives up an undo that hangs, says which and where, and runs the older ones', async () => {
    const done = [];
    let signal;
    const hang = () => step('drop the database', () => new Promise(() => (signal = currentScope().signal)));
    scope.defer('older', () => done.push('older'));
    scope.defer('hung', hang, { timeout: 50 });
    expect((await rejectionOf(scope.close())).message).to.match(
      /"hung" did not end within its limit of 50 ms\s+registered at .*scope\.test\.js:\d+.*\s+still at: drop the database/,
    );
    expect([done, signal.aborted]).to.eql([['older'], true]);
  });

  it('runs an undo once when it is closed early', async () => {
    let runs = 0;
    await scope.defer('once', () => runs++).close();
    await scope.close();
    expect(runs).to.equal(1);
  });

  it("gives an undo a live signal and time of its own after the test's are spent", async () => {
    let seen;
    scope.deadline = Date.now() - 1;
    scope.defer('look', () => {
      const deadline = startDeadline({}, 5_000);
      deadline.cancel();
      seen = [currentScope().signal.aborted, deadline.limit];
    });
    await scope.close();
    expect(seen).to.eql([false, 5_000]);
  });

  it('refuses an act whose undo could no longer run', async () => {
    await scope.close();
    expect(() => scope.defer('create a pod', () => undefined)).to.throw(/the test has ended. Is an await missing/);
  });

  it("ends a wait before the runner's own timeout", () => {
    scope.deadline = Date.now() + 10_000;
    const deadline = scope.child('inner').run(() => startDeadline({ timeout: 60_000 }, 0));
    deadline.cancel();
    expect(deadline.limit).to.be.within(6_000, 7_000);
    expect(deadline.shortenedBy).to.equal("the test's timeout");
  });

  it("lets many waits share the caller's signal without a warning", async () => {
    const warnings = [];
    const note = ({ name }) => warnings.push(name);
    process.on('warning', note);
    const { signal } = new AbortController();
    for (const deadline of Array.from({ length: 20 }, () => startDeadline({ signal }, 1_000))) deadline.cancel();
    await sleep(0);
    process.off('warning', note);
    expect(warnings).to.eql([]);
  });

  it('names a timeout that is no number', () => {
    for (const timeout of ['30s', NaN, -1])
      expect(() => startDeadline({ timeout }, 0)).to.throw(/number of milliseconds/);
  });

  it('refuses a step with no title or no function', async () => {
    for (const given of [[() => 1], ['title'], ['title', Promise.resolve()], ['title', () => 1, { timeout: 1 }]])
      expect((await rejectionOf(step(...given))).message).to.match(/^step\(\): /);
  });

  it('knows which steps are still open', async () => {
    const running = scope.child('inner').run(() => step('slow', () => sleep(1)));
    expect(scope.openSteps.map(({ title }) => title)).to.eql(['slow']);
    await running;
    expect(scope.openSteps).to.eql([]);
  });
});

describe('the run scope', () => {
  const script = (undo, rest) =>
    startScript(`
      import { runScope } from '#framework/scope/index';
      runScope().defer('undo', async () => { console.log('undoing'); ${undo}; console.log('undone'); });
      ${rest}`);
  const pause = (ms) => `await new Promise((resolve) => setTimeout(resolve, ${ms}))`;

  it('is undone when the process runs out of work', async () => {
    expect(await script('', '').ended).to.include({ code: 0, output: 'undoing\nundone\n' });
  });

  it('fails the process when an undo fails', async () => {
    const { code, output } = await script('throw new Error("refused")', '').ended;
    expect([code, output]).to.eql([1, 'undoing\nkubeproof: clean-up failed (undo): refused\n']);
  });

  it('is undone on Ctrl-C, which npm delivers twice', async () => {
    const { child, printed, ended } = script(pause(300), `console.log('ready'); ${pause(10_000)}`);
    await printed('ready');
    child.kill('SIGINT');
    await printed('undoing');
    child.kill('SIGINT');
    const { code, output } = await ended;
    expect(code).to.equal(130);
    expect(output).to.include('undone');
  });

  it('is abandoned at a later Ctrl-C', async () => {
    const { child, printed, ended } = script(
      `${pause(1_100)}; console.log('slow'); ${pause(10_000)}`,
      `console.log('ready'); ${pause(10_000)}`,
    );
    await printed('ready');
    child.kill('SIGINT');
    await printed('slow');
    child.kill('SIGINT');
    expect((await ended).output).not.to.include('undone');
  });
});
