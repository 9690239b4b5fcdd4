// A port-forward is a server on loopback. Each connection that it accepts gets a WebSocket of its own to the kubelet,
// through the API server, so one that ends or is refused does not harm the next.
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { V1Pod, V1Service } from '@kubernetes/client-node';
import { unlessStatus } from '../api/index.js';
import { isKind, isServing, nameOf, SERVICE } from '../objects/index.js';
import { type Resource, resourceOf, type WaitOptions } from '../scope/index.js';
import { messageOf, progress, SetupError } from '../text/index.js';
import { READY_POD, waitUntil } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import { type Aim, choosePod, timeLeft } from './aim.js';
import { BASIC_PROTOCOL, openChannels } from './channels.js';
import { callPod, type CallPodOptions, PodError, podPath, podTarget, type PodTarget, readPod } from './pod-target.js';

/** A port on this machine that leads to a pod, until it is closed. */
export interface PortForward extends Resource {
  /** On 127.0.0.1. */
  port: number;
}

type Backend = (signal?: AbortSignal) => Promise<{ pod: PodTarget; port: number }>;

function backendOf(aim: Aim, port: number | string, options: WaitOptions): Backend | Promise<Backend> {
  if (!(aim instanceof Fetch)) return podBackend(aim, port, options);
  if (isKind(aim.query, SERVICE)) return serviceBackend(aim, port, options);
  return async (signal) => {
    const pod = await choosePod(aim, READY_POD, { timeout: options.timeout, signal });
    return { pod: podTarget(aim.api, aim.query.namespace!, pod), port: containerPort(pod, port) };
  };
}

/** As `callPod`. For a Service, `port` is the Service's own, as it is for a forward. */
export async function callAimedPod(
  aim: Aim,
  port: number,
  path: string,
  options: CallPodOptions = {},
): Promise<string> {
  if (!(aim instanceof Fetch)) return callPod(aim, port, path, options);
  const rest = timeLeft(options);
  const chosen = await (await backendOf(aim, port, options))(options.signal);
  return callPod(chosen.pod, chosen.port, path, rest());
}

/** Listens on loopback and opens a tunnel for each connection. Unless one pod is named, it is chosen anew each time. */
export async function portForward(aim: Aim, port: number | string, options: WaitOptions = {}): Promise<PortForward> {
  const backend = await backendOf(aim, port, options);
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

function serviceBackend(service: Fetch, port: number | string, options: WaitOptions): Backend {
  const { api, query } = service;
  const namespace = query.namespace!;
  return async (signal) => {
    const name = query.name ?? nameOf(await service.get());
    const path = await api.pathOf({ ...SERVICE, namespace, name });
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
