import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { hasErrorCode, type ProgramOptions, type ProgramResult, runProgram } from '../os/index.js';
import type { Engine } from './engine.js';
import { privatePaths } from './private-paths.js';

const closedNetwork = (): string => `/proc/${readFileSync(privatePaths().pid, 'utf8')}/ns/net`;

/** The private engine's clusters can be reached only from inside its network namespace. */
export function canReachClusters(engine: Engine): boolean {
  if (!engine.isPrivate) return true;
  try {
    return readlinkSync(closedNetwork()) === readlinkSync('/proc/self/ns/net');
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT')) return false;
    throw error;
  }
}

/** How to start `argv` so that it can reach the engine's clusters. */
export function withinReach(
  engine: Engine,
  [file = '', ...args]: readonly string[],
): { file: string; args: string[]; env: Record<string, string> } {
  if (canReachClusters(engine)) return { file, args, env: engine.env };
  return {
    file: 'nsenter',
    args: [`--net=${closedNetwork()}`, '--', file, ...args],
    env: { ...engine.env, KUBEPROOF_OUTER_NETWORK: `/proc/${process.pid}/ns/net` },
  };
}

/** Runs a package manager. Under `kubeproof exec` it runs in the network that the command was started from. */
export function runInstaller(file: string, args: string[], options?: ProgramOptions): Promise<ProgramResult> {
  const outer = process.env.KUBEPROOF_OUTER_NETWORK;
  return outer && existsSync(outer)
    ? runProgram('nsenter', [`--net=${outer}`, '--', file, ...args], options)
    : runProgram(file, args, options);
}
