import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { hasErrorCode } from './files.js';

/** Names a process for good: pids are reused, and mean nothing on another host or in another container. */
export interface ProcessId {
  host: string;
  pid: number;
  started: string;
}

const hasProc = (): boolean => existsSync('/proc/self/stat');

function startTimeOf(pid: number): string | undefined {
  if (!hasProc()) {
    const env = { ...process.env, LC_ALL: 'C', TZ: 'UTC' };
    const { stdout, error, signal } = spawnSync('ps', ['-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8', env });
    if (error) throw error;
    // Ctrl-C reaches ps too, and its silence would then mean that a live process is dead.
    if (signal) return startTimeOf(pid);
    return stdout.trim() || undefined;
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return fields[0] === 'Z' ? undefined : fields[19];
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT', 'ESRCH')) return undefined;
    throw error;
  }
}

export const processOf = (pid: number): ProcessId => ({
  // A Mac's host name changes with its network, so there its home folder stands for it.
  host: hasProc() ? `${hostname()} ${readlinkSync('/proc/self/ns/pid')}` : homedir(),
  pid,
  started: startTimeOf(pid) ?? '',
});

let self: ProcessId | undefined;

export const thisProcess = (): ProcessId => (self ??= processOf(process.pid));

/** A process on another host cannot be seen, so it counts as alive. */
export function isAlive({ host, pid, started }: ProcessId): boolean {
  return host !== thisProcess().host || startTimeOf(pid) === started;
}

/** Whether the group had a member to signal. Signal 0 only asks. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch (error) {
    // macOS answers EPERM for a group of zombies.
    if (hasErrorCode(error, 'ESRCH', 'EPERM')) return false;
    throw error;
  }
}
