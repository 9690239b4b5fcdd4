// A tiny controller for the tests of the search. A ConfigMap with a `bug` is an order, which gets one invoice, a Secret,
// and is then marked as done. The `bug` says what the controller gets wrong for it. With SERIAL it has one worker.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';

const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG));
const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
const headers = { authorization: `Bearer ${users[0].user.token}`, 'content-type': 'application/json' };

const open = (method, path, body) =>
  new Promise((resolve, reject) => {
    const sent = request(server + path, { method, headers, ca: atob(ca) }, resolve);
    sent.on('error', reject).end(JSON.stringify(body));
  });

async function call(...args) {
  const answer = await open(...args);
  const body = await json(answer);
  if (answer.statusCode >= 300 && body.reason !== 'AlreadyExists') throw Object.assign(new Error(), body);
  return body;
}

const cache = { configmaps: new Map(), secrets: new Map() };
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;

async function reconcile(order) {
  const { namespace, name } = order.metadata;
  const { bug, done } = order.data ?? {};
  if (!bug) return;
  const base = `/api/v1/namespaces/${namespace}`;
  const bill = (suffix) => call('POST', `${base}/secrets`, { metadata: { name: `${name}-${suffix}` } });
  const fresh = () => `x${randomBytes(3).toString('hex')}`;
  const isCached = [...cache.secrets.keys()].some((key) => key.startsWith(`${namespace}/`));

  if (done) return void (bug === 'trusts its cache' && !isCached && (await bill('again')));
  if (bug === 'writes to the cluster') {
    await call('POST', '/apis/rbac.authorization.k8s.io/v1/clusterroles', { metadata: { name } });
  }
  await bill(bug === 'names each anew' ? fresh() : 'invoice').catch((error) => {
    if (bug === 'gives up' && error.code === 500) return new Promise(() => {});
    if (bug === 'exits' && error.code === 500) process.exit(7);
    if (bug === 'spins' && error.code === 500) setInterval(() => bill(fresh()).catch(() => {}), 20);
    if (bug === 'bills late' && error.code === 'ECONNRESET') setTimeout(() => bill('late').catch(() => {}), 100);
    throw error;
  });
  await call('PUT', `${base}/configmaps/${name}`, { ...order, data: { bug, done: 'yes' } });
}

const queues = new Map();
function enqueue(key) {
  const queue = process.env.SERIAL ? '' : key;
  const work = () => cache.configmaps.has(key) && reconcile(cache.configmaps.get(key));
  const retry = ({ code }) => code !== 403 && code !== 404 && setTimeout(enqueue, 10, key);
  queues.set(queue, (queues.get(queue) ?? Promise.resolve()).then(work).catch(retry));
}

for (const resource of ['secrets', 'configmaps']) {
  const take = ({ type, object }) => {
    if (type === 'DELETED') return void cache[resource].delete(keyOf(object));
    cache[resource].set(keyOf(object), object);
    if (resource === 'configmaps') enqueue(keyOf(object));
  };
  const { items, metadata } = await call('GET', `/api/v1/${resource}`);
  for (const object of items) take({ object });
  const input = await open('GET', `/api/v1/${resource}?watch=1&resourceVersion=${metadata.resourceVersion}`);
  createInterface({ input })
    .on('line', (line) => take(JSON.parse(line)))
    .on('error', () => {});
}
console.log('watching');
