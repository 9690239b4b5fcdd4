import { setMaxListeners } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiConstructor, ApiType, KubeConfig } from '@kubernetes/client-node';
import * as v from 'valibot';
import { hasErrorCode } from '../os/index.js';
import { abortable, currentScope, noteCutOff, setLimit } from '../scope/index.js';
import { checkArguments, fields, formatDuration, is, isRecord, listOf } from '../text/index.js';
import { typedClient } from './client-node.js';
import type { Credential } from './credential-plugin.js';
import { Discovery, groupPath, type KindRef, type ResourceInfo } from './discovery.js';
import { ConnectionError, isApiError } from './errors.js';
import type { Identity, Login } from './login.js';
import { rememberSecretsIn } from './secret-values.js';
import { type Answer, type ApiRequest, encodeRequest, type Lane, requestSchema, Transport } from './transport.js';

/** One object, or with no name all of a kind. */
export interface ObjectRef extends KindRef {
  /** Ignored for a kind that has none. */
  namespace?: string;
  /** Leave it out for the collection. */
  name?: string;
  /** Such as `status` or `scale`. */
  subresource?: string;
}

const kindFields = { apiVersion: is.name, kind: is.name };
// A whole object names its kind too.
const kindSchema = v.lazy((given) =>
  isRecord(given) && 'metadata' in given ? v.looseObject(kindFields) : fields(kindFields),
);
const refSchema = v.pipe(
  fields({
    ...kindFields,
    namespace: v.optional(is.name),
    name: v.exactOptional(is.name),
    subresource: v.optional(is.name),
  }),
  v.check((ref) => !isRecord(ref) || !ref.subresource || 'name' in ref, 'has a subresource but no name'),
);
const identitySchema = fields({ user: is.name, groups: v.optional(listOf(is.name)) });

const REQUEST_TIMEOUT = 60_000;
const MOST_RESENDS = 10;
const NEVER_ABORTS = new AbortController().signal;

/** How long to wait before sending again a request that cannot have had an effect. */
function resendDelay(error: unknown, { method = 'GET' }: ApiRequest): number | undefined {
  if (isApiError(error)) {
    // An eviction that a disruption budget forbids has the same code as throttling.
    const isBudget = error.details?.causes?.some(({ reason }) => reason === 'DisruptionBudget');
    return error.code === 429 && !isBudget ? (error.retryAfter ?? 1_000) : undefined;
  }
  // A kept-alive connection that the server had already closed.
  return method === 'GET' && hasErrorCode(error, 'ECONNRESET', 'EPIPE') ? 0 : undefined;
}

/** Speaks raw JSON to one API server, as one identity. client-node's typed clients drop fields on write. */
export class ApiClient {
  private readonly transport: Transport;
  private readonly discovery: Discovery;

  /** @internal */
  constructor(
    /** @internal */
    readonly login: Login,
    private readonly parent?: ApiClient,
  ) {
    this.transport = new Transport(this.login);
    // Several callers share one discovery request, so none of them may abort it.
    this.discovery =
      parent?.discovery ?? new Discovery((path) => this.request({ path, signal: NEVER_ABORTS, timeout: 10_000 }));
  }

  /** The same login for client-node's own classes, such as `Watch`. Reading it first loads that library. */
  get kubeConfig(): KubeConfig {
    return this.login.kubeConfig();
  }

  /** Resolves with the answer's JSON. A refusal is an `ApiError`. */
  async request<T = unknown>(request: ApiRequest): Promise<T> {
    checkArguments('client.request', arguments, { request: requestSchema });
    const answer: unknown = JSON.parse(
      (await this.ask({ accept: 'application/json', ...request })).body.toString() || 'null',
    );
    rememberSecretsIn(answer);
    return answer as T;
  }

  /** Resolves with the answer's body as text. */
  async text(request: ApiRequest): Promise<string> {
    checkArguments('client.text', arguments, { request: requestSchema });
    return (await this.ask(request)).body.toString();
  }

