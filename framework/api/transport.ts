import type { IncomingHttpHeaders } from 'node:http';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import type { V1Status } from '@kubernetes/client-node';
import * as v from 'valibot';
import { hasErrorCode } from '../os/index.js';
import { fields, is, mapOf, matching, messageOf, satisfying, type Schema, startOf } from '../text/index.js';
import type { Credential } from './credential-plugin.js';
import { ApiError, ConnectionError, LoginError } from './errors.js';
import type { Login } from './login.js';

/** One HTTP request to the API server. */
export interface ApiRequest {
  /** GET by default. */
  method?: string;
  /** From the server's root, such as `/api/v1/nodes`. */
  path: string;
  /** A list repeats its name, and `undefined` is left out. */
  query?: Record<string, string | number | boolean | readonly string[] | undefined>;
  /** Text and bytes go as they are; anything else as JSON. */
  body?: unknown;
  /** Of the body: `application/json` by default. */
  contentType?: string;
  /** The Accept header. */
  accept?: string;
  /** Added to ours, and winning over them. */
  headers?: Record<string, string>;
  /** The current scope's by default. */
  signal?: AbortSignal;
  /** For the whole answer: 60 s by default. `stream` has none. */
  timeout?: number;
}

const isQueryValue = (value: unknown): boolean =>
  value === undefined || [value].flat().every((one) => ['string', 'number', 'boolean'].includes(typeof one));

export const requestSchema: Schema = fields({
  method: v.optional(is.name),
  path: matching(/^\//, "a path from the server's root, such as '/api/v1/nodes'"),
  query: v.optional(mapOf(satisfying(isQueryValue, 'a string, a number, true, false or a list of strings'))),
  body: v.optional(v.unknown()),
  contentType: v.optional(is.name),
  accept: v.optional(is.name),
  headers: v.optional(mapOf(is.text)),
  signal: v.optional(is.signal),
  timeout: v.optional(is.duration),
});

export interface Answer {
  code: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

function pathWithQuery({ path, query = {} }: ApiRequest): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((one): [string, string] => [name, String(one)]),
  );
  return pairs.length > 0 ? `${path}${path.includes('?') ? '&' : '?'}${new URLSearchParams(pairs).toString()}` : path;
}

export function encodeRequest(request: ApiRequest, signal: AbortSignal): Outgoing {
  const { method = 'GET', accept = '*/*', contentType = 'application/json', body: given } = request;
  const isRaw = given === undefined || typeof given === 'string' || given instanceof Uint8Array;
  const body = isRaw ? given : JSON.stringify(given);
  const content = body === undefined ? {} : { 'Content-Type': contentType, 'Content-Length': Buffer.byteLength(body) };
  const headers = { Accept: accept, 'User-Agent': 'kubeproof', ...content, ...request.headers };
  return { method, path: pathWithQuery(request), headers, body, signal };
}

export interface Outgoing {
  method: string;
  /** With its query. */
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string | Uint8Array;
  signal: AbortSignal;
}

/** Streams have connections of their own. Otherwise each would take an idle one, and the next call would wait for a handshake. */
export type Lane = 'calls' | 'streams';

// Shorter than the API server's 90 s, so that a connection is not used just as the server closes it.
const IDLE_TIMEOUT = 60_000;
const QUOTED_BODY = 1_000;
const UNTRUSTED = [
  'UNABLE_TO_VERIFY_LEAF_SIGNATURE',
  'UNABLE_TO_GET_ISSUER_CERT_LOCALLY',
  'DEPTH_ZERO_SELF_SIGNED_CERT',
  'SELF_SIGNED_CERT_IN_CHAIN',
  'CERT_SIGNATURE_FAILURE',
  'CERT_HAS_EXPIRED',
  'ERR_TLS_CERT_ALTNAME_INVALID',
];

function parseStatus(body: string): V1Status | undefined {
  try {
    const parsed = JSON.parse(body) as V1Status | null;
    return parsed?.kind === 'Status' ? parsed : undefined;
  } catch {
    return undefined;
  }
}

