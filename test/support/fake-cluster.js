// A small API server that keeps its objects in memory, so that clean-up and a test's life are tested in a second.
// It has no controllers, admission or field managers: a namespace gets its ServiceAccount and takes its contents with
// it, finalizers hold an object, and server-side apply is a merge. Other processes reach it through `env`.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { matchesSelector } from '#framework/objects/index';

// A star marks the kinds that belong to no namespace.
const KINDS = {
  v1: '*Namespace *Node *PersistentVolume Pod ConfigMap Secret Service ServiceAccount Endpoints Event PersistentVolumeClaim ReplicationController',
  'apps/v1': 'Deployment ReplicaSet StatefulSet DaemonSet',
  'batch/v1': 'Job CronJob',
  'coordination.k8s.io/v1': 'Lease',
  'discovery.k8s.io/v1': 'EndpointSlice',
  'rbac.authorization.k8s.io/v1': '*ClusterRole *ClusterRoleBinding Role RoleBinding',
  'apiextensions.k8s.io/v1': '*CustomResourceDefinition',
};
const PATH = /^\/(?:api|apis)\/((?:[^/]+\/)?v\d\w*)(?:\/namespaces\/([^/]+)(?=\/(?!status$|finalize$)))?(?:\/(.*))?$/;

const isRecord = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const keyOf = (kind, name, namespace = '') => `${kind}/${namespace}/${name}`;

/** Throw one from `intercept` to answer with that status. */
export class Refusal extends Error {
  constructor(code, reason, message = reason) {
    super(message);
    this.status = { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message };
  }
}

function merge(base, patch) {
  if (!isRecord(patch)) return patch;
  const merged = isRecord(base) ? { ...base } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else if (value !== undefined) merged[key] = merge(merged[key], value);
  }
  return merged;
}

function matchesFields(object, selector = '') {
  return selector.split(',').every((term) => {
    const [, path, operator, wanted] = /^(.+?)(!=|==?)(.*)$/.exec(term) ?? [];
    const found = path?.split('.').reduce((value, key) => value?.[key], object);
    return !path || (String(found ?? '') === wanted) !== (operator === '!=');
  });
}

export class FakeCluster {
  context = 'fake';
  /** Each as `{ method, path, query, body, request, response }`. */
  requests = [];
  /** Sees each request first. It may wait, throw a `Refusal`, or return true to leave the answer to itself. */
  intercept = () => false;
  #objects = new Map();
  #log = [];
  #watches = new Set();

