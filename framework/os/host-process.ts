// A program that runs beside the tests, such as an operator from source. It leads a process group of its own, so Ctrl-C
// does not reach it while clean-up still needs it, and one signal ends its children too. A small shell holds a pipe from
// this process and ends the group if that pipe closes, which covers a run that is killed. Nothing here keeps this
// process alive, since the run's scope is closed when it runs out of work.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters, types } from 'node:util';
import * as v from 'valibot';
import { currentScope, type Resource, type Scope, type WaitOptions, within } from '../scope/index.js';
import { checkArguments, endOf, fields, indent, is, mapOf, messageOf, satisfying } from '../text/index.js';
import { SetupError, startOf } from '../text/index.js';
import { noteProgram } from './inputs.js';
import { followInspectors } from './inspector.js';
import { signalGroup } from './process-id.js';
import { announceProcess, ProcessExitError, type ProcessReport } from './process-watch.js';

/** The options of `t.spawn`. `timeout` and `signal` are for the wait until it is ready. */
export interface SpawnOptions extends WaitOptions {
  /** Added to the test's own environment. `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  /** Its working folder, by default the test's. */
  cwd?: string | URL;
  /**
   * What to wait for: text or a pattern in a line of its output, a port that accepts connections on loopback, or a
   * function, which is called until it neither throws nor returns false.
   */
  ready?: string | RegExp | { port: number } | (() => unknown);
}

/** A running program. Closing it sends SIGTERM to it and its children, and SIGKILL 10 seconds later. */
export interface HostProcess extends Resource {
  /** Its process id. */
  readonly pid: number;
  /** The end of what it has written to both streams, about 256 KiB at most. */
  readonly output: string;
  /** Ends it and its children at once with SIGKILL, as a crash would. That does not fail the test. */
  kill(): Promise<void>;
}

const anyOf =
  (...schemas: v.GenericSchema[]) =>
  (value: unknown) =>
    schemas.some((schema) => v.is(schema, value));

/** For `optionsOf`. */
export const spawnOptions = {
  env: mapOf(v.optional(is.text)),
  cwd: satisfying(anyOf(is.name, v.object({ protocol: v.literal('file:') })), 'a path or a file URL'),
  ready: satisfying(
    anyOf(is.name, v.custom(types.isRegExp), fields({ port: is.port }), is.callback),
    'text or a RegExp to find in its output, { port }, or a function',
  ),
};

const GRACE_SECONDS = 10;
const MOST_OUTPUT = 256 * 1024;
const LONGEST_LINE = 16 * 1024;
const SHOWN_LINES = 20;
const SHOWN_OUTPUT = 4_000;
const POLL = 25;
/** How long the children of a program that has exited may keep its last output from us. */
const DRAIN = 500;

const GUARD = `read group || exit; read dismissed && exit; kill -s TERM -- -$group
for second in $(seq ${GRACE_SECONDS}); do sleep 1; kill -s 0 -- -$group || exit; done; kill -s KILL -- -$group`;

// Node writes its coverage when it signals itself, but not when a signal that it does not handle comes from outside.
const KEEP_COVERAGE = `--import=data:text/javascript,${encodeURIComponent(
  "process.prependOnceListener('SIGTERM', () => process.listenerCount('SIGTERM') || process.kill(process.pid))",
)}`;

/** The newest lines of both streams, each with its time. */
class Output {
  isCut = false;
  private readonly lines: { time: number; text: string }[] = [];
  /** By stream, the line that has not ended yet. */
  private readonly open = new Map<Socket, string>();
  private size = 0;

  /** `onText` also gets a line that has not ended, since a program may wait for ever after a prompt. */
  read(stream: Socket, onText: (text: string, isWhole: boolean) => void): void {
    stream.unref().setEncoding('utf8');
    stream.on('data', (chunk: string) => {
      const lines = ((this.open.get(stream) ?? '') + chunk).split(/\r?\n/);
      let rest = lines.pop() ?? '';
      while (rest.length > 2 * LONGEST_LINE) {
        const part = startOf(rest, LONGEST_LINE) || rest;
        lines.push(part);
        rest = rest.slice(part.length);
      }
      this.open.set(stream, rest);
      for (const line of lines) onText(this.add(line), true);
      if (rest) onText(stripVTControlCharacters(rest), false);
    });
  }

