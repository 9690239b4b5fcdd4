import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { CoreV1Api } from '@kubernetes/client-node';
import { expect } from 'chai';
import { execa } from 'execa';
import { SetupError } from 'kubeproof';
import { ApiClient, isTransient, readLogin } from '#framework/api/index';
import { proxyFor } from '#framework/api/proxy';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

const V1 = 'client.authentication.k8s.io/v1';

describe('a login', function () {
  this.timeout(60_000);
  const newFolder = useFolders();
  const closers = [];
  let pair, server, folder, seen, code;

  async function listen(made) {
    await once(made.listen(0, '127.0.0.1'), 'listening');
    closers.push(() => made.close().closeAllConnections());
    return `127.0.0.1:${made.address().port}`;
  }
  function serve(request, response) {
    seen = { ...request.headersDistinct, subject: request.socket.getPeerCertificate?.().subject?.CN };
    response.writeHead(code, { 'Content-Type': 'application/json' }).end('{}');
  }

  before(async () => {
    const cwd = newFolder();
    const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=ann';
    execFileSync('openssl', [...args.split(' '), '-addext', 'subjectAltName=DNS:kubernetes'], { cwd, stdio: 'ignore' });
    pair = { cert: readFileSync(join(cwd, 'cert'), 'utf8'), key: readFileSync(join(cwd, 'key'), 'utf8') };
    server = await listen(https.createServer({ ...pair, requestCert: true, rejectUnauthorized: false }, serve));
  });
  beforeEach(() => ([folder, code] = [newFolder(pair), 200]));
  after(() => closers.forEach((close) => close()));

  function saved(user, more) {
    const cluster = {
      server: `https://${server}/`,
      'certificate-authority': 'cert',
      'tls-server-name': 'kubernetes',
      ...more,
    };
    const contexts = [
      { name: 'c', context: { cluster: 'c', user: 'u' } },
      { name: 'other', context: { cluster: 'c', user: 'other' } },
    ];
    const users = [
      { name: 'u', user },
      { name: 'other', user: { token: 'the-other-token' } },
    ];
    writeFileSync(
      join(folder, 'config'),
      JSON.stringify({ 'current-context': 'c', contexts, clusters: [{ name: 'c', cluster }], users }),
    );
    return join(folder, 'config');
  }
  const clientOf = (user, cluster) => new ApiClient(readLogin({ kubeconfig: saved(user, cluster) }));
  const ask = (client) => client.request({ path: '/' }).then(() => seen);

  function plugin(script, more) {
    writeFileSync(join(folder, 'login'), `#!/bin/sh\ncd "${folder}"; echo >>runs\n${script}\n`, { mode: 0o755 });
    return { exec: { apiVersion: V1, command: './login', interactiveMode: 'Never', ...more } };
  }
  const answer = (status) => `printf %s '${JSON.stringify({ apiVersion: V1, kind: 'ExecCredential', status })}'`;
  const runs = () => readFileSync(join(folder, 'runs')).length;

  it('sends a client certificate, a token or a password', async () => {
    expect((await ask(clientOf({ 'client-certificate': 'cert', 'client-key-data': btoa(pair.key) }))).subject).to.equal(
      'ann',
    );
    expect((await ask(clientOf({ token: 'a-token' }))).authorization).to.eql(['Bearer a-token']);
    expect((await ask(clientOf({ username: 'ann', password: 'a-password' }))).authorization).to.eql([
      `Basic ${btoa('ann:a-password')}`,
    ]);
  });

  it('sends none of them over plain HTTP', async () => {
    const plain = { server: `http://${await listen(http.createServer(serve))}` };
    expect(await ask(clientOf({ token: 'a-token' }, plain))).not.to.have.property('authorization');
  });

  it('prefers a tokenFile to a token, and reads it again after a 401', async () => {
    writeFileSync(join(folder, 'token'), 'first-token\n');
    const client = clientOf({ token: 'a-token', tokenFile: 'token' });
    code = 401;
    await rejectionOf(ask(client));
    expect(seen.authorization).to.eql(['Bearer first-token']);
    writeFileSync(join(folder, 'token'), 'second-token');
    code = 200;
    expect((await ask(client)).authorization).to.eql(['Bearer second-token']);
  });

  it('impersonates with all four fields, which client.as replaces', async () => {
    const client = clientOf({
      as: 'zoë',
      'as-uid': '7',
      'as-groups': ['a', 'b'],
      'as-user-extra': { 'x.test/scope': ['r', 'w'] },
    });
    expect(await ask(client)).to.deep.include({
      'impersonate-user': [Buffer.from('zoë').toString('latin1')],
      'impersonate-uid': ['7'],
      'impersonate-group': ['a', 'b'],
      'impersonate-extra-x.test%2fscope': ['r', 'w'],
    });
    const headers = Object.entries(await ask(client.as({ user: 'bob' })));
    expect(headers.filter(([name]) => name.startsWith('impersonate'))).to.eql([['impersonate-user', ['bob']]]);
  });

  it("takes the oidc auth-provider's token", async () => {
    const token = `e30.${Buffer.from(JSON.stringify({ exp: 4e9 })).toString('base64url')}.signature`;
    const provider = (config) => clientOf({ 'auth-provider': { name: 'oidc', config } });
    expect((await ask(provider({ 'id-token': token }))).authorization).to.eql([`Bearer ${token}`]);
    expect((await rejectionOf(ask(provider({})))).message).to.include('oidc auth-provider gave no token');
  });

  describe('by a credential plugin', () => {
    it('runs it once for many requests, and again after a 401', async () => {
      const client = clientOf(plugin(answer({ token: 'plugin-token' })));
      await Promise.all([ask(client), ask(client), ask(client.as({ user: 'bob' }))]);
      expect([(await ask(client)).authorization, runs()]).to.eql([['Bearer plugin-token'], 1]);
      code = 401;
      await rejectionOf(ask(client));
      code = 200;
      await ask(client);
      expect(runs()).to.equal(2);
    });

    it('runs it once for each request while its answer has expired', async () => {
      const client = clientOf(plugin(answer({ token: 'plugin-token', expirationTimestamp: '2001-01-01T00:00:00Z' })));
      await ask(client);
      await ask(client);
      expect(runs()).to.equal(2);
    });

    it('gives it its arguments, variables and cluster, and takes a certificate', async () => {
      const script = `printf '["%s","%s",%s]' "$1" "$A" "$KUBERNETES_EXEC_INFO" >given\n${answer({ clientCertificateData: pair.cert, clientKeyData: pair.key })}`;
      const user = plugin(script, {
        args: ['an argument'],
        env: [{ name: 'A', value: 'b' }],
        provideClusterInfo: true,
      });
      const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } }];
      expect((await ask(clientOf(user, { extensions }))).subject).to.equal('ann');
      const cluster = {
        server: `https://${server}/`,
        'tls-server-name': 'kubernetes',
        'certificate-authority-data': btoa(pair.cert),
        config: { audience: 'x' },
      };
      const info = { apiVersion: V1, kind: 'ExecCredential', spec: { interactive: false, cluster } };
      expect(JSON.parse(readFileSync(join(folder, 'given')))).to.eql(['an argument', 'b', info]);
    });

    it("does not count its time as the server's", async () => {
      const client = clientOf(plugin(`sleep 1.2; ${answer({ token: 'plugin-token' })}`));
      expect(await client.request({ path: '/', timeout: 1_000 })).to.eql({});
    });

    it('does not run it if the user has a token', async () => {
      expect((await ask(clientOf({ ...plugin('exit 1'), token: 'a-token' }))).authorization).to.eql(['Bearer a-token']);
    });
  });

  for (const [cause, user, cluster] of [
    [/exited 3:\n +your session has expired/, () => plugin('echo your session has expired >&2; exit 3')],
    [
      /absent was not found\n +fix: brew install it/,
      () => plugin('', { command: './absent', installHint: 'brew install it' }),
    ],
    [/did not print JSON\n/, () => plugin('echo a-bare-token')],
    [/status has neither a token nor/, () => plugin(answer({}))],
    [/apiVersion must be .*v1beta1/, () => plugin(answer({ token: 'a' }), { apiVersion: `${V1}beta1` })],
    [/tokenFile cannot be read/, () => ({ tokenFile: 'absent' })],
    [/certificate and key .* cannot be used/, () => ({ 'client-certificate': 'cert', 'client-key': 'cert' })],
    [/is not trusted/, () => ({}), { 'certificate-authority': undefined }],
  ]) {
    it(`fails with ${cause}, which is no outage`, async () => {
      const error = await rejectionOf(ask(clientOf(user(), cluster)));
      expect(error).to.be.instanceOf(SetupError).and.not.satisfy(isTransient);
      expect(error.message).to.match(cause);
    });
  }

  it('goes through a proxy-url, on one connection', async () => {
    const tunnels = [];
    const proxy = http.createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      const onward = connect(Number(server.split(':')[1]), '127.0.0.1').on('error', () => socket.destroy());
      socket.on('error', () => onward.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(onward).pipe(socket);
    });
    const client = clientOf(
      { 'client-certificate': 'cert', 'client-key': 'key' },
      { 'proxy-url': `http://${await listen(proxy)}` },
    );
    closers.push(() => client.close());
    await ask(client);
    expect([(await ask(client)).subject, tunnels]).to.eql(['ann', [server]]);
  });

  it('is the same user through client.kubeConfig, until that is switched to another context', async () => {
    writeFileSync(join(folder, 'token'), 'first-token');
    const { kubeConfig } = clientOf({ tokenFile: 'token' });
    const token = () =>
      kubeConfig
        .makeApiClient(CoreV1Api)
        .readNode({ name: 'a' })
        .then(() => seen.authorization[0]);
    expect(await token()).to.equal('Bearer first-token');
    kubeConfig.setCurrentContext('other');
    expect(await token()).to.equal('Bearer the-other-token');
  });

  async function outputOf(script) {
    const start = `const { ApiClient, readLogin } = await import('#framework/api/index');
      const client = new ApiClient(readLogin({ kubeconfig: process.argv[1] }));`;
    const kubeconfig = saved(plugin(answer({ token: 'plugin-token' })));
    return (await execa(process.execPath, ['--input-type=module', '--eval', start + script, kubeconfig])).stdout;
  }

  it('needs no client-node', async () => {
    const loaded = await outputOf(`
      await Promise.all(['kubeproof', 'kubeproof/mocha', 'kubeproof/faults', 'kubeproof/suites'].map((name) => import(name)));
      await client.withToken('a-token').as({ user: 'bob' }).request({ path: '/' });
      await client.request({ path: '/' });
      const session = new (await import('node:inspector')).Session();
      session.connect();
      session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url));
      session.post('Debugger.enable');`);
    expect(loaded).to.include('api/login.js').and.not.include('@kubernetes/client-node');
  });

  it('makes a typed client while client-node is being imported, and says why there is no kubeConfig yet', async () => {
    const output = await outputOf(`
      const importing = import('@kubernetes/client-node');
      await new Promise((resolve) => setTimeout(resolve, 30));
      const api = client.typed(class { constructor(given) { this.given = given; } async parts() { return Object.keys(this.given); } });
      try { client.kubeConfig; console.log('loaded'); } catch (error) { console.log(error.fix); }
      console.log((await api.parts()).includes('httpApi'), client.kubeConfig instanceof (await importing).KubeConfig);`);
    // Newer versions of Node can require a module that is being imported.
    expect(output).to.match(/^(await import.*|loaded)\ntrue true$/);
  });
});

describe('the proxy variables', () => {
  for (const [server, NO_PROXY, isProxied] of [
    ['api.shop.test', '', true],
    ['localhost:6443', '', false],
    ['127.0.0.2', '', false],
    ['[::1]', '', false],
    ['api.shop.test', '*', false],
    ['api.shop.test', 'other.test, SHOP.test', false],
    ['api.myshop.test', 'shop.test', true],
    ['shop.test', '.shop.test', true],
    ['api.shop.test', '*.shop.test', false],
    ['shop.test', 'shop.test:443', false],
    ['shop.test:6443', 'shop.test:443', true],
    ['192.0.2.7', '192.0.2.0/24', false],
    ['192.0.2.7', '192.0.2.8,2.7,192.0.2.0/99', true],
    ['[2001:db8::1]:6443', '[2001:db8:0::1]:6443', false],
  ]) {
    it(`${isProxied ? 'apply' : 'do not apply'} to ${server} with NO_PROXY=${NO_PROXY}`, () => {
      const proxy = proxyFor(new URL(`https://${server}`), undefined, { https_proxy: 'proxy.test:3128', NO_PROXY });
      expect(proxy?.href).to.equal(isProxied ? 'http://proxy.test:3128/' : undefined);
    });
  }
});
