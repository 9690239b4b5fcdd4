// An interception whose controller is the test itself, in front of a server that the test scripts.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { createServer, request } from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { readLogin } from '#framework/api/index';
import { selfSigned } from '#framework/cluster/index';
import { ProxyInterception } from '#framework/races/interception';
import { Proxy } from '#framework/races/proxy';
import { Traffic } from '#framework/races/traffic';
import { currentScope } from '#framework/scope/index';

export const keys = {};
for (const name of ['server', 'proxy', 'admin', 'controller', 'stranger'])
  keys[name] = await selfSigned(name === 'proxy' ? ['127.0.0.1'] : [`${name}.test`]);

const ownerOf = (socket) => {
  const pem = socket.getPeerX509Certificate()?.toString().trim();
  return Object.keys(keys).find((name) => keys[name].cert.trim() === pem);
};

/** It echoes a request's body, keeps watches open, and notes each request in `seen`. `answer` may take one over. */
async function startServer() {
  const api = { seen: [], watches: [], answer: () => false };
  api.server = createServer({ ...keys.server, requestCert: true, rejectUnauthorized: false }, async (asked, reply) => {
    const { method, url, headers, socket } = asked;
    const seen = { line: `${method} ${url}`, headers, certificate: ownerOf(socket), body: await buffer(asked), reply };
    api.seen.push(seen);
    if (api.answer(seen)) return;
    reply.writeHead(method === 'POST' ? 201 : 200, { 'content-type': headers.accept ?? 'application/json' });
    if (!url.includes('watch=')) return reply.end(seen.body);
    reply.flushHeaders();
    api.watches.push(reply);
  });
  await once(api.server.listen(0, '127.0.0.1'), 'listening');
  currentScope().defer('stop the server', () => api.server.close().closeAllConnections());
  return api;
}

function loginTo({ server }, folder, user) {
  const cluster = {
    server: `https://127.0.0.1:${server.address().port}`,
    'certificate-authority-data': btoa(keys.server.cert),
    'tls-server-name': 'server.test',
  };
  const admin = { 'client-certificate-data': btoa(keys.admin.cert), 'client-key-data': btoa(keys.admin.key) };
  const kubeconfig = join(folder, 'kubeconfig');
  const config = {
    'current-context': 'it',
    clusters: [{ name: 'it', cluster }],
    users: [{ name: 'it', user: { ...admin, ...user } }],
    contexts: [{ name: 'it', context: { cluster: 'it', user: 'it' } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  return readLogin({ kubeconfig });
}

/** Each resolves with `{ status, headers, body }` when the headers have come, where `body` is a stream. */
const clients = {
  'HTTP/1.1': (url, tls) => (method, path, headers, body) =>
    new Promise((resolve, reject) => {
      const sent = request(url + path, { ...tls, method, headers, agent: false }, (answer) =>
        resolve({ status: answer.statusCode, headers: answer.headers, body: answer }),
      );
      sent.on('error', reject).end(body);
    }),
  'HTTP/2': (url, tls) => {
    let session;
    return (method, path, headers, body) =>
      new Promise((resolve, reject) => {
        if (!session || session.destroyed) session = connect(url, tls).on('error', () => undefined);
        const stream = session.request({ ':method': method, ':path': path, ...headers }, { endStream: !body });
        stream.on('response', (got) => resolve({ status: got[':status'], headers: got, body: stream }));
        stream.on('error', reject).on('close', () => reject(new Error('closed')));
        if (body) stream.end(body);
      });
  },
};
export const PROTOCOLS = Object.keys(clients);

export async function proxied(folder, { protocol = 'HTTP/2', user } = {}) {
  const scope = currentScope();
  const api = await startServer();
  const login = loginTo(api, folder, user);
  const proxy = new Proxy(login, new Traffic('the controller'));
  const ending = scope.defer('close the proxy', () => proxy.close());
  await proxy.listen();
  proxy.route({ certificate: keys.proxy, clientCertificate: keys.controller, standIn: { token: 'stand-in', login } });
  const controller = { acts: [], close: async () => undefined };
  for (const act of ['kill', 'restart']) controller[act] = async () => void controller.acts.push(act);

  const url = `https://127.0.0.1:${proxy.port}`;
  /** `call('POST /api/v1/pods', body)` reads the whole answer, and `open` only its headers. */
  function caller(tls, usualHeaders) {
    const send = clients[protocol](url, { ca: keys.proxy.cert, ...tls });
    const open = (line, body, headers) =>
      send(
        ...line.split(' '),
        { ...usualHeaders, ...headers },
        body?.constructor === Object ? JSON.stringify(body) : body,
      );
    const call = (...args) => open(...args).then(async (answer) => ({ ...answer, body: await buffer(answer.body) }));
    return { open, call };
  }
  const interception = new ProxyInterception(proxy, controller, scope, ending);
  return { api, url, controller, interception, caller, ...caller({}, { authorization: 'Bearer own' }) };
}
