import { indent, SetupError } from '../../text/index.js';
import { officialImages } from '../images/node-image.js';
import { releasedTools } from '../tools/downloads.js';
import { findOnPath } from '../tools/path-lookup.js';
import { docker, type Engine, ping } from './docker.js';

/** The user's own engine: Docker, Docker Desktop, Colima and the like. kubeproof never starts or stops it. */
export function installedEngine(endpoint: string, source: string, images = officialImages): Engine {
  const engine: Engine = {
    endpoint,
    source,
    env: {},
    tools: releasedTools,
    images,
    async start() {
      if (!findOnPath('docker')) throw new SetupError('docker was not found', adviseInstallingDocker());
      const { exitCode, stderr } = await ping(engine);
      if (exitCode === 0) return;
      await refusePodman(engine);
      throw new SetupError(
        `the Docker engine at ${endpoint} (from ${source}) does not answer:\n${indent(stderr.trim())}`,
        /permission denied/i.test(stderr)
          ? 'add your user to the docker group and log in again'
          : `start that engine, or change ${source}`,
      );
    },
    async pull(image, fix) {
      const { exitCode, stderr } = await docker(engine, ['pull', '--quiet', '--', image], { check: false });
      if (exitCode !== 0)
        throw new SetupError(`${image} is not here and cannot be pulled:\n${indent(stderr.trim())}`, fix);
    },
    withinReach: ([file = '', ...args]) => ({ file, args, env: {} }),
    adviseAccess: (kubeconfig) => `reach it with KUBECONFIG=${kubeconfig}`,
  };
  return engine;
}

const PODMAN_ADVICE =
  'kubeproof cannot start a cluster on Podman: make one with `KIND_EXPERIMENTAL_PROVIDER=podman kind create cluster`, and give --context kind-kind';

export const adviseInstallingDocker = (): string =>
  findOnPath('podman') ? PODMAN_ADVICE : 'install Docker and start it';

/** Podman's packages can install it under Docker's name. */
export async function refusePodman(engine: Engine): Promise<void> {
  const { stdout } = await docker(engine, ['--version'], { check: false });
  if (/^podman/i.test(stdout)) throw new SetupError(`docker here is ${stdout.trim()}`, PODMAN_ADVICE);
}
