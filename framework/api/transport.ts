import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import type { V1Status } from '@kubernetes/client-node';
import { hasErrorCode } from '../os/index.js';
import { messageOf, startOf } from '../text/index.js';
import type { Credential } from './credential-plugin.js';
import { ApiError, ConnectionError, LoginError } from './errors.js';
import type { Login } from './login.js';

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

  private newAgents({
    agent,
    ca,
    cert,
    key,
    servername,
    rejectUnauthorized,
  }: https.RequestOptions): Record<Lane, http.Agent> {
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

  /** Resolves when the headers of a successful answer arrive. */
  async send(
    { method, path, headers, body, signal }: Outgoing,
    lane: Lane,
    credential?: Credential,
  ): Promise<IncomingMessage> {
    const { options, onRejected } = await this.authenticate(lane, credential);
    signal.throwIfAborted();
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = (this.server.protocol === 'http:' ? http : https).request(
        this.server,
        {
          ...options,
          method,
          path: this.server.pathname.replace(/\/$/, '') + path,
          headers: { ...(options.headers as OutgoingHttpHeaders), ...headers },
          signal,
        },
        resolve,
      );
      request.on('error', reject).end(body);
    });
    if (response.statusCode === 401) onRejected();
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
