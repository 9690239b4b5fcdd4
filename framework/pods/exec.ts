import type { V1Status } from '@kubernetes/client-node';
import { ConnectionError } from '../api/index.js';
import { type WaitOptions, within } from '../scope/index.js';
import { endOf, indent, startOf, terminalText } from '../text/index.js';
import { BASIC_PROTOCOL, type Channels, CLOSABLE_PROTOCOL, openChannels } from './channels.js';
import { defaultContainerOf, PodError, podPath, type PodTarget, readPod } from './pod-target.js';

/** The options of a command in a container. */
export interface ExecOptions extends WaitOptions {
  /** By default, the one that kubectl would choose. */
  container?: string;
  /** The command's whole input. */
  stdin?: string | Uint8Array;
}

/** How a command ended. */
export interface ExecResult {
  /** Its standard output, read as UTF-8. */
  stdout: string;
  /** Its standard error, read as UTF-8. */
  stderr: string;
  /** One that is not 0 is a result too, and throws nothing. */
  exitCode: number;
}

export interface ExecTarget extends PodTarget {
  /** Set where the server's WebSockets cannot carry the end of stdin, which is before Kubernetes 1.30. */
  kubectl?: (args: string[], input: string | Uint8Array, signal: AbortSignal) => Promise<ExecResult>;
}

const [STDIN, STDOUT, STDERR, STATUS, CLOSE] = [0, 1, 2, 3, 255];
const STDIN_CHUNK = 32 * 1024;
const MAX_OUTPUT = 256 * 1024 * 1024;

export async function exec(
  target: ExecTarget,
  argv: readonly string[],
  options: ExecOptions = {},
): Promise<ExecResult> {
  const result = await execForBytes(target, argv, options);
  return { ...result, stdout: result.stdout.toString() };
}

export async function execForBytes(
  target: ExecTarget,
  argv: readonly string[],
  options: ExecOptions,
): Promise<Omit<ExecResult, 'stdout'> & { stdout: Buffer }> {
  const title = `exec ${startOf(argv.join(' '), 80)} in pod ${target.name}`;
  const received: Record<number, Buffer[]> = { [STDOUT]: [], [STDERR]: [], [STATUS]: [] };
  const bytesOf = (channel: number) => Buffer.concat(received[channel] ?? []);
  const explain = () => indent([STDOUT, STDERR].map(bytesOf).map(lastOutput).join('')).trimEnd();

  const run = async (signal: AbortSignal) => {
    const container = options.container ?? defaultContainerOf(await readPod(target, signal)) ?? '';
    const stdin = options.stdin?.length ? Buffer.from(options.stdin) : undefined;
    if (stdin && target.kubectl) {
      const args = ['exec', '-i', `--namespace=${target.namespace}`, `--container=${container}`, target.name];
      return fromKubectl(title, await target.kubectl([...args, '--', ...argv], stdin, signal));
    }

    const query = new URLSearchParams({ container, stdout: 'true', stderr: 'true', stdin: String(Boolean(stdin)) });
    for (const argument of argv) query.append('command', argument);
    const tooMuch = new AbortController();
    let size = 0;
    const channels = await openChannels(target.api, {
      path: podPath(target, '/exec'),
      query,
      protocols: stdin ? [CLOSABLE_PROTOCOL] : [CLOSABLE_PROTOCOL, BASIC_PROTOCOL],
      signal: AbortSignal.any([signal, tooMuch.signal]),
      onData(channel, data) {
        received[channel]?.push(data);
        if ((size += data.length) > MAX_OUTPUT)
          tooMuch.abort(new PodError('TooMuchOutput', `${title} printed more than 256 MiB`));
      },
    });
    if (stdin) await sendStdin(channels, stdin);
    await channels.closed;
    tooMuch.signal.throwIfAborted();
    const exitCode = exitCodeOf(title, bytesOf(STATUS).toString());
    return { stdout: bytesOf(STDOUT), stderr: bytesOf(STDERR).toString(), exitCode };
  };
  return within(title, options, run, explain);
}

async function sendStdin(channels: Channels, stdin: Buffer): Promise<void> {
  for (let offset = 0; offset < stdin.length; offset += STDIN_CHUNK) {
    await channels.send(STDIN, stdin.subarray(offset, offset + STDIN_CHUNK));
  }
  await channels.send(CLOSE, Buffer.of(STDIN));
}

function exitCodeOf(title: string, statusText: string): number {
  if (!statusText) throw new ConnectionError(`${title}: the connection closed before the command's exit code arrived`);
  const status = JSON.parse(statusText) as V1Status;
  if (status.status === 'Success') return 0;
  const code = status.details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message;
  if (code === undefined) throw new PodError('CannotRun', terminalText(`${title} could not run: ${status.message}`));
  return Number(code);
}

// kubectl exits 1 for its own errors too, but adds this line only for the command's.
function fromKubectl(title: string, { stdout, stderr, exitCode }: ExecResult) {
  const trailer = /command terminated with exit code \d+\n$/;
  if (exitCode !== 0 && !trailer.test(stderr))
    throw new PodError('CannotRun', terminalText(`${title} could not run: ${stderr.trim()}`));
  return { stdout: Buffer.from(stdout), stderr: stderr.replace(trailer, ''), exitCode };
}

/** The options of `attachToPod`. */
export interface AttachOptions extends WaitOptions {
  /** The pod's default container if left out. */
  container?: string;
  /** Typed into the process, whose container must have `stdin: true`. */
  stdin?: string;
  /** Detaches once the output matches or contains this. */
  until: RegExp | string;
}

export function attach(target: PodTarget, options: AttachOptions): Promise<string> {
  const { stdin, until } = options;
  const title = `attach to pod ${target.name} until ${String(until)}`;
  const chunks: Buffer[] = [];
  const output = (): string => Buffer.concat(chunks).toString();
  const isDone = (): boolean => (typeof until === 'string' ? output().includes(until) : output().search(until) >= 0);
  const explain = (): string => indent(lastOutput(Buffer.concat(chunks)) || 'it printed nothing');

  const run = async (signal: AbortSignal): Promise<string> => {
    const container = options.container ?? defaultContainerOf(await readPod(target, signal)) ?? '';
    const detach = new AbortController();
    const channels = await openChannels(target.api, {
      path: podPath(target, '/attach'),
      query: new URLSearchParams({ container, stdout: 'true', stderr: 'true', stdin: String(Boolean(stdin)) }),
      protocols: [BASIC_PROTOCOL],
      signal: AbortSignal.any([signal, detach.signal]),
      onData(channel, data) {
        if (channel !== STDOUT && channel !== STDERR) return;
        chunks.push(data);
        if (isDone()) detach.abort();
      },
    });
    if (stdin) await channels.send(STDIN, Buffer.from(stdin));
    await channels.closed;
    if (!isDone()) throw new Error(`${title}: the connection ended first\n\n${explain()}\n`);
    return output();
  };
  return within(title, options, run, explain);
}

const SHOWN_CHARACTERS = 1_000;
// Far more than is shown, so that a secret which straddles the cut is still seen whole.
const DECODED_BYTES = 64 * 1024;

/** The end of what a process printed, for an error message. */
function lastOutput(bytes: Buffer): string {
  return terminalText(endOf(bytes.subarray(-DECODED_BYTES).toString(), SHOWN_CHARACTERS));
}
