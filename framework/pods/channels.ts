import type { RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { WebSocket } from 'ws';
import { type ApiClient, ApiError, ConnectionError } from '../api/index.js';
import { abortable } from '../scope/index.js';
import { messageOf } from '../text/index.js';

/** The first protocol in which the end of stdin can be sent. */
export const CLOSABLE_PROTOCOL = 'v5.channel.k8s.io';
export const BASIC_PROTOCOL = 'v4.channel.k8s.io';

const HANDSHAKE_TIMEOUT = 30_000;

interface ChannelRequest {
  path: string;
  query: URLSearchParams;
  protocols: string[];
  signal: AbortSignal;
  onData(channel: number, data: Buffer): void;
}

export interface Channels {
  socket: WebSocket;
  send(channel: number, data: Uint8Array): Promise<void>;
  /** Resolves however the connection ends. */
  closed: Promise<void>;
}

/**
 * The API server's multiplexed WebSocket, in which each message starts with its channel's number.
 * client-node's own drops the body of a refusal and does not report a lost connection.
 */
export async function openChannels(api: ApiClient, request: ChannelRequest): Promise<Channels> {
  const { WebSocket } = await import('ws');
  const { signal } = request;
  const options: RequestOptions = {};
  await api.login.applyTo(options);
  signal.throwIfAborted();

  const server = api.login.server.replace(/\/$/, '');
  const url = `${server.replace(/^http/, 'ws')}${request.path}?${request.query.toString()}`;
  const settings = { ...(options as object), handshakeTimeout: HANDSHAKE_TIMEOUT, perMessageDeflate: false };
  const socket = new WebSocket(url, request.protocols, settings);
  const terminate = () => socket.terminate();
  signal.addEventListener('abort', terminate);
  const closed = new Promise<void>((resolve) => socket.once('close', () => resolve())).then(() =>
    signal.removeEventListener('abort', terminate),
  );
  socket.on('message', (data: Buffer) => {
    if (data.length > 0) request.onData(data.readUInt8(0), data.subarray(1));
  });

  const opened = new Promise<void>((resolve, reject) => {
    socket.once('open', resolve);
    socket.on('error', (cause) =>
      reject(new ConnectionError(`cannot reach ${server}: ${messageOf(cause)}`, { cause })),
    );
    socket.once('unexpected-response', (_, response) => {
      void text(response)
        .then((body) => reject(refusal(response.statusCode ?? 500, body)), reject)
        .finally(terminate);
    });
  });
  await abortable(opened, signal);

  // A failed send shows as the connection closing.
  const send = (channel: number, data: Uint8Array) =>
    new Promise<void>((resolve) => socket.send(Buffer.concat([Buffer.of(channel), data]), () => resolve()));
  return { socket, send, closed };
}

function refusal(code: number, body: string): ApiError {
  try {
    return ApiError.fromStatus(JSON.parse(body) as object, code);
  } catch {
    return new ApiError(code, '', body.trim() || `the server answered ${code}`);
  }
}
