import { existsSync, lstatSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { ProgramError, type ProgramOptions, type ProgramResult, readText, runProgram } from '../os/index.js';
import { indent, messageOf, SetupError } from '../text/index.js';
import { isRootOnDebian } from './debian.js';
import { findOnPath } from './path-lookup.js';
import { startPrivateEngine } from './private-engine.js';
import { privatePaths } from './private-paths.js';

export interface Engine {
  endpoint: string;
  /** Where the endpoint was found, for messages. */
  source: string;
  isPrivate: boolean;
  /** What docker, kind and testcontainers need in their environment to use it. */
  env: Record<string, string>;
}

export interface EngineSettings {
  dockerHost?: string;
  context?: { name: string; endpoint: string };
  hasSocket: boolean;
  isRootOnDebian: boolean;
}

const SOCKET = '/var/run/docker.sock';
const ANSWER_TIMEOUT = 30_000;

/** Whatever is configured wins, even if it is down: a second engine would only hide that. */
export function chooseEngine({ dockerHost, context, hasSocket, isRootOnDebian }: EngineSettings): Engine | undefined {
  const { endpoint } = privatePaths();
  const configured = (endpoint: string, source: string): Engine => ({ endpoint, source, isPrivate: false, env: {} });
  if (dockerHost !== endpoint) {
    if (dockerHost) return configured(dockerHost, 'DOCKER_HOST');
    if (context) return configured(context.endpoint, `the Docker context "${context.name}"`);
    if (hasSocket) return configured(`unix://${SOCKET}`, 'the default socket');
    if (!isRootOnDebian) return undefined;
  }
  // Neither Ryuk's image nor BuildKit's front end can be pulled there.
  const env = { DOCKER_HOST: endpoint, DOCKER_BUILDKIT: '0', TESTCONTAINERS_RYUK_DISABLED: 'true' };
  return { endpoint, source: 'private', isPrivate: true, env };
}

async function contextName(): Promise<string | undefined> {
  const file = join(process.env.DOCKER_CONFIG || join(homedir(), '.docker'), 'config.json');
  const saved = existsSync(file) ? /"currentContext"\s*:\s*"([^"]+)"/.exec(await readText(file))?.[1] : undefined;
  const name = process.env.DOCKER_CONTEXT || saved;
  return name === 'default' ? undefined : name;
}

async function currentContext(): Promise<EngineSettings['context']> {
  const name = await contextName();
  if (!name) return undefined;
  const args = ['context', 'inspect', '--format', '{{.Endpoints.docker.Host}}', '--', name];
  const { stdout, stderr, exitCode } = await runProgram('docker', args, { check: false });
  if (exitCode === 0) return { name, endpoint: stdout.trim() };
  throw new SetupError(
    `the Docker context "${name}" cannot be used:\n${indent(stderr.trim())}`,
    'choose another with `docker context use`',
  );
}

/** The engine that would be used. Nothing is installed or started. */
export async function findEngine(): Promise<Engine | undefined> {
  const dockerHost = process.env.DOCKER_HOST || undefined;
  return chooseEngine({
    dockerHost,
    context: dockerHost ? undefined : await currentContext(),
    // A stopped Docker Desktop leaves a dangling link.
    hasSocket: lstatSync(SOCKET, { throwIfNoEntry: false }) !== undefined,
    isRootOnDebian: isRootOnDebian(),
  });
}

export function docker(engine: Engine, args: readonly string[], options: ProgramOptions = {}): Promise<ProgramResult> {
  return runProgram('docker', args, { ...options, env: { ...engine.env, ...options.env } });
}

async function ping(engine: Engine): Promise<ProgramResult> {
  try {
    const args = ['version', '--format', '{{.Server.Version}}'];
    return await docker(engine, args, { check: false, timeout: ANSWER_TIMEOUT });
  } catch (error) {
    if (!(error instanceof ProgramError)) throw error;
    return { stdout: '', stderr: messageOf(error), exitCode: 1 };
  }
}

export async function isAnswering(engine: Engine): Promise<boolean> {
  return findOnPath('docker') !== undefined && (await ping(engine)).exitCode === 0;
}

/** An engine that answers. The private one is installed and started if need be. */
export async function ensureEngine(): Promise<Engine> {
  const engine = await findEngine();
  if (!engine) {
    throw new SetupError(
      `no Docker engine is configured: there is no DOCKER_HOST, no Docker context and no ${SOCKET}`,
      'install Docker and start it',
    );
  }
  if (engine.isPrivate) {
    await startPrivateEngine(() => isAnswering(engine));
    return engine;
  }
  const { exitCode, stderr } = await ping(engine);
  if (exitCode === 0) return engine;
  throw new SetupError(
    `the Docker engine at ${engine.endpoint} (from ${engine.source}) does not answer:\n${indent(stderr.trim())}`,
    /permission denied/i.test(stderr)
      ? 'add your user to the docker group and log in again'
      : `start that engine, or change ${engine.source}`,
  );
}

/** testcontainers ignores Docker contexts and reads only this process's environment. */
export function pointTestcontainersAt(engine: Engine, fromPackages: boolean): void {
  // Images come from packages where there is no registry, and then Ryuk cannot be pulled either.
  if (fromPackages) process.env.TESTCONTAINERS_RYUK_DISABLED ??= 'true';
  Object.assign(process.env, engine.env);
  if (engine.endpoint.startsWith('unix://')) process.env.DOCKER_HOST ||= engine.endpoint;
}
