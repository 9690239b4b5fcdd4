import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { signalGroup } from '#framework/os/index';
import { makeProject, RUNNERS, useFakeClusters } from '../../support/runners.js';
import { useFolders } from '../../support/temporary-folder.js';

const CONFIG = `
  import { appendFileSync } from 'node:fs';
  import { edition } from './edition.mjs';
  export default { async setup(cluster, t) {
    appendFileSync('setups.log', edition + '\\n');
    t.dependsOn('schema');
    await cluster.applyFile('deploy');
    const { pid } = await t.spawn([process.execPath, 'main.js'], { cwd: 'operator', ready: 'listening' });
    Object.assign(process.env, { OPERATOR_PID: pid, HOLDER_PID: process.pid });
    if (edition === 'endless') await new Promise(() => console.log('this edition never ends'));
    if (edition === 'broken') throw new Error('this edition is broken');
  } };`;

const manifest = (value) => `{ apiVersion: v1, kind: ConfigMap, metadata: { name: app }, data: { v: ${value} } }`;
const eventually = (check) => retry.untilSuccess(check, { timeout: 90_000, delay: 20 });
const hasEnded = (pid) => eventually(() => expect(() => process.kill(pid, 0)).to.throw('ESRCH'));

describe('keeping the setup between runs', () => {
  const [makeFolder, startFake] = [useFolders(), useFakeClusters()];
  const children = [];
  afterEach(() => children.splice(0).forEach(({ pid }) => signalGroup(pid, 'SIGKILL')));

  async function makeShop(runner) {
    const [fake, tools] = [await startFake(), makeFolder()];
    // Stand-ins for what would otherwise be downloaded.
    for (const name of ['kubectl', 'helm']) symlinkSync(process.execPath, join(tools, name));
    const testFile = (title, body = '') => `${RUNNERS[runner].prelude}
      check('${title}', async (t) => {
        const { data } = await t.cluster.namespace('default').get('ConfigMap', 'app').get();
        note({ title: '${title}', value: data.v, operator: +process.env.OPERATOR_PID, holder: +process.env.HOLDER_PID });
        ${body}
      });`;
    const cwd = makeProject({
      'package.json': JSON.stringify({ type: 'module', devDependencies: { [runner]: '*' } }),
      'kubeproof.config.mjs': CONFIG,
      'edition.mjs': "export const edition = 'first';",
      'deploy/app.yaml': manifest('one'),
      'operator/main.js': "console.log('listening'); setInterval(() => {}, 1000);",
      'test/app.test.js': testFile('first'),
      'schema/.hidden/order.proto': '',
      'notes.log': '',
    });
    const linesOf = (name) => readFileSync(join(cwd, name), 'utf8').split('\n').slice(0, -1);
    const env = { ...process.env, ...fake.env, NOTES: join(cwd, 'notes.log'), MOCHA_WORKER_ID: undefined };
    Object.assign(env, { PATH: tools + delimiter + env.PATH, DOCKER_HOST: `unix://${join(tools, 'none.sock')}` });
    Object.assign(env, { KUBEPROOF_PROJECT: undefined, KUBEPROOF_ARTIFACTS: undefined, GITHUB_ACTIONS: undefined });

    function start(args, more = {}) {
      const main = join(cwd, '../node_modules/kubeproof/dist/framework/cli/main.js');
      const child = spawn(process.execPath, [main, ...args], { cwd, detached: true, env: { ...env, ...more } });
      children.push(child);
      const command = { child, output: '' };
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (command.output += chunk));
      command.ended = once(child, 'close').then(([code]) => Object.assign(command, { code }));
      /** Does something, and resolves with what was printed until the command is waiting again. */
      command.after = async (act = () => {}) => {
        command.output = '';
        await act();
        await eventually(() => expect(command.output, command.output).to.include('waiting for a change'));
        return command.output;
      };
      return command;
    }
    return {
      fake,
      testFile,
      start,
      path: (name) => join(cwd, name),
      write: (name, text) => writeFileSync(join(cwd, name), text),
      run: (...args) => start(...args).ended,
      setups: () => linesOf('setups.log'),
      tests: () => linesOf('notes.log').map((line) => JSON.parse(line)),
      results: () => JSON.parse(readFileSync(join(cwd, 'artifacts/results.json'), 'utf8')).tests,
      installed: () => fake.get('ConfigMap', 'app', 'default')?.data.v,
    };
  }

  for (const runner of ['mocha', 'vitest']) {
    it(`--watch reruns a saved test under ${runner} on the same setup, and undoes that on Ctrl-C`, async () => {
      const shop = await makeShop(runner);
      const watch = shop.start(['test', '--watch']);
      await watch.after();
      const output = await watch.after(() => {
        shop.write('test/app.test.js.tmp', shop.testFile('second', "assert.fail('on purpose')"));
        renameSync(shop.path('test/app.test.js.tmp'), shop.path('test/app.test.js'));
      });

      expect(output).to.include('running again for test/app.test.js').and.include('reusing the setup');
      const [first, ...later] = shop.tests();
      expect(later).to.eql([{ ...first, title: 'second' }]);
      expect(shop.setups()).to.eql(['first']);
      signalGroup(watch.child.pid, 'SIGINT');
      expect((await watch.ended).code, watch.output).to.equal(130);
      expect(watch.output).to.match(/undoing the setup\n$/);
      expect(shop.installed()).to.equal(undefined);
      await hasEnded(first.operator);
      // The runner that was waiting has left the last run's report alone.
      const [{ status, evidence }] = shop.results();
      expect(status).to.equal('failed');
      expect(readFileSync(shop.path(join('artifacts', evidence, 'trace.html')), 'utf8')).to.include('node main.js');
    });
  }

  it('--watch runs setup again for what it used, outlives mistakes, and leaves nothing when it is killed', async () => {
    const shop = await makeShop('mocha');
    shop.write('edition.mjs', "export const edition = 'broken';");
    const watch = shop.start(['test', '--watch']);
    expect(await watch.after()).to.include('this edition is broken');
    expect(await watch.after(() => shop.write('kubeproof.config.mjs', 'export {'))).to.include('cannot be loaded');

    const savesDuringRun = `(await import('node:fs')).writeFileSync('deploy/app.yaml', '${manifest('two')}')`;
    await watch.after(() => {
      shop.write('test/app.test.js', shop.testFile('saves', savesDuringRun));
      shop.write('kubeproof.config.mjs', CONFIG);
      shop.write('edition.mjs', "export const edition = 'mended';");
    });
    expect(watch.output).to.include('running setup again, since deploy/app.yaml has changed');
    expect(watch.output).to.include('deploy/app.yaml changes during every run');
    expect(shop.tests().map(({ value }) => value)).to.eql(['one', 'two', 'two']);
    expect(shop.setups()).to.eql(['broken', 'mended', 'mended']);

    // It is no source file, so only the setup knows of it.
    expect(await watch.after(() => shop.write('schema/.hidden/order.proto', 'changed'))).to.include(
      'running setup again, since schema/.hidden/order.proto',
    );

    watch.child.kill('SIGKILL');
    await hasEnded(shop.tests().at(-1).operator);
    await eventually(() => expect(shop.installed()).to.equal(undefined));
  });

  it('--reuse-setup shares one setup between commands until it is stale, or a run without the flag', async () => {
    const shop = await makeShop('mocha');
    const reuse = (...flags) => shop.run(['test', '--reuse-setup', ...flags]);
    // In one folder, each would clear the other's results.
    const both = await Promise.all([reuse(), reuse('--artifacts', 'second')]);
    const output = both.map((command) => command.output).join('');
    expect(
      both.map(({ code }) => code),
      output,
    ).to.eql([0, 0]);
    expect(output).to.include('reusing the setup').and.include('a run without that flag undoes it');
    expect(shop.setups()).to.have.length(1);
    const [{ holder, operator }] = shop.tests();
    expect((await shop.run(['status'])).output).to.match(new RegExp(`setup +of .* in process ${holder}, until a run`));

    shop.fake.remove('ConfigMap', 'app', 'default');
    expect((await reuse()).output).to.match(/running setup again, since ConfigMap .*app.* is gone/);
    await hasEnded(operator);

    process.kill(shop.tests().at(-1).holder, 'SIGKILL');
    expect((await reuse()).output).to.include('since the process that held it has ended');
    expect(shop.tests().map(({ value }) => value)).to.eql(['one', 'one', 'one', 'one']);

    const plain = await shop.run(['test']);
    expect(plain.output).to.include('undoing the setup that was kept');
    expect([plain.code, shop.setups().length, shop.installed()]).to.eql([0, 4, undefined]);
  });

  it('undoes a setup that is interrupted', async () => {
    const shop = await makeShop('mocha');
    shop.write('edition.mjs', "export const edition = 'endless';");
    const command = shop.start(['test', '--watch', '--reuse-setup']);
    await eventually(() => expect(command.output).to.include('this edition never ends'));
    expect(shop.installed()).to.equal('one');
    signalGroup(command.child.pid, 'SIGINT');
    expect([(await command.ended).code, shop.installed()], command.output).to.eql([130, undefined]);
  });

  it('`down` undoes a kept setup, and a failed one is not kept', async () => {
    const shop = await makeShop('mocha');
    await shop.run(['test', '--reuse-setup']);
    expect(shop.installed()).to.equal('one');
    expect((await shop.run(['down'])).output).to.include('undid the setup');
    expect(shop.installed()).to.equal(undefined);

    shop.write('edition.mjs', "export const edition = 'broken';");
    const { code, output } = await shop.run(['test', '--reuse-setup']);
    expect([code, shop.installed()], output).to.eql([2, undefined]);
  });

  it('fails a test during which the setup is killed, and does not claim to keep or undo that', async () => {
    const shop = await makeShop('mocha');
    const kill = "process.kill(+process.env.HOLDER_PID, 'SIGKILL'); await forever()";
    shop.write('test/app.test.js', shop.testFile('kills', kill));
    const { code, output } = await shop.run(['test', '--reuse-setup']);
    expect(code, output).to.equal(1);
    expect(output).to.include('the process that runs setup has ended').and.not.include('the setup stays');
    expect((await shop.run(['down'])).output).not.to.include('undid');
  });
});
