import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { connectCluster, retry, SetupError } from 'kubeproof';
import { intercept } from 'kubeproof/races';
import { currentScope, Scope } from '#framework/scope/index';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { rejectionOf } from '../../support/rejection.js';

// It creates two ConfigMaps, the first of which says where its kubeconfig is, and names both by its process.
const CONTROLLER = `
  const { KUBECONFIG } = process.env;
  const { clusters: [{ cluster }], users: [{ user }] } = JSON.parse(require('fs').readFileSync(KUBECONFIG));
  const ask = (method, path, body) => new Promise((resolve) => require('https').request(cluster.server + path, {
    method, ca: atob(cluster['certificate-authority-data']), headers: { authorization: 'Bearer ' + user.token },
  }, (answer) => resolve(answer.resume().statusCode)).end(JSON.stringify(body)));
  const maps = '/api/v1/namespaces/default/configmaps';
  const create = (name) => ask('POST', maps, { kind: 'ConfigMap', metadata: { name: name + process.pid }, data: { KUBECONFIG } });
  (async () => {
    while ((await ask('GET', maps + '/go')) !== 200) await require('timers/promises').setTimeout(10);
    await create('first-');
    await create('second-');
    setInterval(() => {}, 1000);
  })();`;

describe('intercepting a command', function () {
  this.timeout(20_000);
  const t = useFakeCluster();
  const test = (title, fn) =>
    it(title, async () => {
      const scope = new Scope(title);
      await scope
        .run(async () => fn(await connectCluster({ kubeconfig: t.fake.kubeconfig, context: t.fake.context })))
        .finally(() => scope.close());
    });

  test('kills it between two writes, starts it again, and leaves nothing', async (cluster) => {
    const target = { command: [process.execPath, '-e', CONTROLLER] };
    const proxy = await intercept(cluster, target);
    expect((await rejectionOf(intercept(cluster, target))).message).to.include('is being intercepted already');
    const crash = proxy.crashAfter({ verb: 'create', resource: 'configmaps' });
    t.fake.put({ kind: 'ConfigMap', metadata: { name: 'go', namespace: 'default' } });
    const [, old] = (await crash.reached()).name.split('-');
    expect(() => process.kill(Number(old), 0)).to.throw('ESRCH');
    await crash.release();

    const maps = () => t.fake.list('ConfigMap').slice(1);
    await retry.untilSuccess(() => expect(maps()).to.have.length(3), { delay: 10 });
    const [, renewed] = maps()[1].metadata.name.split('-');
    expect(maps().map(({ metadata }) => metadata.name)).to.eql([
      `first-${old}`,
      `first-${renewed}`,
      `second-${renewed}`,
    ]);
    const { KUBECONFIG } = maps()[0].data;
    expect(JSON.parse(readFileSync(KUBECONFIG)).users[0].user).to.have.keys('token');

    await proxy.close();
    expect(() => process.kill(Number(renewed), 0)).to.throw('ESRCH');
    expect(existsSync(KUBECONFIG)).to.equal(false);
    expect(() => proxy.refuse({})).to.throw('has ended');
  });

  test('leaves no wait open in the test while it restarts', async (cluster) => {
    const scope = currentScope();
    const whileStarting = [];
    const ready = () => whileStarting.push(scope.openSteps.map(({ title }) => title));
    await (await intercept(cluster, { command: ['sleep', '60'], ready })).restart();
    expect(whileStarting).to.eql([['start sleep 60'], ['kill and restart sleep 60']]);
  });

  test('says why a command did not start, and can be tried again', async (cluster) => {
    for (let tries = 0; tries < 2; tries++)
      expect(await rejectionOf(intercept(cluster, { command: [join(t.fake.folder, 'absent')] }))).to.be.instanceOf(
        SetupError,
      );
    const exits = await rejectionOf(intercept(cluster, { command: ['sh', '-c', 'echo no config; exit 3'] }));
    expect(exits.message).to.match(/exited 3 before it was ready[^]*no config/);
    const silent = await rejectionOf(intercept(cluster, { command: ['sleep', '60'] }, { timeout: 400 }));
    expect(silent.message).to.include('give `ready`');
  });
});
