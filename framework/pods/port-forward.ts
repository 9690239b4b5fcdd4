// A port-forward is a server on loopback. Each connection that it accepts gets a WebSocket of its own to the kubelet,
// through the API server, so one that ends or is refused does not harm the next.
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { V1Pod, V1Service } from '@kubernetes/client-node';
import { type ApiClient, unlessStatus } from '../api/index.js';
import { isServing } from '../objects/index.js';
import { type Resource, resourceOf, type WaitOptions } from '../scope/index.js';
import { messageOf, progress, SetupError } from '../text/index.js';
import { waitUntil } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import { BASIC_PROTOCOL, openChannels } from './channels.js';
import { PodError, podPath, type PodRef, podTarget, type PodTarget, readPod } from './pod-target.js';

/** A port on this machine that leads to a pod, until it is closed. */
export interface PortForward extends Resource {
  /** On 127.0.0.1. */
  port: number;
}

type Backend = (signal?: AbortSignal) => Promise<{ pod: PodTarget; port: number }>;

/** Listens on loopback and opens a tunnel for each connection. A Service's pod is chosen anew each time. */
export async function portForward(
  api: ApiClient,
  namespace: string,
  target: PodRef,
  port: number | string,
  options: WaitOptions = {},
): Promise<PortForward> {
  const service = typeof target === 'string' ? /^(?:svc|services?)\/(.+)$/.exec(target)?.[1] : undefined;
  const backend = service
    ? serviceBackend(api, namespace, service, port, options)
    : await podBackend(podTarget(api, namespace, target), port, options);
  await assertMayForward((await backend(options.signal)).pod, options.signal);

  const closing = new AbortController();
  const sockets = new Set<Socket>();
  const reported = new Set<string>();
  const serve = async (socket: Socket) => {
    const gone = new AbortController();
    sockets.add(socket);
    socket.on('error', () => socket.destroy());
    socket.once('close', () => {
      sockets.delete(socket);
      gone.abort();
    });
    try {
      const chosen = await backend(gone.signal);
      await joinToPod(chosen.pod, chosen.port, socket, gone.signal);
    } catch (error) {
      // The client sees only a reset, so say why, once.
      const message = `port-forward: ${messageOf(error)}`;
      if (!gone.signal.aborted && !closing.signal.aborted && !reported.has(message)) progress(message);
      reported.add(message);
      if (socket.writableEnded) socket.destroySoon();
      else socket.destroy();
    }
  };
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => void serve(socket));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');

  const resource = resourceOf(() => {
    closing.abort();
    for (const socket of sockets) socket.destroy();
    return once(server.close(), 'close');
  });
  return { ...resource, port: (server.address() as AddressInfo).port };
}

// Without an upgrade the request touches no pod: it gets 400 if it is allowed, and 403 if not.
async function assertMayForward(pod: PodTarget, signal?: AbortSignal): Promise<void> {
  await pod.api.text({ path: podPath(pod, '/portforward'), signal }).catch(unlessStatus(400));
}

async function podBackend(pod: PodTarget, port: number | string, { signal }: WaitOptions): Promise<Backend> {
  const stored = await readPod(pod, signal);
  if (stored.status?.phase !== 'Running') {
    throw new PodError(
      'NotRunning',
      `cannot forward to pod ${pod.name}: it is ${stored.status?.phase}\n  fix: wait until it is ready`,
    );
  }
  const chosen = { pod, port: containerPort(stored, port) };
  return () => Promise.resolve(chosen);
}

function serviceBackend(
  api: ApiClient,
  namespace: string,
  name: string,
  port: number | string,
  options: WaitOptions,
): Backend {
  return async (signal) => {
    const path = await api.pathOf({ apiVersion: 'v1', kind: 'Service', namespace, name });
    const { selector, ports = [] } = (await api.request<V1Service>({ path, signal })).spec ?? {};
    const tcp = ports.filter(({ protocol }) => protocol === 'TCP');
    const wanted = tcp.find((candidate) => candidate.port === port || candidate.name === port);
    if (!wanted) {
      const known = tcp.map((candidate) => candidate.port).join(', ') || 'none';
      throw new SetupError(`Service ${name} has no TCP port ${port}; it has ${known}`, "give the Service's own port");
    }
    if (!selector) throw new SetupError(`Service ${name} has no selector`, 'forward to one of its pods');

    const pods = new Fetch<V1Pod>(api, { apiVersion: 'v1', kind: 'Pod', namespace, selector });
    const oneIsReady = (all: V1Pod[]) => {
      if (all.some(isServing)) return true;
      throw new Error(`Service ${name} has no ready pod to forward to`);
    };
    const [pod] = (
      await waitUntil(pods, oneIsReady, { timeout: options.timeout, signal, description: 'a ready pod' })
    ).filter(isServing) as [V1Pod];
    return { pod: podTarget(api, namespace, pod), port: containerPort(pod, wanted.targetPort ?? wanted.port) };
  };
}

function containerPort(pod: V1Pod, port: number | string): number {
  if (typeof port === 'number') return port;
  const containers = [...(pod.spec?.containers ?? []), ...(pod.spec?.initContainers ?? [])];
  const found = containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === port);
  if (found) return found.containerPort;
  throw new SetupError(`pod ${pod.metadata?.name} has no port named "${port}"`, 'give its number, not in quotes');
}

const [DATA, ERROR] = [0, 1];
// The first message on each channel starts with the port's number, in this many bytes.
const PORT_PREFIX = 2;
// The protocol cannot pass on a half-close, so a client that has stopped sending gets this much silence.
const LINGER = 1_000;

/** Joins `local` to a pod's port until either side ends. Rejects with the kubelet's reason, if it gives one. */
export async function joinToPod(target: PodTarget, port: number, local: Duplex, signal: AbortSignal): Promise<void> {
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
