import type { Duplex } from 'node:stream';
import { BASIC_PROTOCOL, openChannels } from './channels.js';
import { podPath, type PodTarget } from './pod-target.js';

const [DATA, ERROR] = [0, 1];
// The first message on each channel starts with the port's number, in this many bytes.
const PORT_PREFIX = 2;
// The protocol cannot pass on a half-close, so a client that has stopped sending gets this much silence.
const LINGER = 1_000;

/** Joins `local` to a pod's port until either side ends. Rejects with the kubelet's reason, if it gives one. */
export async function tunnel(target: PodTarget, port: number, local: Duplex, signal: AbortSignal): Promise<void> {
  const prefixLeft = [PORT_PREFIX, PORT_PREFIX];
  let problem = '';
  let linger: NodeJS.Timeout | undefined;
  let holdBack: (() => void) | undefined = undefined;

  const channels = await openChannels(target.api, {
    path: podPath(target, '/portforward'),
    query: new URLSearchParams({ ports: String(port) }),
    protocols: [BASIC_PROTOCOL],
    signal,
    onData(channel, message) {
      const data = message.subarray(prefixLeft[channel]);
      prefixLeft[channel] = 0;
      if (channel === ERROR) problem += data.toString();
      if (channel !== DATA || data.length === 0 || !local.writable) return;
      linger?.refresh();
      if (!local.write(data)) holdBack?.();
    },
  });
  const { socket } = channels;
  const hangUp = () => socket.terminate();
  const startLinger = () =>
    (linger = setTimeout(() => (socket.isPaused ? linger?.refresh() : socket.close()), LINGER).unref());
  holdBack = () => socket.pause();
  local.on('drain', () => socket.resume());
  local.on('data', (data: Buffer) => {
    local.pause();
    void channels.send(DATA, data).then(() => local.resume());
  });
  local.once('close', hangUp);
  if (local.readableEnded) startLinger();
  else local.once('end', startLinger);
  if (local.destroyed) hangUp();

  await channels.closed;
  clearTimeout(linger);
  local.end();
  if (problem) throw new Error(`port ${port} of pod ${target.name}: ${problem}`);
}