  /** @internal */
  async ask(request: ApiRequest): Promise<Answer> {
    const { timeout = REQUEST_TIMEOUT, signal: outer = currentScope().signal } = request;
    // Before the timer starts, so that a slow credential plugin is not taken for a silent server.
    setMaxListeners(0, outer);
    const credential = await abortable(this.login.credential(), outer);
    outer.throwIfAborted();
    const controller = new AbortController();
    const what = `${request.method ?? 'GET'} ${request.path}`;
    const follow = (): void => {
      noteCutOff(outer, what);
      controller.abort(outer.reason);
    };
    const giveUp = (): void => {
      controller.abort(new ConnectionError(`the API server did not answer ${what} in ${formatDuration(timeout)}`));
    };
    const cancelLimit = setLimit(giveUp, timeout);
    outer.addEventListener('abort', follow);
    try {
      const response = await this.send({ ...request, signal: controller.signal }, 'calls', credential);
      const chunks: Buffer[] = [];
      for await (const chunk of response) chunks.push(chunk as Buffer);
      return { code: response.statusCode ?? 200, headers: response.headers, body: Buffer.concat(chunks) };
    } catch (error) {
      throw error instanceof ConnectionError ? error : this.transport.classify(error, controller.signal);
    } finally {
      cancelLimit();
      outer.removeEventListener('abort', follow);
    }
  }

  /** The body of a successful answer, as it arrives. Aborting the signal destroys it. */
  async stream(request: ApiRequest): Promise<IncomingMessage> {
    checkArguments('client.stream', arguments, { request: requestSchema });
    if (request.signal) setMaxListeners(0, request.signal);
    return this.send(request, 'streams');
  }

  private async send(request: ApiRequest, lane: Lane, credential?: Credential): Promise<IncomingMessage> {
    const { signal = currentScope().signal } = request;
    rememberSecretsIn(request.body);
    const outgoing = encodeRequest(request, signal);
    for (let resends = 0; ; resends++) {
      try {
        return await this.transport.send(outgoing, lane, credential);
      } catch (error) {
        const delay = resendDelay(error, request);
        if (delay === undefined || resends === MOST_RESENDS) throw this.transport.classify(error, signal);
        await abortable(sleep(delay, undefined, { signal }), signal);
      }
    }
  }

  /** The kind's plural, and whether its objects live in namespaces. */
  async resource(kind: KindRef): Promise<ResourceInfo> {
    checkArguments('client.resource', arguments, { kind: kindSchema });
    return this.discovery.resource(kind);
  }

  /** @internal For a CRD that has just been made, perhaps with another scope or plural than the last. */
  forgetKinds(apiVersion: string): void {
    this.discovery.forget(apiVersion);
  }

  /** The path of an object, or of its collection if the name is left out. */
  async pathOf(ref: ObjectRef): Promise<string> {
    checkArguments('client.pathOf', arguments, { ref: refSchema });
    return this.pathTo(ref);
  }

  /** @internal The same for a value that has other fields too. */
  async pathTo({ namespace, name, subresource, ...kind }: ObjectRef): Promise<string> {
    const { plural, namespaced } = await this.discovery.resource(kind);
    const place = namespaced && namespace ? ['namespaces', encodeURIComponent(namespace)] : [];
    const object = name ? [encodeURIComponent(name), ...(subresource ? [subresource] : [])] : [];
    return [groupPath(kind.apiVersion), ...place, plural, ...object].join('/');
  }

  /** Any of client-node's typed APIs, on kept-alive connections. */
  typed<T extends ApiType>(api: ApiConstructor<T>): T {
    checkArguments('client.typed', arguments, { api: is.callback });
    return typedClient(api, (request) => this.ask(request));
  }

  /** A client that acts as somebody else. Its `kubeConfig`, exec and port-forward do too. */
  as(identity: Identity): ApiClient {
    checkArguments('client.as', arguments, { identity: identitySchema });
    return new ApiClient(this.login.as(identity), this.parent ?? this);
  }

  /** @internal */
  withToken(token: string): ApiClient {
    return new ApiClient(this.login.withToken(token));
  }

  /** Drops the connections. Idle ones never keep the process alive. */
  close(): void {
    checkArguments('client.close', arguments, {});
    this.transport.close();
  }
}