  text(prefix: (time: number) => string = () => ''): string {
    const open = [...this.open.values()].filter(Boolean).map((text) => ({ time: Date.now(), text }));
    return [...this.lines, ...open].map(({ time, text }) => `${prefix(time)}${text}\n`).join('');
  }

  /** For an error's message. */
  lastLines(): string {
    const text = this.text().trimEnd();
    const shown = Math.min(SHOWN_OUTPUT, text.split('\n').slice(-SHOWN_LINES).join('\n').length);
    return indent(text ? `its last output:\n${indent(endOf(text, shown))}` : 'it wrote nothing');
  }

  private add(line: string): string {
    const text = stripVTControlCharacters(line);
    this.lines.push({ time: Date.now(), text });
    this.size += text.length + 1;
    if (this.size <= MOST_OUTPUT) return text;
    // A tenth at a time, since shifting a long list for each line is slow.
    const last = this.lines.findIndex((old) => (this.size -= old.text.length + 1) <= 0.9 * MOST_OUTPUT);
    this.lines.splice(0, last + 1);
    this.isCut = true;
    return text;
  }
}

async function isListening(port: number): Promise<boolean> {
  const accepts = (host: string): Promise<unknown> => {
    const socket = connect(port, host);
    return once(socket, 'connect').finally(() => socket.destroy());
  };
  return Promise.any(['127.0.0.1', '::1'].map(accepts)).then(
    () => true,
    () => false,
  );
}

/** `isMet` may throw, which counts as not yet. */
function readiness(ready: NonNullable<SpawnOptions['ready']>) {
  if (typeof ready === 'function') return { expected: 'its ready function to pass', isMet: ready };
  if (typeof ready !== 'string' && 'port' in ready)
    return { expected: `port ${ready.port} to accept connections`, isMet: () => isListening(ready.port) };
  let isSeen = false;
  return {
    expected: `a line with ${typeof ready === 'string' ? JSON.stringify(ready) : String(ready)}`,
    isMet: () => isSeen,
    hear: (text: string) => (isSeen ||= typeof ready === 'string' ? text.includes(ready) : text.search(ready) >= 0),
  };
}

async function stopGroup(child: ChildProcess, closed: Promise<unknown>, isGentle: boolean): Promise<void> {
  const group = child.pid as number;
  if (isGentle && signalGroup(group, 'SIGTERM')) {
    let giveUpAt = performance.now() + GRACE_SECONDS * 1_000;
    // Where nothing reaps orphans, as in many containers, a group never empties.
    void closed.then(() => (giveUpAt = Math.min(giveUpAt, performance.now() + 2 * DRAIN)));
    while (signalGroup(group, 0) && performance.now() < giveUpAt) await sleep(POLL);
  }
  signalGroup(group, 'SIGKILL');
  // A child that has left the group may hold the pipes for ever.
  while (child.exitCode === null && child.signalCode === null) await Promise.race([closed, sleep(POLL)]);
  await Promise.race([closed, sleep(DRAIN)]);
}

