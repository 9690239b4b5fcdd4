// The proxy's two ends. Towards the controller it is a TLS server on loopback that speaks HTTP/2 and HTTP/1.1. Towards
// the API server it has one pool of connections for each way to log in, so that no caller rides on another's identity:
//
// - a caller that has proved to hold the route's client certificate goes on with that certificate;
// - one that bears the route's stand-in token goes on with the login that the token stands for;
// - any other bearer token goes on as it came, over a connection with no identity, for the server to judge;
// - everybody else gets a 401 from the proxy, and is neither logged nor disturbed.
import { timingSafeEqual, X509Certificate } from 'node:crypto';
import { on, once } from 'node:events';
import { type IncomingHttpHeaders, type IncomingMessage, type OutgoingHttpHeaders, STATUS_CODES } from 'node:http';
import { createSecureServer, type Http2SecureServer } from 'node:http2';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import { type Login, Transport } from '../api/index.js';
import { indent } from '../text/index.js';
import type { ListeningProxy, Route } from './driver.js';
import { endToEnd, Exchange, type Incoming, readIncoming, type Reply, sendStatus, statusBody } from './exchange.js';
import type { Traffic } from './traffic.js';
import type { ControllerRequest } from './types.js';

type Admission = { transport: Transport; headers: OutgoingHttpHeaders } | { code: number; message: string };

const base64 = (text: string): string => Buffer.from(text).toString('base64');

/** Node's `headers` would join two Impersonate-Group into the name of one group. */
function distinctHeaders({ rawHeaders }: Incoming): IncomingHttpHeaders {
  const headers = Object.create(null) as Record<string, string | string[]>;
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const [name, value] = [rawHeaders[at]!.toLowerCase(), rawHeaders[at + 1]!];
    headers[name] = name in headers ? [headers[name]!, value].flat() : value;
  }
  return headers;
}

/** Decides as whom a caller's requests go on. */
class Doorkeeper {
  private readonly anybody: Transport;
  private readonly certified: { certificate: Buffer; transport: Transport } | undefined;
  private readonly own: { authorization: Buffer; transport: Transport; login: Login } | undefined;
  private readonly isEncrypted: boolean;

  constructor(login: Login, { clientCertificate, standIn, upstream }: Route) {
    const server = upstream && {
      server: upstream.server,
      'certificate-authority-data': upstream.ca && base64(upstream.ca),
      'tls-server-name': upstream.servername,
    };
    const bare = login.withUser({}, server);
    this.anybody = new Transport(bare);
    this.isEncrypted = bare.server.startsWith('https:');
    this.own = standIn && {
      ...standIn,
      authorization: Buffer.from(`Bearer ${standIn.token}`),
      transport: new Transport(standIn.login),
    };
    if (!clientCertificate) return;
    const { cert, key } = clientCertificate;
    const user = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
    const transport = new Transport(login.withUser(user, server));
    this.certified = { certificate: new X509Certificate(cert).raw, transport };
  }

  admit(incoming: Incoming): Admission {
    const { certified, own } = this;
    const headers = endToEnd(distinctHeaders(incoming));
    const { authorization = '' } = incoming.headers;
    if (certified && this.certificateOf(incoming)?.equals(certified.certificate)) {
      return { transport: certified.transport, headers };
    }
    const given = Buffer.from(authorization);
    if (own && given.length === own.authorization.length && timingSafeEqual(given, own.authorization)) {
      // These would replace the login's own, and so shed its limits.
      if (own.login.impersonates && Object.keys(headers).some((name) => name.startsWith('impersonate-'))) {
        return { code: 403, message: 'the login acts as somebody else already, and cannot impersonate another' };
      }
      delete headers.authorization;
      return { transport: own.transport, headers };
    }
    if (!/^bearer \S/i.test(authorization)) {
      return { code: 401, message: "the request has neither a token nor the controller's own client certificate" };
    }
    // What answers without TLS, such as `kubectl proxy`, adds an identity of its own.
    if (!this.isEncrypted) return { code: 401, message: 'a token is not passed on to an API server without TLS' };
    return { transport: this.anybody, headers };
  }

  close(): void {
    for (const transport of [this.anybody, this.certified?.transport, this.own?.transport]) transport?.close();
  }

  private readonly certificates = new WeakMap<object, Buffer | undefined>();

  /** The handshake has proved that the caller holds its key. */
  private certificateOf(incoming: Incoming): Buffer | undefined {
    const connection = ('stream' in incoming && incoming.stream.session) || incoming.socket;
    if (!this.certificates.has(connection)) {
      this.certificates.set(connection, (incoming.socket as TLSSocket).getPeerCertificate?.()?.raw);
    }
    return this.certificates.get(connection);
  }
}

function headOf(code: number, rawHeaders: string[]): string {
  const lines = rawHeaders.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
  return `HTTP/1.1 ${code} ${STATUS_CODES[code]}\r\n${lines.join('')}\r\n`;
}

export class Proxy implements ListeningProxy {
  /** The requests that are not over, but for upgrades. */
  readonly open = new Set<Exchange>();
  /** The selection of every watch so far. */
  readonly watched = new Set<string>();
  /** Decides what becomes of a request that has arrived whole. */
  onRequest = (exchange: Exchange): void => exchange.send();
  /** While a crashed controller is not yet dead. What it would do through an upgrade cannot be seen, so none is made. */
  isFenced = false;

  private readonly sockets = new Set<Socket>();
  private readonly upgraded = new Set<Duplex>();
  private readonly listener = createServer({ noDelay: true }, (socket) => this.accept(socket));
  private server: Http2SecureServer | undefined;
  private readonly doorkeepers: Doorkeeper[] = [];

