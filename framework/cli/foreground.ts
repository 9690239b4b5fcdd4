import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { runScope } from '../scope/index.js';
import { SetupError } from '../text/index.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Runs a program on this process's own streams. Resolves with its status, as a shell would give it. */
export async function runInForeground(file: string, args: string[], env: Record<string, string>): Promise<number> {
  runScope().signal.throwIfAborted();
  const child = spawn(file, args, { stdio: 'inherit', env: { ...process.env, ...env } });
  const status = new Promise<number>((resolve, reject) => {
    child.on('error', (cause) =>
      reject(new SetupError(`${file} cannot be run: ${cause.message}`, undefined, { cause })),
    );
    child.on('exit', (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 2)));
  });
  const forward = (signal: NodeJS.Signals): void => void child.kill(signal);
  for (const signal of SIGNALS) process.on(signal, forward);
  // On Ctrl-C the cluster must stay until the program has cleaned up in it.
  const ended = runScope().defer(`wait for ${file}`, () => Promise.allSettled([status]));
  try {
    return await status;
  } finally {
    for (const signal of SIGNALS) process.off(signal, forward);
    await ended.close();
  }
}