/** Starts a program that ends with the current scope, and whose earlier exit fails the tests that run in `owner`. */
export async function startProcess(
  argv: readonly string[],
  options: SpawnOptions = {},
  owner: Scope = currentScope(),
): Promise<HostProcess> {
  const [file = '', ...args] = argv;
  const { ready } = options;
  const command = startOf([basename(file), ...args].join(' ').replace(/\s+/g, ' '), 100).trimEnd();
  const cwd = typeof options.cwd === 'object' ? fileURLToPath(options.cwd.href) : options.cwd;
  if (cwd && !existsSync(`${cwd}/.`)) {
    throw new SetupError(
      `${command} cannot run in ${cwd}, which ${existsSync(cwd) ? 'is not a folder' : 'does not exist'}`,
    );
  }
  if (typeof ready === 'object' && 'port' in ready && (await isListening(ready.port))) {
    const problem = `port ${ready.port} is in use before ${command} has started, so it cannot tell when that is ready`;
    throw new SetupError(problem, 'stop the program that listens there, or choose another port');
  }
  const env = { ...process.env, ...options.env };
  if (env.NODE_V8_COVERAGE) env.NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} ${KEEP_COVERAGE}`;

  const scope = currentScope();
  for (const signal of [scope.signal, options.signal]) signal?.throwIfAborted();
  noteProgram(argv, cwd);
  const child = spawn(file, args, { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const { pid } = child;
  if (pid === undefined) {
    const [cause] = (await once(child, 'error')) as [Error];
    const fix = "check its name and that it is on PATH; each argument is an item of its own, as in ['node', 'main.js']";
    throw new SetupError(`${file} cannot be run: ${cause.message}`, fix, { cause });
  }
  const guard = spawn('/bin/sh', ['-c', GUARD], { cwd: '/', detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  guard.stdin.on('error', () => undefined).write(`${pid}\n`);
  for (const handle of [child, guard, guard.stdin as Socket]) handle.unref();

  const condition = ready === undefined ? undefined : readiness(ready);
  const output = new Output();
  const inspectors = followInspectors(command);
  output.read(child.stdout as Socket, (text) => condition?.hear?.(text));
  output.read(child.stderr as Socket, (text, isWhole) => {
    condition?.hear?.(text);
    if (isWhole && !facts.endedAt) inspectors.hear(text);
  });

  const facts: Omit<ProcessReport, 'log' | 'isCut'> = { command, pid, startedAt: Date.now(), endedEarly: false };
  const stamp = (time: number): string => `${new Date(time).toISOString()} `;
  const announced = announceProcess(owner, {
    reports: () => [{ ...facts, log: output.text(stamp), isCut: output.isCut }],
  });

  let stopping: Promise<void> | undefined;
  const closed = new Promise((resolve) => child.once('close', resolve));
  const stop = (isGentle: boolean): Promise<void> =>
    (stopping ??= stopGroup(child, closed, isGentle).then(() => void guard.stdin.end('\n')));
  child.once('exit', (code, signal) => {
    const outcome = signal ? `was ended by ${signal}` : `exited ${code}`;
    Object.assign(facts, { endedAt: Date.now(), outcome, endedEarly: !stopping });
    inspectors.end();
    if (stopping) return;
    void stop(true);
    void Promise.race([closed, sleep(DRAIN)]).then(() => {
      if (facts.readyAt) announced.fail(exitMessage('while tests still needed it'));
    });
  });
  const exitMessage = (when: string): string => `${command} ${facts.outcome} ${when}\n\n${output.lastLines()}\n`;
  const resource = scope.defer(`stop ${command}`, () => stop(true).finally(() => announced.withdraw()));

  if (condition) {
    let lastError = '';
    const untilReady = async (signal: AbortSignal): Promise<void> => {
      for (;;) {
        try {
          if ((await Promise.race([condition.isMet(), closed])) !== false && !facts.endedAt) return;
        } catch (error) {
          lastError = `\n  found     ${messageOf(error)}`;
        }
        if (facts.endedAt) {
          await Promise.race([closed, sleep(DRAIN)]);
          throw new ProcessExitError(exitMessage('before it was ready'));
        }
        await sleep(typeof ready === 'function' ? 4 * POLL : POLL, undefined, { signal });
      }
    };
    const explain = () => `  expected  ${condition.expected}${lastError}\n\n${output.lastLines()}`;
    await within(`start ${command}`, options, untilReady, explain).catch(async (error: unknown) => {
      await resource.close();
      throw error;
    });
  }
  facts.readyAt = Date.now();
  return {
    ...resource,
    pid,
    get output() {
      return output.text();
    },
    async kill() {
      checkArguments('process.kill', arguments, {});
      await stop(false);
      await resource.close();
    },
  };
}
