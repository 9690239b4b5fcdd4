// Node's inspector, in a program that a test has started. Node prints its address, and kubeproof connects there beside
// the user's debugger and has the program call back from a timer. Timers stand still at a breakpoint, so the tests' clock
// is stopped for as long as no call comes. Asking to be told of pauses would be more direct, but a second debugger keeps
// the program paused when the first one leaves.
import { spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { clockStopper, inspectorUrl } from '../scope/index.js';
import { progress } from '../text/index.js';
import { variable } from './environment.js';
import { packagePath } from './paths.js';

const BEAT = 100;
const LONGEST_SILENCE = 300;
const DEFAULT_PORT = 9229;
const OWN_NETWORK = `/proc/${process.pid}/ns/net`;

/**
 * Opens `port` on the loopback of the network namespace `outer`, and leads it to the same port in `inner`. That takes a
 * process of its own, since this one may be the one that is paused. It ends with this one, or by the returned function.
 */
export function bridgePort(port: number, outer: string, inner: string): () => void {
  const argv = [`--net=${outer}`, '--', process.execPath, packagePath('scripts/engine/bridge.js'), inner, String(port)];
  const bridge = spawn('nsenter', argv, {
    env: { PATH: process.env.PATH },
    detached: true,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  bridge.on('error', ({ message }) => progress(`a debugger cannot reach port ${port}: ${message}`));
  bridge.stdout.on('data', (problem) => progress(`a debugger cannot reach port ${port}: ${String(problem)}`));
  for (const handle of [bridge, bridge.stdin as Socket, bridge.stdout as Socket]) handle.unref();
  return () => void bridge.stdin.destroy();
}

/** The port on which these arguments of Node, mocha or vitest would open an inspector, if they do and it is fixed. */
export function inspectorPortIn(args: readonly string[]): number | undefined {
  const line = ` ${args.join(' ')} `;
  if (!/ --inspect(-brk|Brk|-wait)?[ =]/.test(line)) return undefined;
  const [, port = DEFAULT_PORT] = / --inspect(?:-brk|Brk|-wait|-port)?[ =](?:\S+:)?(\d+) /.exec(line) ?? [];
  return Number(port) || undefined;
}

/** Makes an inspector reachable from the machine's own network, if the tests run in a closed one. */
function reach(url: string): (() => void) | undefined {
  const [outer, { port }] = [variable('OUTER_NETWORK'), new URL(url)];
  return outer && port !== variable('BRIDGED_PORT') ? bridgePort(Number(port), outer, OWN_NETWORK) : undefined;
}

let ownBridge: unknown;

/** For an inspector that the command did not see among its arguments, as when an npm script opens it. */
export function reachOwnInspector(): void {
  const url = inspectorUrl();
  if (url) ownBridge ??= reach(url);
}

function stopClockAtPauses(url: string): () => void {
  const stopClock = clockStopper();
  const { WebSocket } = createRequire(import.meta.url)('ws') as typeof import('ws');
  const socket = new WebSocket(url, { finishRequest: (request) => request.on('socket', (raw) => raw.unref()).end() });
  let id = 0;
  const send = (method: string, params = {}): void => socket.send(JSON.stringify({ id: ++id, method, params }));
  // A timer that is set before Node has begun to run the program breaks all later ones. Until then it has no argv.
  const expression = `void (process.argv && (globalThis.kubeproofTimer ??= setInterval(kubeproofBeat, ${BEAT}, '').unref()))`;
  let hasBeaten = false;
  const silence = setInterval(() => {
    stopClock(true);
    if (!hasBeaten && socket.readyState === socket.OPEN) startBeating();
  }, LONGEST_SILENCE).unref();
  function startBeating(): void {
    send('Runtime.addBinding', { name: 'kubeproofBeat' });
    send('Runtime.evaluate', { expression, silent: true, disableBreaks: true });
  }
  const end = (): void => {
    clearInterval(silence);
    stopClock(false);
    socket.removeAllListeners('message').terminate();
  };
  socket.on('error', end).on('close', end);
  socket.on('open', () => {
    // Or this connection would keep the program from exiting.
    send('NodeRuntime.notifyWhenWaitingForDisconnect', { enabled: true });
    startBeating();
  });
  socket.on('message', (data: Buffer) => {
    const { method } = JSON.parse(String(data)) as { method?: string };
    if (method === 'NodeRuntime.waitingForDisconnect') end();
    if (method !== 'Runtime.bindingCalled') return;
    hasBeaten = true;
    silence.refresh();
    stopClock(false);
  });
  return end;
}

/** Give it each line of a program's standard error, and end it when the program has exited. */
export function followInspectors(command: string): { hear(line: string): void; end(): void } {
  const ends = new Map<string, ((() => void) | undefined)[]>();
  const stopClock = clockStopper();
  return {
    hear(line) {
      // An editor that attaches by itself has Node keep the address quiet, so all its time counts as a pause.
      if (line === 'Debugger attached.' && ends.size === 0) stopClock(true);
      if (line.startsWith('Debugger ending on ') || line.startsWith('Waiting for the debugger to disconnect'))
        stopClock(false);
      const [, port, path] =
        /^Debugger listening on ws:\/\/(?:127\.0\.0\.1|0\.0\.0\.0|localhost):(\d{1,5})(\/[\w-]+)$/.exec(line) ?? [];
      const url = `ws://127.0.0.1:${port}${path}`;
      if (!port || !URL.canParse(url) || ends.has(url)) return;
      ends.set(url, [reach(url), stopClockAtPauses(url)]);
      progress(`${command} listens for a debugger on ${url}`);
    },
    end() {
      stopClock(false);
      for (const end of [...ends.values()].flat()) end?.();
    },
  };
}