async function refusalOf(response: IncomingMessage): Promise<ApiError> {
  const { statusCode: code = 500, statusMessage = '', headers } = response;
  const seconds = Number(headers['retry-after'] ?? NaN);
  const retryAfter = seconds >= 0 ? seconds * 1_000 : undefined;
  const body = await text(response);
  const status = parseStatus(body);
  if (status) return ApiError.fromStatus(status, code, retryAfter);
  const message = startOf(body.trim(), QUOTED_BODY) || `${code} ${statusMessage}`;
  return new ApiError(code, statusMessage.replaceAll(' ', ''), message, undefined, retryAfter);
}

/** Kept-alive connections to one API server. client-node on its own opens one for every request. */
export class Transport {
  private readonly server: URL;
  private pool: { agents: Record<Lane, http.Agent>; certificate: string } | undefined;

  constructor(private readonly login: Login) {
    this.server = new URL(login.server);
  }

  /** Asks each time, since tokens and certificates from a plugin expire. */
  private async authenticate(
    lane: Lane,
    credential?: Credential,
  ): Promise<{ options: https.RequestOptions; onRejected: () => void }> {
    const options: https.RequestOptions = {};
    const onRejected = await this.login.applyTo(options, credential);
    const certificate = String(options.cert);
    if (this.pool?.certificate !== certificate) this.pool = { agents: this.newAgents(options), certificate };
    // A proxy's agent takes the TLS settings from each request.
    return {
      options: { ...(options.agent && options), headers: options.headers, agent: this.pool.agents[lane] },
      onRejected,
    };
  }

  private newAgents(options: https.RequestOptions): Record<Lane, http.Agent> {
    const { agent, ca, cert, key, servername, rejectUnauthorized } = options;
    const keep = { keepAlive: true, timeout: IDLE_TIMEOUT, maxFreeSockets: 32 };
    if (agent instanceof http.Agent) return { calls: Object.assign(agent, { keepAlive: true }), streams: agent };
    try {
      // One context for all connections: parsing the keys costs more than the handshake.
      const secureContext = createSecureContext({ ca, cert, key });
      const tls = { secureContext, servername, ...(rejectUnauthorized === false && { rejectUnauthorized }) };
      const newAgent = (): http.Agent =>
        this.server.protocol === 'http:' ? new http.Agent(keep) : new https.Agent({ ...keep, ...tls });
      return { calls: newAgent(), streams: newAgent() };
    } catch (cause) {
      const problem = `the client certificate and key of the context "${this.login.context}" cannot be used: ${messageOf(cause)}`;
      throw new LoginError(problem, 'get a new kubeconfig for this cluster', { cause });
    }
  }

  /** A request with the login's credentials. The caller ends it, and hears its errors and its answer. */
  async open(
    { method, path, headers, signal }: Omit<Outgoing, 'body' | 'signal'> & { signal?: AbortSignal },
    lane: Lane,
    credential?: Credential,
  ): Promise<http.ClientRequest> {
    const { options, onRejected } = await this.authenticate(lane, credential);
    signal?.throwIfAborted();
    return (this.server.protocol === 'http:' ? http : https).request(
      this.server,
      {
        ...options,
        method,
        path: this.server.pathname.replace(/\/$/, '') + path,
        headers: { ...(options.headers as OutgoingHttpHeaders), ...headers },
        signal,
      },
      ({ statusCode }) => statusCode === 401 && onRejected(),
    );
  }

  /** Resolves when the headers of a successful answer arrive. */
  async send(outgoing: Outgoing, lane: Lane, credential?: Credential): Promise<IncomingMessage> {
    const request = await this.open(outgoing, lane, credential);
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject).end(outgoing.body);
    });
    if ((response.statusCode ?? 500) >= 300) throw await refusalOf(response);
    return response;
  }

  /** Tells a refusal, an abort and a broken connection apart. */
  classify(error: unknown, signal: AbortSignal): unknown {
    if (error instanceof ApiError || error instanceof LoginError) return error;
    if (signal.aborted) return signal.reason;
    if (hasErrorCode(error, ...UNTRUSTED)) {
      const problem = `the certificate of the API server ${this.server.origin} is not trusted: ${messageOf(error)}`;
      return new LoginError(problem, "check the kubeconfig's server, certificate-authority and tls-server-name", {
        cause: error,
      });
    }
    return new ConnectionError(`the API server ${this.server.origin} did not answer: ${messageOf(error)}`, {
      cause: error,
    });
  }

  close(): void {
    for (const agent of Object.values(this.pool?.agents ?? {})) agent.destroy();
    this.pool = undefined;
  }
}
