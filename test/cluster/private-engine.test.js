import { existsSync, mkdtempSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { findEngine } from '#framework/host/index';
import { packagePath, runProgram } from '#framework/os/index';

// A cache of its own gives this test an engine of its own.
describe('the private engine', function () {
  this.timeout(180_000);
  let cache;

  const node = (...args) => {
    const env = { KUBEPROOF_CACHE: cache, DOCKER_HOST: undefined, KUBEPROOF_CLUSTER: undefined };
    return runProgram(process.execPath, args, { env, cwd: packagePath(), check: false });
  };
  const evaluate = (script) => node('--input-type=module', '-e', script);
  const down = () => node(packagePath('dist/framework/cli/main.js'), 'down');

  async function start() {
    const { stdout, stderr } = await evaluate(
      "import { requireEngine } from '#framework/host/index'; const engine = await requireEngine(); await engine.start(); console.log(engine.endpoint)",
    );
    expect(stdout, stderr).to.match(/^unix:/);
    const run = dirname(stdout.trim().slice('unix://'.length));
    const pid = Number(readFileSync(join(run, 'pid'), 'utf8'));
    return { run, pid, cgroups: readFileSync(join(run, 'cgroups'), 'utf8').trim().split('\n') };
  }

  before(async function () {
    if ((await findEngine())?.source !== 'private') this.skip();
    cache = mkdtempSync(join(tmpdir(), 'engine-'));
  });
  after(async () => {
    if (!cache) return;
    await down();
    rmSync(cache, { recursive: true });
  });

  it('starts once for two commands, in a network with no route out', async () => {
    const [first, second] = await Promise.all([start(), start()]);
    expect(second.pid).to.equal(first.pid);
    const network = `/proc/${first.pid}/ns/net`;
    expect(readlinkSync(network)).not.to.equal(readlinkSync('/proc/self/ns/net'));
    for (const family of ['-4', '-6']) {
      const { stdout } = await runProgram('nsenter', [`--net=${network}`, 'ip', family, 'route', 'show', 'default']);
      expect(stdout).to.equal('');
    }
  });

  it('sends a process outside that network to `kubeproof exec`', async () => {
    const { stderr } = await evaluate("import { startCluster } from 'kubeproof'; await startCluster()");
    expect(stderr).to.include('kubeproof exec');
  });

  it('starts again after it was killed', async () => {
    const killed = await start();
    process.kill(killed.pid, 'SIGKILL');
    await retry.until(() => readFileSync(join(killed.cgroups[0], 'cgroup.procs'), 'utf8') === '');
    expect((await start()).pid).not.to.equal(killed.pid);
  });

  it('leaves no socket after `down`, and no cgroup, so no process or namespace either', async () => {
    const { run, cgroups } = await start();
    expect((await down()).exitCode).to.equal(0);
    expect([run, ...cgroups].filter(existsSync)).to.deep.equal([]);
  });
});
