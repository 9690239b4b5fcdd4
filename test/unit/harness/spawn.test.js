import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { isAlive, processOf } from '#framework/os/index';
import { projectFor, RUNNERS, startRun, useFakeClusters } from '../../support/runners.js';

const SUITE = `
  describe('an operator', () => {
    const t = useNamespace();
    before(async () => note('pid ' + (await t.spawn(['sleep', '100'])).pid));
    after(() => note('ended now'));
    it('leaves a finalizer', async () => {
      const { folder, cert } = await kubeproof.createServingCertificate(t.ns, 'hook');
      assert.equal((await import('node:fs')).readFileSync(folder + '/tls.crt', 'utf8'), cert);
      note('folder ' + folder);
      const body = { ...configMap('held'), metadata: { name: 'held', finalizers: ['example.test/x'] } };
      await t.cluster.client.request({ method: 'POST', path: '/api/v1/namespaces/' + t.ns.name + '/configmaps', body });
    });
  });`;

describe('an operator that a before hook has spawned', () => {
  const startFake = useFakeClusters();

  it("stays until the tests' namespaces are gone, and leaves no certificate behind", async () => {
    const fake = await startFake();
    const { serial } = RUNNERS.mocha;
    const run = startRun(serial, projectFor(serial, [SUITE]), { env: fake.env });
    await retry.untilSuccess(() => expect(run.notes, run.output).to.include('ended now'), { timeout: 60_000 });
    const operator = processOf(Number(run.noted('pid')[0]));
    // Long enough for a wrong end to show.
    await sleep(300);
    const wasAlive = isAlive(operator);
    const held = fake.list('ConfigMap').find(({ metadata }) => metadata.name === 'held');
    fake.put({ ...held, metadata: { ...held.metadata, finalizers: [] } });
    expect((await run.ended).code, run.output).to.equal(0);
    expect([wasAlive, isAlive(operator), existsSync(run.noted('folder')[0])]).to.eql([true, false, false]);
  });
});
