// `kubeproof test --watch` starts the next runner before anything is saved. The runner loads itself and kubeproof, and
// then waits here, before it has read a test. The gate is a socket that either says "go" or closes.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { makeSocketFolder, variable, variables } from '../os/index.js';
import { type Resource, runScope } from '../scope/index.js';

/** Closing it dismisses whoever still waits. */
export interface Gate extends Resource {
  /** For the runner's environment. */
  env: Record<string, string>;
  open(): void;
}

export async function createGate(): Promise<Gate> {
  const folder = makeSocketFolder();
  const waiting: Socket[] = [];
  let isOpen = false;
  const server = createServer((socket) => {
    socket.on('error', () => undefined);
    if (isOpen) socket.end('go');
    else waiting.push(socket);
  });
  const resource = runScope().defer('dismiss the next runner', () => {
    server.close();
    for (const socket of waiting) socket.destroy();
    rmSync(folder, { recursive: true, force: true });
  });
  await once(server.listen(join(folder, 'gate')), 'listening');
  return {
    ...resource,
    env: variables({ GATE: join(folder, 'gate') }),
    open() {
      isOpen = true;
      for (const socket of waiting.splice(0)) socket.end('go');
    },
  };
}

/** Whether the runner is to go on. Undefined if it was not started ahead of time. */
export function waitAtGate(): Promise<boolean> | undefined {
  const address = variable('GATE');
  return address === undefined
    ? undefined
    : text(connect(address)).then(
        (word) => word === 'go',
        () => false,
      );
}