  constructor(
    private readonly login: Login,
    readonly traffic: Traffic,
  ) {}

  get port(): number {
    return (this.listener.address() as AddressInfo).port;
  }

  async listen(): Promise<void> {
    await once(this.listener.listen(0, '127.0.0.1'), 'listening');
  }

  route(route: Route): void {
    const doorkeeper = new Doorkeeper(this.login, route);
    this.doorkeepers.push(doorkeeper);
    this.server = createSecureServer({
      ...route.certificate,
      allowHTTP1: true,
      requestCert: route.clientCertificate !== undefined,
      rejectUnauthorized: false,
      // In MB. Node's own 10 would refuse requests while a large list is on its way.
      maxSessionMemory: 1_000,
      settings: { maxConcurrentStreams: 1_000 },
    })
      .on('request', (incoming, reply) => this.serve(doorkeeper, incoming, reply))
      .on('upgrade', (incoming: IncomingMessage, socket: Duplex, head: Buffer) => {
        this.upgrade(doorkeeper, incoming, socket, head).catch(() => socket.destroy());
      });
    // Closing an idle connection just as a request is sent on it would be a disturbance that nobody asked for.
    Object.assign(this.server, { keepAliveTimeout: 0 });
  }

  async nextAnswer(signal: AbortSignal, matches: (request: ControllerRequest) => boolean = () => true): Promise<void> {
    try {
      for await (const [request] of on(this.traffic, 'answer', { signal }) as AsyncIterable<[ControllerRequest]>) {
        if (request.status !== 401 && matches(request)) return;
      }
    } catch {
      signal.throwIfAborted();
    }
  }

  explain(): string {
    return indent(this.traffic.nearest({}, 0));
  }

  fence(): void {
    this.isFenced = true;
    for (const socket of this.upgraded) socket.destroy();
  }

  /** Ends every connection first, with all that was held on it. */
  async liftFence(): Promise<void> {
    this.disconnect();
    // A connection may yield requests that it had read already, until the event loop has closed it.
    await sleep(1);
    this.disconnect();
    this.isFenced = false;
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.listener.close(resolve));
    this.disconnect();
    for (const doorkeeper of this.doorkeepers) doorkeeper.close();
    await closed;
  }

  private disconnect(): void {
    for (const exchange of this.open) exchange.cut();
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(socket: Socket): void {
    if (!this.server) return void socket.destroy();
    this.sockets.add(socket);
    socket.on('error', () => socket.destroy()).on('close', () => this.sockets.delete(socket));
    this.server.emit('connection', socket);
  }

  private admit(doorkeeper: Doorkeeper, incoming: Incoming): Admission {
    const admission = doorkeeper.admit(incoming);
    if ('code' in admission) this.traffic.trouble = `the proxy turned a caller away: ${admission.message}`;
    return admission;
  }

  private readonly forget = (exchange: Exchange): void => void this.open.delete(exchange);

  private serve(doorkeeper: Doorkeeper, incoming: Incoming, reply: Reply): void {
    const admission = this.admit(doorkeeper, incoming);
    if ('code' in admission) return sendStatus(reply, admission.code, admission.message);
    const exchange = new Exchange(incoming, reply, admission.transport, admission.headers, this.traffic, this.forget);
    this.open.add(exchange);
    exchange.read(() => {
      this.traffic.addRequest(exchange.request);
      if (exchange.request.verb === 'watch') this.watched.add(exchange.selection);
      this.onRequest(exchange);
    });
  }

  /** WebSocket and SPDY alike: once the server has agreed, only bytes are copied. */
  private async upgrade(
    doorkeeper: Doorkeeper,
    incoming: IncomingMessage,
    socket: Duplex,
    head: Buffer,
  ): Promise<void> {
    socket.on('error', () => socket.destroy());
    const admission = this.admit(doorkeeper, incoming);
    if ('code' in admission) {
      const headers = ['Content-Type', 'application/json', 'Connection', 'close'];
      return void socket.end(headOf(admission.code, headers) + statusBody(admission.code, admission.message));
    }
    if (this.isFenced) return void socket.destroy();
    const { request } = readIncoming(incoming, true);
    this.traffic.addRequest(request);
    this.upgraded.add(socket);
    socket.on('close', () => {
      this.upgraded.delete(socket);
      request.endedAt = Date.now();
    });
    const headers = { ...admission.headers, connection: 'Upgrade', upgrade: incoming.headers.upgrade };
    const outgoing = { method: request.method, path: incoming.url ?? '/', headers };
    const upstream = (await admission.transport.open(outgoing, 'streams')).on('error', () => socket.destroy());
    if (socket.destroyed) return void upstream.destroy();
    socket.on('close', () => upstream.destroy());
    upstream.on('upgrade', (answer, far, farHead) => {
      request.status = 101;
      socket.write(headOf(101, answer.rawHeaders), 'latin1');
      socket.write(farHead);
      far.write(head);
      socket.allowHalfOpen = true;
      socket.on('close', () => far.destroy()).pipe(far);
      far.on('error', () => socket.destroy()).pipe(socket);
    });
    // The connection ends with a refusal, or what followed on it would pass unseen.
    upstream.on('response', (answer) => {
      request.status = answer.statusCode ?? 500;
      const kept = Object.entries(endToEnd(answer.headers)).flatMap(([name, value]) => [name, String(value)]);
      socket.write(headOf(request.status, [...kept, 'Connection', 'close']), 'latin1');
      pipeline(answer, socket, () => undefined);
    });
    upstream.end();
  }
}
