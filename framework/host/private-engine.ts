import { spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cachePath, holdLock, type LockMode, packagePath, runProgram } from '../os/index.js';
import { currentScope, type Resource } from '../scope/index.js';
import { indent, SetupError } from '../text/index.js';
import { findConda, hasEnvironment } from './conda.js';
import { adminPath, ensureDebianPrograms } from './debian.js';
import { once } from './once.js';
import { privatePaths } from './private-paths.js';
import { packagedTools } from './tools.js';

const START_TIMEOUT = 120_000;
const PROGRAMS = {
  dockerd: 'docker.io',
  containerd: 'containerd',
  runc: 'runc',
  iptables: 'iptables',
  ip: 'iproute2',
  mmdebstrap: 'mmdebstrap',
};

/** Held shared while a cluster is being set up, and alone to stop the engine. */
export function holdPrivateEngine(mode: LockMode): Promise<Resource> {
  return holdLock(cachePath('locks', 'engine-use'), mode, { waitingFor: 'other users of the private engine' });
}

export async function stopPrivateEngine(): Promise<void> {
  await runProgram('bash', [packagePath('scripts/engine/stop.sh'), privatePaths().run]);
}

async function launch(isAnswering: () => Promise<boolean>): Promise<void> {
  const { run, data, log, pid } = privatePaths();
  await stopPrivateEngine();
  for (const folder of [run, data]) mkdirSync(folder, { recursive: true, mode: 0o700 });
  const output = openSync(log, 'w');
  const engine = spawn('bash', [packagePath('scripts/engine/start.sh'), run, data, process.execPath], {
    cwd: '/',
    detached: true,
    stdio: ['ignore', output, output],
    env: { PATH: adminPath() },
  });
  engine.unref();
  closeSync(output);
  writeFileSync(pid, String(engine.pid));

  const giveUpAt = performance.now() + START_TIMEOUT;
  while (!(await isAnswering())) {
    if (engine.exitCode !== null || engine.signalCode !== null || performance.now() > giveUpAt) {
      await stopPrivateEngine();
      const lastLines = readFileSync(log, 'utf8').trim().split('\n').slice(-8).join('\n');
      throw new SetupError(
        `the private engine did not start (see ${log}):\n${indent(lastLines)}`,
        'run where root may create namespaces and cgroups, such as a VM or a privileged container, or set DOCKER_HOST',
      );
    }
    await sleep(100, undefined, { signal: currentScope().signal });
  }
}

export async function startPrivateEngine(isAnswering: () => Promise<boolean>): Promise<void> {
  // Nothing is installed on a machine where the set-up cannot be finished.
  if (!hasEnvironment(packagedTools)) findConda();
  await ensureDebianPrograms(PROGRAMS);
  // Debian 12's docker.io includes the client; 13's does not.
  await ensureDebianPrograms({ docker: 'docker-cli' });
  await once({
    key: 'engine',
    title: 'starting a private Docker engine with no route out',
    // An engine whose data has been deleted under it still answers.
    isDone: async () => existsSync(join(privatePaths().data, 'image')) && (await isAnswering()),
    run: () => launch(isAnswering),
  });
}
