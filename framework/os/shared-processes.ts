// `setup` may run in another program than the tests do. That program serves its host processes on a socket in a private
// folder, and each test process shows them to its own tests as one source. A connection that asks for `reports` gets
// them and is closed; one that asks for `news` stays, and gets a line of JSON when a process exits, or is paused or resumed.
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { clockStopper, isClockStopped, onClockChange, type Scope } from '../scope/index.js';
import { redact, redactDeeply } from '../text/index.js';
import { makeSocketFolder } from './temp-folder.js';
import { announceProcess, earlierProcessFailure, followProcesses, type ProcessReport } from './process-watch.js';

interface News {
  failure?: string;
  isPaused: boolean;
}

/** Serves the processes of `scope` until it ends. Resolves with the address for `joinProcesses`. */
export async function shareProcesses(scope: Scope): Promise<string> {
  const folder = makeSocketFolder();
  const listeners = new Set<Socket>();
  const tell = (socket: Socket): void => {
    const failure = earlierProcessFailure(scope);
    // Only this program knows the secrets that `setup` has seen.
    socket.write(
      `${JSON.stringify({ failure: failure && redact(failure), isPaused: isClockStopped() } satisfies News)}\n`,
    );
  };
  const processes = followProcesses(scope, () => listeners.forEach(tell));
  const stopListening = onClockChange(() => listeners.forEach(tell));
  const server = createServer((socket) => {
    socket.on('error', () => undefined).on('close', () => listeners.delete(socket));
    socket.unref().once('data', (question) => {
      if (String(question) === 'news') return void (listeners.add(socket), tell(socket));
      void processes.reports().then((reports) => socket.end(JSON.stringify(redactDeeply(reports))));
    });
  });
  scope.defer('stop sharing the host processes', () => {
    processes.stop();
    stopListening();
    server.close();
    for (const socket of listeners) socket.destroy();
    return rm(folder, { recursive: true, force: true });
  });
  const address = join(folder, 'processes');
  await once(server.listen(address).unref(), 'listening');
  return address;
}

/** Makes the processes that are served at `address` count as those of `scope`, until it ends. */
export async function joinProcesses(scope: Scope, address: string): Promise<void> {
  const ask = (question: string): Socket => {
    const socket = connect(address);
    socket.write(question);
    return socket;
  };
  const announced = announceProcess(scope, { reports: () => json(ask('reports')) as Promise<ProcessReport[]> });
  const stopClock = clockStopper();
  let hasLeft = false;
  const socket = ask('news').on('close', () => {
    stopClock(false);
    // Its host processes and tunnels have gone with it.
    if (!hasLeft) announced.fail('the process that runs setup has ended while tests still needed it');
  });
  const lines = createInterface(socket).on('line', (line) => {
    const { failure, isPaused } = JSON.parse(line) as News;
    stopClock(isPaused);
    if (failure) announced.fail(failure);
  });
  scope.defer("stop following setup's host processes", () => {
    hasLeft = true;
    announced.withdraw();
    socket.destroy();
  });
  await once(lines, 'line', { signal: scope.signal });
  lines.on('error', () => undefined);
  socket.on('error', () => undefined).unref();
}
