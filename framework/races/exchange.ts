// One request on its way to the API server, and its answer on the way back. The request waits until `send` is called.
// The answer flows unless it is held, and then queues in order. It is read from the server all the same, since a server
// drops a watch whose reader is slow.
import {
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type ServerResponse,
  STATUS_CODES,
} from 'node:http';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import type { Writable } from 'node:stream';
import type { Transport } from '../api/index.js';
import { messageOf } from '../text/index.js';
import { type LoggedRequest, readRequest, titleOf } from './requests.js';
import type { Traffic } from './traffic.js';
import { namesInBody, watchReader } from './wire.js';

export type Incoming = IncomingMessage | Http2ServerRequest;
export type Reply = ServerResponse | Http2ServerResponse;

const HOP_BY_HOP = new Set(
  'connection keep-alive proxy-connection proxy-authorization transfer-encoding te trailer upgrade http2-settings host expect'.split(
    ' ',
  ),
);
const REASONS: Record<number, string> = { 410: 'Expired', 422: 'Invalid', 500: 'InternalError', 504: 'Timeout' };

/** The pause in milliseconds that a 429 of ours asks for. */
export const RETRY_AFTER = 1_000;

export function endToEnd(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const kept: OutgoingHttpHeaders = {};
  for (const name in headers) if (name[0] !== ':' && !HOP_BY_HOP.has(name)) kept[name] = headers[name];
  return kept;
}

