import { expect } from 'chai';
import { retry } from 'kubeproof';
import { useCluster } from 'kubeproof/mocha';
import { packagePath, runProgram, variable } from '#framework/os/index';
import { attachDebugger } from '../support/debugger.js';
import { freePorts } from '../support/fixture-process.js';

describe("an inspector in the private engine's closed network", () => {
  const t = useCluster();
  const outside = ['nsenter', `--net=${variable('OUTER_NETWORK')}`, '--'];
  before(() => variable('OUTER_NETWORK') || t.skip('the tests do not run in a closed network'));

  /** Resolves with the addresses that listen on the port, in the machine's own network. */
  async function listenersOn(port) {
    const { stdout } = await runProgram(outside[0], [...outside.slice(1), 'ss', '-Hltn', `sport = :${port}`]);
    return stdout.match(/\S+:\d+/g) ?? [];
  }

  async function debugFromOutside(port, program) {
    await retry.untilSuccess(async () => expect(await listenersOn(port)).to.eql([`127.0.0.1:${port}`]));
    const client = attachDebugger(`ws://127.0.0.1:${port}`, outside);
    t.defer(client.detach);
    await client.prints(/Break on start/);
    client.type('exec console.log(6 * 7)');
    await retry.untilSuccess(() => expect(program.output).to.match(/^42$/m));
    await client.detach();
    await program.close();
    await retry.untilSuccess(async () => expect(await listenersOn(port)).to.be.empty);
  }

  const waiting = (port) => [process.execPath, `--inspect-brk=${port}`, '-e', 'setInterval(() => {}, 1000)'];

  it("is reached from the machine's loopback alone, for a spawned program", async () => {
    const [port] = await freePorts(1);
    await debugFromOutside(port, await t.spawn(waiting(port), { ready: 'Debugger listening' }));
  });

  it("is reached for the command's own program, which has run no code yet", async () => {
    const [port] = await freePorts(1);
    const exec = [...outside, process.execPath, packagePath('dist/framework/cli/main.js'), 'exec', '--'];
    // Its own lines about the inspector are kept from this process, which would lead the port out itself.
    const argv = ['sh', '-c', 'exec "$@" 2>&1', 'sh', ...exec, ...waiting(port)];
    await debugFromOutside(port, await t.spawn(argv, { ready: 'Debugger listening' }));
  });
});
