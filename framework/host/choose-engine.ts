// The one place that chooses between the user's engine and what offline/ provides. A cluster's record keeps the choice,
// so that a later process treats the cluster as the one that made it did.
import { existsSync, lstatSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { readText, runProgram } from '../os/index.js';
import { indent, SetupError } from '../text/index.js';
import type { Engine } from './engine/docker.js';
import { adviseInstallingDocker, installedEngine } from './engine/installed.js';
import { packagedImages } from './offline/package-images.js';
import { isRootOnDebian } from './offline/packages.js';
import { privateEngine } from './offline/private-engine.js';

export interface EngineSettings {
  dockerHost?: string;
  context?: { name: string; endpoint: string };
  hasSocket: boolean;
  isRootOnDebian: boolean;
}

/** An engine as the fields of a cluster record. */
export interface StoredEngine {
  engine: Pick<Engine, 'endpoint' | 'source' | 'env'> & { isPrivate: boolean };
  fromPackages: boolean;
}

const SOCKET = '/var/run/docker.sock';

/** Whatever is configured wins, even if it is down: a second engine would only hide that. */
export function chooseEngine(settings: EngineSettings, fromPackages = false): Engine | undefined {
  const { dockerHost, context, hasSocket, isRootOnDebian } = settings;
  const images = fromPackages ? packagedImages : undefined;
  const own = privateEngine();
  if (dockerHost === own.endpoint) return own;
  if (dockerHost) return installedEngine(dockerHost, 'DOCKER_HOST', images);
  if (context) return installedEngine(context.endpoint, `the Docker context "${context.name}"`, images);
  if (hasSocket) return installedEngine(`unix://${SOCKET}`, 'the default socket', images);
  return isRootOnDebian ? own : undefined;
}

export function storeEngine({ endpoint, source, env, images }: Engine): StoredEngine {
  return {
    engine: { endpoint, source, isPrivate: source === 'private', env },
    fromPackages: images === packagedImages,
  };
}

export function restoreEngine({ engine, fromPackages }: StoredEngine): Engine {
  if (engine.isPrivate) return { ...privateEngine(), endpoint: engine.endpoint, env: engine.env };
  return installedEngine(engine.endpoint, engine.source, fromPackages ? packagedImages : undefined);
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
export async function findEngine({ fromPackages }: { fromPackages?: boolean } = {}): Promise<Engine | undefined> {
  const dockerHost = process.env.DOCKER_HOST || undefined;
  const context = dockerHost ? undefined : await currentContext();
  // A stopped Docker Desktop leaves a dangling link.
  const hasSocket = lstatSync(SOCKET, { throwIfNoEntry: false }) !== undefined;
  return chooseEngine({ dockerHost, context, hasSocket, isRootOnDebian: isRootOnDebian() }, fromPackages);
}

/** The same, where there must be one. */
export async function requireEngine(options?: { fromPackages?: boolean }): Promise<Engine> {
  const engine = await findEngine(options);
  if (engine) return engine;
  throw new SetupError(
    `no Docker engine is configured: there is no DOCKER_HOST, no Docker context and no ${SOCKET}`,
    adviseInstallingDocker(),
  );
}