/** An error as the API server words it. Clients of protobuf and CBOR read it too. */
export function statusBody(code: number, message: string): string {
  const reason = REASONS[code] ?? STATUS_CODES[code]?.replaceAll(' ', '');
  return JSON.stringify({ kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Failure', message, reason, code });
}

export function sendStatus(reply: Reply, code: number, message: string): void {
  reply.writeHead(code, {
    'content-type': 'application/json',
    ...(code === 429 && { 'retry-after': String(RETRY_AFTER / 1_000) }),
  });
  reply.end(statusBody(code, message));
}

export function readIncoming(
  { method = 'GET', url = '/' }: Incoming,
  isUpgrade: boolean,
): { request: LoggedRequest; query: URLSearchParams } {
  const [path = '', ...search] = url.split('?');
  const query = new URLSearchParams(search.join('?'));
  return { request: readRequest(method, path, query, isUpgrade), query };
}

export class Exchange {
  readonly request: LoggedRequest;
  /** Whether its answer may go on for ever. */
  readonly isStream: boolean;
  /** Whether the controller waits for the proxy, and not for the server. */
  isParked = false;
  /** Called once: when the server's answer is whole, or that of a stream has begun, or with false if none will come. */
  onAnswer: ((isAnswered: boolean) => void) | undefined;

  private readonly query: URLSearchParams;
  private readonly holds = new Set<unknown>();
  private queue: (() => void)[] = [];
  private kept = 0;
  private body: Buffer | undefined;
  private upstream: ClientRequest | undefined;

  constructor(
    private readonly incoming: Incoming,
    private readonly reply: Reply,
    private readonly transport: Transport,
    private readonly headers: OutgoingHttpHeaders,
    private readonly traffic: Traffic,
    private readonly onEnd: (exchange: Exchange) => void,
  ) {
    ({ request: this.request, query: this.query } = readIncoming(incoming, false));
    const { verb, resource } = this.request;
    this.isStream = verb === 'watch' || this.query.has('follow') || resource.endsWith('/proxy');
    reply.on('close', () => this.end());
  }

  get isOver(): boolean {
    return this.request.endedAt !== undefined;
  }

  get isHeld(): boolean {
    return this.holds.size > 0;
  }

  /** What it lists or watches. A list with the selection of a watch fills the same cache. */
  get selection(): string {
    return [this.request.path, this.query.get('labelSelector'), this.query.get('fieldSelector')].join(' ');
  }

  /** Calls back once the whole request is here, with the name of what it creates. */
  read(then: () => void): void {
    const { incoming, request } = this;
    if (request.method === 'GET' && !incoming.headers['content-length']) return then();
    const chunks: Buffer[] = [];
    incoming.on('data', (chunk: Buffer) => this.keep(chunk) && chunks.push(chunk));
    incoming.on('end', () => {
      if (this.isOver || incoming.aborted) return;
      this.body = Buffer.concat(chunks);
      if (this.isNameless) this.takeNames(this.body);
      then();
    });
  }

  send(): void {
    if (this.isOver) return;
    const { request, headers, body } = this;
    this.isParked = false;
    // What the proxy reads must not be compressed.
    if (request.verb === 'watch' || this.isNameless) delete headers['accept-encoding'];
    if (body) headers['content-length'] = body.length;
    const outgoing = { method: request.method, path: this.incoming.url ?? '/', headers };
    this.transport.open(outgoing, this.isStream ? 'streams' : 'calls').then(
      (upstream) => {
        this.upstream = upstream.on('error', (error) => this.breakOff(error));
        if (this.isOver) upstream.destroy();
        else upstream.on('response', (answer) => this.relay(answer)).end(body);
      },
      (error) => this.breakOff(error),
    );
  }

  refuse(code: number): void {
    this.request.status = code;
    sendStatus(this.reply, code, `kubeproof refused this ${this.request.title} on purpose`);
  }

  hold(holder: unknown): void {
    this.holds.add(holder);
  }

  release(holder: unknown): void {
    if (!this.holds.delete(holder) || this.isHeld) return;
    for (const deliver of this.queue.splice(0)) deliver();
    this.free();
  }

  /** With HTTP/2, the connection's other requests go on. */
  cut(): void {
    this.end();
    if ('stream' in this.reply) this.reply.stream.destroy(new Error('cut'));
    else this.reply.destroy();
  }

  private get isNameless(): boolean {
    return this.request.isWrite && this.request.verb === 'create' && this.request.name === undefined;
  }

  private takeNames(body: Buffer): void {
    const { request } = this;
    const { name, generateName } = namesInBody(body);
    request.name = name;
    request.generateName ??= name ? undefined : generateName;
    request.title = titleOf(request);
  }

  private relay(answer: IncomingMessage): void {
    const { request, reply, traffic } = this;
    const body: Writable = reply;
    const status = (request.status = answer.statusCode ?? 500);
    const created: Buffer[] | undefined = this.isNameless && status < 300 ? [] : undefined;
    const readEvents =
      request.verb === 'watch' &&
      watchReader(answer.headers['content-type'] ?? '', (type, { namespace, name }) => {
        if (type === 'ADDED' || type === 'MODIFIED' || type === 'DELETED') {
          traffic.addEvent({ time: Date.now(), type, watch: request, namespace, name });
        }
      });
    const write = (chunk: Buffer): void => {
      if (body.write(chunk) || answer.isPaused()) return;
      answer.pause();
      body.once('drain', () => answer.resume());
    };

    this.deliver(() => {
      reply.writeHead(status, endToEnd(answer.headers));
      if (this.isStream && !('stream' in reply)) reply.flushHeaders();
    });
    answer.on('data', (chunk: Buffer) => {
      if (readEvents) readEvents(chunk);
      if ((created || this.isHeld) && !this.keep(chunk)) return;
      created?.push(chunk);
      this.deliver(() => write(chunk));
    });
    answer.on('end', () => {
      if (created) this.takeNames(Buffer.concat(created));
      this.upstream = undefined;
      this.settle(true);
      this.deliver(() => reply.end());
    });
    answer.on('error', () => this.breakOff());
    traffic.emit('answer', request);
    if (this.isStream) this.settle(true);
  }

  private deliver(action: () => void): void {
    if (this.isOver) return;
    if (this.isHeld) this.queue.push(action);
    else action();
  }

  /** The controller meets what it would have met without the proxy: a broken connection, after what came before it. */
  private breakOff(error?: unknown): void {
    if (this.isOver) return;
    if (error) this.traffic.trouble = `the proxy could not reach the API server: ${messageOf(error)}`;
    this.settle(false);
    this.deliver(() => this.cut());
  }

  private keep({ length }: Buffer): boolean {
    if (this.isOver) return false;
    this.kept += length;
    if (!this.traffic.keep(length, this.request)) this.cut();
    return !this.isOver;
  }

  private free(): void {
    this.traffic.free(this.kept);
    this.kept = 0;
  }

  private settle(isAnswered: boolean): void {
    const { onAnswer } = this;
    this.onAnswer = undefined;
    onAnswer?.(isAnswered);
  }

  private end(): void {
    if (this.isOver) return;
    this.request.endedAt = Date.now();
    this.queue = [];
    this.free();
    this.upstream?.destroy();
    this.settle(false);
    this.onEnd(this);
  }
}
