import { expect } from 'chai';
import { startScript } from '../../support/node-script.js';

// What is noted holds for the whole process, so each case has its own.
async function measured(body) {
  const { output } = await startScript(`
    import { cpus } from 'node:os';
    import { setTimeout as sleep } from 'node:timers/promises';
    import { ApiClient } from '#framework/api/index';
    import { assertAlive, watchHealth } from '#framework/cluster/index';
    import { takeTurn } from '#framework/harness/turns';
    import { noteStrain, overloadDuring, Scope, startStep, watchMachine } from '#framework/scope/index';
    import { reply, ScriptedApi } from './test/support/scripted-api.js';
    const began = Date.now();
    const soFar = () => overloadDuring(began, Date.now()) ?? 'calm';
    const until = async (pattern) => { while (!pattern.test(soFar()) && Date.now() - began < 30_000) await sleep(20); };
    const api = await ScriptedApi.start();
    const cluster = { name: 'shop', client: api.client };
    ${body}
    process.exit();`).ended;
  return output.trim();
}

describe('overload', () => {
  it('gives the worst of each measure, for the stretch that was asked about', async () => {
    const output = await measured(`
      const note = (from, to, measure, severity) => noteStrain({ from, to, measure, severity, description: measure + severity });
      note(10, 20, 'a', 1); note(15, 30, 'a', 3); note(40, 50, 'a', 9); note(25, 26, 'b', 2);
      console.log(overloadDuring(0, 35), '|', overloadDuring(31, 39));`);
    expect(output).to.equal('the machine or the control plane was overloaded meanwhile: a3; b2 | undefined');
  });

  it('names a long run queue, and a stalled event loop', async () => {
    const output = await measured(`
      watchMachine(() => 100 * cpus().length);
      await until(/CPU/);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_300);
      await until(/stalled/);
      console.log(soFar());`);
    expect(output).to.match(/CPU load \d+ on \d+ core/);
    expect(output).to.match(/the test's process stalled for [\d.]+ s/);
  });

  it('lets four tests run on busy cores, and no further one once the API server is slow', async () => {
    const output = await measured(`
      const strain = (measure) => noteStrain({ from: 0, to: Infinity, measure, severity: 1, description: '' });
      const scopes = Array.from({ length: 8 }, () => new Scope('a test'));
      let started = 0;
      strain('CPU');
      for (const scope of scopes) takeTurn(scope, {}).then(() => started++);
      await sleep(0);
      console.log(started);
      strain('API latency');
      for (const scope of scopes.slice(0, 4)) await scope.close();
      await sleep(0);
      console.log(started);`);
    expect(output).to.equal('4\n5');
  });

  it('names an API server that is slow, and a component that restarted', async () => {
    const output = await measured(`
      const lastState = { terminated: { finishedAt: new Date(Date.now() + 1_000) } };
      const old = { terminated: { finishedAt: new Date(Date.now() - 60_000) } };
      const containerStatuses = [{ name: 'etcd', lastState }, { name: 'kube-scheduler', lastState: old }];
      api.intercept = ({ type, response }) => {
        if (type.endsWith('/pods')) return !reply(response, 200, { items: [{ status: { containerStatuses } }] });
        return api.requests.length === 1 && setTimeout(() => reply(response, 200, {}), 1_100);
      };
      watchHealth(cluster);
      await until(/restarted/);
      console.log(soFar());`);
    expect(output).to.match(/the API server gave no answer for [\d.]+ s/);
    expect(output).to.include('etcd restarted').and.not.include('kube-scheduler');
  });

  it('does not count an outage that a fault of the test causes', async () => {
    const output = await measured(`
      api.intercept = ({ response }) => !reply(response, 503, 'down');
      const end = startStep('pause the control plane', 'fault');
      watchHealth(cluster);
      while (api.requests.length < 2) await sleep(20);
      await assertAlive(cluster, 100);
      console.log(/API server/.test(soFar()));
      end();
      await until(/API server/);
      console.log(/API server/.test(soFar()));`);
    expect(output).to.equal('false\ntrue');
  });

  it('waits out a short outage, and gives everybody the same error for a lasting one', async () => {
    const output = await measured(`
      api.intercept = ({ response }) => api.requests.length < 3 && !reply(response, 503, 'starting');
      await assertAlive(cluster, 3_000);
      console.log('back after', api.requests.length);
      api.intercept = ({ response }) => !reply(response, 503, 'etcd is gone');
      const ask = () => assertAlive(cluster, 400).catch((error) => error);
      const errors = [...(await Promise.all([ask(), ask()])), await ask()];
      console.log(new Set(errors).size, errors[0].problem);`);
    expect(output).to.match(/^back after 3\n1 the cluster shop has been down for 400 ms: /);
  });
});