  static async start() {
    const fake = new FakeCluster();
    fake.server = createServer((request, response) => void fake.#serve(request, response)).listen(0, '127.0.0.1');
    await once(fake.server, 'listening');
    fake.folder = mkdtempSync(join(tmpdir(), 'kubeproof-fake-'));
    fake.kubeconfig = join(fake.folder, 'kubeconfig');
    const { context: name, kubeconfig } = fake;
    const cluster = { server: `http://127.0.0.1:${fake.server.address().port}`, 'insecure-skip-tls-verify': true };
    const entries = {
      clusters: [{ name, cluster }],
      users: [{ name, user: {} }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    };
    writeFileSync(
      kubeconfig,
      JSON.stringify({ apiVersion: 'v1', kind: 'Config', 'current-context': name, ...entries }),
    );
    /** With these, a process's default cluster is this one, and its locks and undos are kept in `folder`. */
    fake.env = {
      KUBEPROOF_CLUSTER: JSON.stringify({ kubeconfig, context: name }),
      KUBEPROOF_CACHE: join(fake.folder, 'cache'),
    };

    for (const name of ['default', 'kube-system']) fake.put({ kind: 'Namespace', metadata: { name } });
    fake.put({
      kind: 'Service',
      metadata: { name: 'kubernetes', namespace: 'default' },
      spec: { clusterIP: '10.0.0.1' },
    });
    fake.put({ kind: 'Node', metadata: { name: 'node' }, status: { conditions: [{ type: 'Ready', status: 'True' }] } });
    return fake;
  }

  get(kind, name, namespace) {
    return this.#objects.get(keyOf(kind, name, namespace));
  }

  /** Of one namespace, or of all. */
  list(kind, namespace) {
    const all = [...this.#objects.values()].filter((object) => object.kind === kind);
    return all.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  }

  /** Creates or replaces an object, as another client or a controller would. */
  put(given) {
    const { kind } = given;
    const { name, namespace } = given.metadata;
    const old = this.get(kind, name, namespace);
    const { uid = randomUUID(), creationTimestamp = new Date().toISOString(), generation = 0 } = old?.metadata ?? {};
    const isNewSpec = !old || !isDeepStrictEqual(old.spec, given.spec);
    const assigned = { uid, creationTimestamp, generation: generation + Number(isNewSpec) };
    const { apiVersion } = this.#resources().find((resource) => resource.kind === kind);
    const object = merge({ apiVersion }, { ...given, metadata: { ...given.metadata, ...assigned } });
    object.metadata.resourceVersion = old?.metadata.resourceVersion;
    if (kind === 'Namespace') object.status ??= { phase: 'Active' };
    if (kind === 'CustomResourceDefinition')
      object.status = { conditions: ['NamesAccepted', 'Established'].map((type) => ({ type, status: 'True' })) };
    if (isDeepStrictEqual(object, old)) return old;

    this.#commit(old ? 'MODIFIED' : 'ADDED', object);
    if (!old && kind === 'Namespace')
      this.put({ kind: 'ServiceAccount', metadata: { name: 'default', namespace: name } });
    this.#dropIfFree(object);
    return object;
  }

  /** Deletes an object once no finalizer holds it, and a namespace once it is empty. */
  remove(kind, name, namespace) {
    const old = this.get(kind, name, namespace);
    if (!old || old.metadata.deletionTimestamp) return old;
    const object = merge(old, { metadata: { deletionTimestamp: new Date().toISOString() } });
    if (kind === 'Namespace' || object.metadata.finalizers?.length) this.#commit('MODIFIED', object);
    if (kind === 'Namespace')
      for (const each of this.#contentsOf(name)) this.remove(each.kind, each.metadata.name, name);
    this.#dropIfFree(object);
    return object;
  }

  /** All objects as they are now. Stored objects are never changed in place. */
  snapshot() {
    return [...this.#objects];
  }

  /** Goes back to a snapshot, without telling the watches. */
  restore(snapshot) {
    this.#objects = new Map(snapshot);
  }

  /** Stops answering, as a cluster that has died. */
  stop() {
    this.server.close();
    this.server.closeAllConnections();
  }

  close() {
    this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  #contentsOf(namespace) {
    return [...this.#objects.values()].filter(({ metadata }) => metadata.namespace === namespace);
  }

  #dropIfFree(object) {
    const { name, namespace, deletionTimestamp, finalizers } = object.metadata;
    if (!deletionTimestamp || finalizers?.length || !this.get(object.kind, name, namespace)) return;
    if (object.kind === 'Namespace' && this.#contentsOf(name).length > 0) return;
    this.#commit('DELETED', structuredClone(object));
    if (namespace && this.get('Namespace', namespace)) this.#dropIfFree(this.get('Namespace', namespace));
  }

  #commit(type, object) {
    const key = keyOf(object.kind, object.metadata.name, object.metadata.namespace);
    const event = { type, object, old: this.#objects.get(key) };
    object.metadata.resourceVersion = String(this.#log.push(event));
    if (type === 'DELETED') this.#objects.delete(key);
    else this.#objects.set(key, object);
    for (const send of this.#watches) send(event);
  }

  #resources() {
    const builtIn = Object.entries(KINDS).flatMap(([apiVersion, kinds]) =>
      kinds.split(' ').map((entry) => {
        const kind = entry.replace('*', '');
        return { apiVersion, kind, name: kind.toLowerCase().replace(/s?$/, 's'), namespaced: kind === entry };
      }),
    );
    const custom = this.list('CustomResourceDefinition').flatMap(({ spec: { group, names, scope, versions } }) =>
      versions.map(({ name }) => ({
        apiVersion: `${group}/${name}`,
        kind: names.kind,
        name: names.plural,
        namespaced: scope === 'Namespaced',
      })),
    );
    return [...builtIn, ...custom];
  }

  async #serve(request, response) {
    const reply = (code, body) => {
      const [type, content] = isRecord(body) ? ['application/json', JSON.stringify(body)] : ['text/plain', body];
      response.writeHead(code, { 'Content-Type': type }).end(content);
    };
    try {
      const { pathname: path, searchParams } = new URL(request.url, 'http://localhost');
      const body = JSON.parse((await text(request)) || '{}');
      const call = { method: request.method, path, query: Object.fromEntries(searchParams), body, request, response };
      this.requests.push(call);
      if ((await this.intercept(call)) === true) return;
      const answer = this.#answer(call);
      if (answer !== undefined) reply(call.created ? 201 : 200, answer);
    } catch (error) {
      const { status } = error instanceof Refusal ? error : new Refusal(500, 'InternalError', error.stack);
      reply(status.code, status);
    }
  }

  #answer(call) {
    const { method, path, query } = call;
    if (path === '/version') return { major: '1', minor: '34', gitVersion: 'v1.34.0' };
    if (/^\/(ready|live|health)z/.test(path)) return 'ok';
    if (path === '/apis') {
      const versions = [...new Set(this.#resources().map(({ apiVersion }) => apiVersion))].slice(1);
      return { groups: versions.map((groupVersion) => ({ preferredVersion: { groupVersion } })) };
    }
    const [, apiVersion, namespace, rest] = PATH.exec(path) ?? [];
    const [plural, name, subresource] = rest?.split('/').map(decodeURIComponent) ?? [];
    const served = this.#resources().filter((resource) => resource.apiVersion === apiVersion);
    if (served.length > 0 && !plural) {
      const verbs = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];
      return { groupVersion: apiVersion, resources: served.map((resource) => ({ ...resource, verbs })) };
    }
    const { kind } = served.find((resource) => resource.name === plural) ?? {};
    if (!kind) throw new Refusal(404, 'NotFound', 'the server could not find the requested resource');
    if (name || method === 'POST') return this.#answerForOne(call, { kind, plural, namespace, name, subresource });

    const matches = (object) =>
      object?.kind === kind &&
      (!namespace || object.metadata.namespace === namespace) &&
      (!query.labelSelector || matchesSelector(query.labelSelector, object.metadata.labels ?? {})) &&
      matchesFields(object, query.fieldSelector);
    if (query.watch) return this.#watch(call, matches);
    const items = this.list(kind).filter(matches);
    if (method === 'DELETE') for (const { metadata } of items) this.remove(kind, metadata.name, metadata.namespace);
    return { apiVersion, kind: `${kind}List`, metadata: { resourceVersion: String(this.#log.length) }, items };
  }

  #answerForOne(call, { kind, plural, namespace, subresource, name = call.body.metadata.name }) {
    const { method, query, body, request } = call;
    const type = request.headers['content-type'] ?? '';
    const old = this.get(kind, name, namespace);
    const conflict = (why) =>
      new Refusal(409, 'Conflict', `Operation cannot be fulfilled on ${plural} "${name}": ${why}`);
    if (old && method === 'POST') throw new Refusal(409, 'AlreadyExists', `${plural} "${name}" already exists`);
    if (!old && method !== 'POST' && !type.includes('apply-patch'))
      throw new Refusal(404, 'NotFound', `${plural} "${name}" not found`);
    if (method === 'GET') return subresource === 'log' ? '' : old;

    const expected = body.preconditions ?? (old && body.metadata) ?? {};
    for (const field of ['uid', 'resourceVersion'])
      if (expected[field] && expected[field] !== old.metadata[field]) throw conflict(`its ${field} has changed`);
    if (method === 'DELETE') return this.remove(kind, name, namespace);

    const home = namespace && this.get('Namespace', namespace);
    if (namespace && !home) throw new Refusal(404, 'NotFound', `namespaces "${namespace}" not found`);
    if (!old && home?.metadata.deletionTimestamp)
      throw new Refusal(403, 'Forbidden', `${namespace} is being terminated`);
    if (Array.isArray(body)) throw new Refusal(415, 'UnsupportedMediaType', 'the fake cluster takes no JSON patch');
    const object = merge(merge(method === 'PATCH' ? old : {}, body), { kind, metadata: { name, namespace } });
    call.created = !old;
    return query.dryRun ? object : this.put(object);
  }

  #watch({ query, response }, matches) {
    const send = ({ type, object, old }) => {
      const [was, is] = [matches(old), type !== 'DELETED' && matches(object)];
      if (was || is)
        response.write(`${JSON.stringify({ type: is ? (was ? 'MODIFIED' : 'ADDED') : 'DELETED', object })}\n`);
    };
    response.writeHead(200, { 'Content-Type': 'application/json' }).flushHeaders();
    this.#log.slice(Number(query.resourceVersion ?? 0)).forEach(send);
    // A history catches up by it, when the latest change was to another kind.
    const bookmark = { type: 'BOOKMARK', object: { metadata: { resourceVersion: String(this.#log.length) } } };
    if (query.allowWatchBookmarks) response.write(`${JSON.stringify(bookmark)}\n`);
    this.#watches.add(send);
    response.on('close', () => this.#watches.delete(send));
  }
}

/** A fresh server for each test, as `t.fake`. This process keeps its locks and undos in that server's folder. */
export function useFakeCluster() {
  const t = {};
  const usual = process.env.KUBEPROOF_CACHE;
  beforeEach(async () => {
    t.fake = await FakeCluster.start();
    process.env.KUBEPROOF_CACHE = t.fake.env.KUBEPROOF_CACHE;
  });
  afterEach(() => {
    if (usual === undefined) delete process.env.KUBEPROOF_CACHE;
    else process.env.KUBEPROOF_CACHE = usual;
    t.fake.close();
  });
  return t;
}
