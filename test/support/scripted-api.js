// A small stand-in for the API server, for the protocol faults that a real one cannot be made to show on cue.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { ApiClient } from '#framework/api/index';
import { Login } from '#framework/api/login';
import { Fetch, queryOf } from '#framework/watch/index';

const KINDS = {
  '/api/v1': ['Pod', 'ConfigMap', 'Secret', 'Event', 'ReplicationController'],
  '/apis/apps/v1': ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet'],
  '/apis/batch/v1': ['Job'],
};
const resourceOf = (kind) => ({ kind, name: `${kind.toLowerCase()}s`, namespaced: true });

export const status = (code, reason, message = reason) => ({ kind: 'Status', code, reason, message });

export function reply(response, code, body, headers = {}) {
  const [type, text] = typeof body === 'string' ? ['text/plain', body] : ['application/json', JSON.stringify(body)];
  response.writeHead(code, { 'Content-Type': type, ...headers }).end(text);
}

/** Holds the pods of one namespace. `intercept` may answer any request itself, by returning true. */
export class ScriptedApi {
  requests = [];
  intercept = () => false;
  /** While true, open watches are sent nothing. */
  lagging = false;
  compactedUpTo = 0;
  version = 1;
  versionText = String;
  #log = [];
  #watches = new Set();

  static async start() {
    const api = new ScriptedApi();
    api.server = createServer((request, response) => api.#serve(request, response)).listen(0, '127.0.0.1');
    await once(api.server, 'listening');

    const server = `http://127.0.0.1:${api.server.address().port}`;
    api.client = new ApiClient(new Login({ context: 'scripted', cluster: { server }, user: {} }));
    return api;
  }

  pods(selector, name) {
    return new Fetch(this.client, queryOf({ apiVersion: 'v1', kind: 'Pod', namespace: 'test', selector, name }));
  }

  count(type) {
    return this.requests.filter((request) => request.type === type).length;
  }

  put(name, { uid = name, labels = {}, ...rest } = {}) {
    const type = this.#at(this.version).has(uid) ? 'MODIFIED' : 'ADDED';
    this.#commit(type, {
      apiVersion: 'v1',
      kind: 'Pod',
      ...rest,
      metadata: { name, uid, labels, namespace: 'test', ...rest.metadata },
    });
  }

  remove(uid) {
    this.#commit('DELETED', structuredClone(this.#at(this.version).get(uid)));
  }

  async watched() {
    while (this.#watches.size === 0) await once(this.server, 'watch');
  }

  /** Ends every open watch: cleanly, with these last words, or with `null` by dropping the connection. */
  endWatches(lastWords = '') {
    for (const response of this.#watches) {
      if (lastWords === null) response.destroy();
      else response.end(lastWords);
    }
    this.#watches.clear();
  }

  expireWatches() {
    this.lagging = false;
    this.endWatches(
      `${JSON.stringify({ type: 'ERROR', object: status(410, 'Expired', 'too old resource version') })}\n`,
    );
  }

  close() {
    this.client.close();
    this.server.close();
    this.server.closeAllConnections();
  }

  #commit(type, object) {
    object.metadata.resourceVersion = this.versionText(++this.version);
    this.#log.push({ type, object, version: this.version });
    if (!this.lagging) for (const response of this.#watches) response.write(`${JSON.stringify({ type, object })}\n`);
  }

  #at(version) {
    const objects = new Map();
    for (const { type, object } of this.#log.filter((event) => event.version <= version)) {
      if (type === 'DELETED') objects.delete(object.metadata.uid);
      else objects.set(object.metadata.uid, object);
    }
    return objects;
  }

  #serve(request, response) {
    const url = new URL(request.url, 'http://localhost');
    const query = Object.fromEntries(url.searchParams);
    const ofPods = query.watch ? 'watch' : query.resourceVersionMatch ? 'exact' : 'list';
    const call = { type: url.pathname.endsWith('/test/pods') ? ofPods : url.pathname, query, request, response };
    this.requests.push(call);
    if (this.intercept(call)) return;
    if (KINDS[call.type]) return reply(response, 200, { resources: KINDS[call.type].map(resourceOf) });
    if (call.type === '/readyz') return reply(response, 200, 'ok');
    if (call.type === 'watch') return this.#watch(query, response);
    if (query.watch) return response.writeHead(200).flushHeaders();
    if (call.type !== ofPods) return reply(response, 200, { metadata: {}, items: [] });
    const version = Number(query.resourceVersion ?? this.version);
    if (call.type === 'exact' && version <= this.compactedUpTo) return reply(response, 410, status(410, 'Expired'));
    reply(response, 200, {
      metadata: { resourceVersion: this.versionText(version) },
      items: [...this.#at(version).values()],
    });
  }

  #watch(query, response) {
    const after = Number(/\d+/.exec(query.resourceVersion)[0]);
    const send = (type, object) => response.write(`${JSON.stringify({ type, object })}\n`);
    response.writeHead(200).flushHeaders();
    for (const { type, object, version } of this.#log) if (version > after) send(type, object);
    if (query.timeoutSeconds === '3')
      send('BOOKMARK', { metadata: { resourceVersion: this.versionText(this.version) } });
    this.#watches.add(response);
    response.on('close', () => this.#watches.delete(response));
    this.server.emit('watch');
  }
}

/** A fresh server for each test, as `t.api`. */
export function useScriptedApi() {
  const t = {};
  beforeEach(async () => (t.api = await ScriptedApi.start()));
  afterEach(() => t.api.close());
  return t;
}
