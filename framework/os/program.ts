import { currentScope } from '../scope/index.js';
import { endOf, formatDuration, indent, SetupError, terminalText } from '../text/index.js';

export interface ProgramOptions {
  input?: string | Uint8Array;
  /** Added to this process's environment. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** The current scope's by default. */
  signal?: AbortSignal;
  timeout?: number;
  /** Whether a non-zero exit throws. True by default. */
  check?: boolean;
}

export interface ProgramResult {
  stdout: string;
  stderr: string;
  exitCode: number;
}

const SHOWN_LINES = 30;

export class ProgramError extends Error {
  override readonly name = 'ProgramError';

  constructor(
    command: string,
    outcome: string,
    readonly result: ProgramResult,
  ) {
    const output = result.stderr.trim() || result.stdout.trim();
    const shown = endOf(output, output.split('\n').slice(-SHOWN_LINES).join('\n').length);
    super(terminalText(`${command} ${outcome}${shown && `:\n${indent(shown)}`}`));
  }
}

/** Runs a program to its end, with no shell in between. */
export async function runProgram(
  file: string,
  args: readonly string[],
  options: ProgramOptions = {},
): Promise<ProgramResult> {
  const { input, env, cwd, timeout, signal = currentScope().signal, check = true } = options;
  signal.throwIfAborted();
  const { execa } = await import('execa');
  const run = await execa(file, args, {
    ...(input === undefined ? { stdin: 'ignore' } : { input }),
    env,
    cwd,
    timeout,
    cancelSignal: signal,
    reject: false,
    stripFinalNewline: false,
  });
  signal.throwIfAborted();
  if (run.code === 'ENOENT') {
    throw new SetupError(`${file} was not found`, `install ${file}, or put it on PATH`, { cause: run.cause });
  }
  const result = { stdout: run.stdout ?? '', stderr: run.stderr ?? '', exitCode: run.exitCode ?? -1 };
  if (run.timedOut)
    throw new ProgramError(run.escapedCommand, `did not end in ${formatDuration(timeout ?? 0)}`, result);
  if (run.exitCode === undefined || run.isMaxBuffer) {
    throw new ProgramError(run.escapedCommand, `did not finish (${run.signal ?? run.originalMessage})`, result);
  }
  if (check && run.exitCode !== 0) throw new ProgramError(run.escapedCommand, `exited ${run.exitCode}`, result);
  return result;
}
