import { ProgramError, type ProgramOptions, type ProgramResult, runProgram } from '../../os/index.js';
import type { Resource } from '../../scope/index.js';
import { messageOf } from '../../text/index.js';
import { findOnPath } from '../tools/path-lookup.js';
import type { ToolName } from '../versions.js';

/**
 * A Docker engine, with all that depends on which one it is: how it is started and reached, and where tools and images
 * come from. `findEngine` chooses the implementation once, and no other code asks which it has.
 */
export interface Engine {
  readonly endpoint: string;
  /** Where the endpoint was found, for messages. */
  readonly source: string;
  /** What docker, kind and testcontainers need in their environment to use it. */
  readonly env: Record<string, string>;
  readonly tools: ToolSource;
  readonly images: ImageSource;
  /** Resolves once it answers. */
  start(): Promise<void>;
  /** What `start` would set up, where that is kubeproof's job. Rejects if it could not. */
  describeSetUp?(): Promise<string>;
  /** Keeps `retire` waiting while a cluster is being set up. */
  hold?(): Promise<Resource>;
  /** Stops an engine that kubeproof started, unless it is needed. Resolves with a sentence on what became of it. */
  retire?(isNeeded: () => Promise<boolean>): Promise<string>;
  /** `fix` is the advice for an image that the registry lacks. */
  pull(image: string, fix: string): Promise<void>;
  /** Refuses if this process cannot connect to the engine's clusters. */
  assertReachable?(): void;
  /** How to start a program so that it can. */
  withinReach(argv: readonly string[]): Launch;
  /** Tells a user how to run kubectl against a cluster on it. */
  adviseAccess(kubeconfig: string): string;
}

export interface Launch {
  file: string;
  args: string[];
  env: Record<string, string>;
}

export interface ToolSource {
  /** Where the tool is, if it needs no installing. */
  find(name: ToolName): string | undefined;
  ensure(name: ToolName): Promise<string>;
  /** Throws if this machine lacks something that `ensure` needs to install it. */
  checkCanInstall(name: ToolName): void;
  /** For a Kubernetes that the usual kind cannot start, where this source has a kind that can. */
  ensureNewerKind?(): Promise<string>;
}

export interface ImageSource {
  /** Resolves with the reference of a node image that the engine then has. */
  ensureNode(engine: Engine, version: string): Promise<NodeImage>;
  /** Changes nothing. Rejects if `ensureNode` cannot work, and resolves with a doubt if it may not. */
  examineNode(engine: Engine, version: string): Promise<string | undefined>;
  /** Names an image with Node.js, on which the fixture is built. */
  base(): string;
  ensureBase(engine: Engine): Promise<unknown>;
  /** Whether testcontainers can pull its reaper, Ryuk. */
  hasRegistry: boolean;
}

export interface NodeImage {
  reference: string;
  id: string;
  /** Known where the image was chosen by it. */
  version?: string;
  /** What the image itself declares that kubeadm must be told. */
  kubeadmPatch?: string;
}

const ANSWER_TIMEOUT = 30_000;

export function docker(engine: Engine, args: readonly string[], options: ProgramOptions = {}): Promise<ProgramResult> {
  return runProgram('docker', args, { ...options, env: { ...engine.env, ...options.env } });
}

export async function ping(engine: Engine): Promise<ProgramResult> {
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

export async function listContainers(engine: Engine, label?: string): Promise<string[]> {
  const { stdout } = await docker(engine, ['ps', '--all', '--quiet', ...(label ? ['--filter', `label=${label}`] : [])]);
  return stdout.split('\n').filter(Boolean);
}

export async function removeContainers(engine: Engine, ids: string[]): Promise<void> {
  if (ids.length > 0) await docker(engine, ['rm', '--force', '--volumes', ...ids]);
}

/** testcontainers ignores Docker contexts and reads only this process's environment. */
export function pointTestcontainersAt(engine: Engine): void {
  if (!engine.images.hasRegistry) process.env.TESTCONTAINERS_RYUK_DISABLED ??= 'true';
  // Ryuk mounts the engine's socket. Colima, Lima and Rancher Desktop forward theirs out of a VM, where it has the usual path.
  if (/^unix:.*\/(\.?colima|\.lima|\.rd)\//.test(engine.endpoint))
    process.env.TESTCONTAINERS_DOCKER_SOCKET_OVERRIDE ??= '/var/run/docker.sock';
  Object.assign(process.env, engine.env);
  if (engine.endpoint.startsWith('unix://')) process.env.DOCKER_HOST ||= engine.endpoint;
}
