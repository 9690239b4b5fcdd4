// The engine for a Debian machine that has none. scripts/engine/start.sh runs dockerd in a network namespace with no
// route out, so it can pull nothing, and its clusters can be reached only by a process that has entered that namespace.
// It outlives the command that started it, and is stopped when its last cluster goes.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  bridgePort,
  cachePath,
  inspectorPortIn,
  hasErrorCode,
  holdLock,
  type LockMode,
  packagePath,
  runProgram,
  variables,
} from '../../os/index.js';
import { currentScope, type Resource } from '../../scope/index.js';
import { indent, SetupError } from '../../text/index.js';
import { docker, type Engine, isAnswering, listContainers, removeContainers } from '../engine/docker.js';
import { once } from '../once.js';
import { packagedImages } from './package-images.js';
import { adminPath, ensureDebianPrograms, findConda, packagedTools } from './packages.js';

const WHERE_IT_RUNS =
  'run where root may create namespaces and cgroups, such as a VM or a privileged container, or set DOCKER_HOST';
const START_TIMEOUT = 120_000;
const PROGRAMS = {
  dockerd: 'docker.io',
  containerd: 'containerd',
  runc: 'runc',
  iptables: 'iptables',
  ip: 'iproute2',
  mmdebstrap: 'mmdebstrap',
};

/** Each cache has its own private engine. Its socket is under /run because a socket's path must be short. */
function privatePaths(): Record<'run' | 'endpoint' | 'pid' | 'data' | 'log', string> {
  const run = `/run/kubeproof-${createHash('sha256').update(cachePath()).digest('hex').slice(0, 8)}`;
  return {
    run,
    endpoint: `unix://${run}/docker.sock`,
    pid: join(run, 'pid'),
    data: cachePath('engine', 'data'),
    log: cachePath('engine', 'log'),
  };
}

/** Held shared while a cluster is being set up, and alone to stop the engine. */
function holdEngine(mode: LockMode): Promise<Resource> {
  return holdLock(cachePath('locks', 'engine-use'), mode, { waitingFor: 'other users of the private engine' });
}

async function stopEngine(): Promise<void> {
  await runProgram('bash', [packagePath('scripts/engine/stop.sh'), privatePaths().run]);
}

async function launch(engine: Engine): Promise<void> {
  const { run, data, log, pid } = privatePaths();
  await stopEngine();
  for (const folder of [run, data]) mkdirSync(folder, { recursive: true, mode: 0o700 });
  const output = openSync(log, 'w');
  const daemon = spawn('bash', [packagePath('scripts/engine/start.sh'), run, data, process.execPath], {
    cwd: '/',
    detached: true,
    stdio: ['ignore', output, output],
    env: { PATH: adminPath() },
  });
  daemon.unref();
  closeSync(output);
  writeFileSync(pid, String(daemon.pid));

  const giveUpAt = performance.now() + START_TIMEOUT;
  while (!(await isAnswering(engine))) {
    if (daemon.exitCode !== null || daemon.signalCode !== null || performance.now() > giveUpAt) {
      await stopEngine();
      const lastLines = readFileSync(log, 'utf8').trim().split('\n').slice(-8).join('\n');
      throw new SetupError(`the private engine did not start (see ${log}):\n${indent(lastLines)}`, WHERE_IT_RUNS);
    }
    await sleep(100, undefined, { signal: currentScope().signal });
  }
}

async function startEngine(engine: Engine): Promise<void> {
  // Nothing is installed on a machine where the set-up cannot be finished.
  if (!packagedTools.find('kind')) findConda();
  await ensureDebianPrograms(PROGRAMS);
  // Debian 12's docker.io includes the client; 13's does not.
  await ensureDebianPrograms({ docker: 'docker-cli' });
  await once({
    key: 'engine',
    title: 'starting a private Docker engine with no route out',
    // An engine whose data has been deleted under it still answers.
    isDone: async () => existsSync(join(privatePaths().data, 'image')) && (await isAnswering(engine)),
    run: () => launch(engine),
  });
}

/** Images stay for the next start. */
async function retireEngine(engine: Engine, isNeeded: () => Promise<boolean>): Promise<string> {
  const stays = 'the private engine stays, since it has other clusters';
  if (await isNeeded()) return stays;
  const lock = await holdEngine('exclusive');
  try {
    if (await isNeeded()) return stays;
    if (await isAnswering(engine)) {
      await removeContainers(engine, await listContainers(engine));
      await docker(engine, ['volume', 'prune', '--force']);
    }
    await stopEngine();
    return 'the private engine is stopped';
  } finally {
    await lock.close();
  }
}

const closedNetwork = (): string => `/proc/${readFileSync(privatePaths().pid, 'utf8')}/ns/net`;

function isInside(): boolean {
  try {
    return readlinkSync(closedNetwork()) === readlinkSync('/proc/self/ns/net');
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT')) return false;
    throw error;
  }
}

/** They last as long as this process, which may run its program many times. */
const bridged = new Set<number>();

export function privateEngine(): Engine {
  const { endpoint, log } = privatePaths();
  // Neither Ryuk's image nor BuildKit's front end can be pulled there.
  const env = { DOCKER_HOST: endpoint, DOCKER_BUILDKIT: '0', TESTCONTAINERS_RYUK_DISABLED: 'true' };
  const engine: Engine = {
    endpoint,
    source: 'private',
    env,
    tools: packagedTools,
    images: packagedImages,
    start: () => startEngine(engine),
    async describeSetUp() {
      const namespaces = ['--net', '--mount', '--cgroup', '--pid', '--fork', 'true'];
      const { exitCode, stderr } = await runProgram('unshare', namespaces, {
        check: false,
        env: { PATH: adminPath() },
      });
      if (exitCode !== 0)
        throw new SetupError(`none is configured, and a private one cannot run here: ${stderr.trim()}`, WHERE_IT_RUNS);
      return `none is configured; a private one will be set up with apt and ${findConda()} (log: ${log})`;
    },
    hold: () => holdEngine('shared'),
    retire: (isNeeded) => retireEngine(engine, isNeeded),
    pull(image) {
      const problem = `the private engine does not have ${image}, and has no network to pull it from`;
      throw new SetupError(problem, 'check the name, or load it with `kubeproof exec -- docker load --input FILE`');
    },
    assertReachable() {
      if (isInside()) return;
      throw new SetupError(
        "this machine has no Docker engine of its own, so clusters run on kubeproof's private one, whose network this process is outside of",
        'run your command through `npx kubeproof exec -- COMMAND`',
      );
    },
    withinReach([file = '', ...args]) {
      if (isInside()) return { file, args, env };
      const own = `/proc/${process.pid}/ns/net`;
      // From here, since under --inspect-brk the program runs none of our code until a debugger has reached it.
      const port = inspectorPortIn(args);
      if (port && !bridged.has(port)) bridgePort(port, own, closedNetwork());
      if (port) bridged.add(port);
      const outer = variables({ OUTER_NETWORK: own, BRIDGED_PORT: port?.toString() });
      return { file: 'nsenter', args: [`--net=${closedNetwork()}`, '--', file, ...args], env: { ...env, ...outer } };
    },
    adviseAccess: () =>
      'its network is closed; reach it with `npx kubeproof exec -- kubectl get nodes`, given the same flags',
  };
  return engine;
}
