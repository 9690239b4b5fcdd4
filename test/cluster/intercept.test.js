import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { execa } from 'execa';
import { fixtureContainer, retry, waitUntilPodsAreReady } from 'kubeproof';
import { useNamespace } from 'kubeproof/mocha';
import { intercept } from 'kubeproof/races';
import semver from 'semver';
import { ApiClient, readLogin } from '#framework/api/index';
import { configMap } from '../support/plain-objects.js';
import { useFolders } from '../support/temporary-folder.js';

describe('client-go through the proxy', () => {
  const t = useNamespace({ scope: 'suite' });
  const folderWith = useFolders();
  let proxy, kubectl, kubeconfig;

  /** The command only hands its kubeconfig over, so that each test can run kubectl with it. */
  async function interceptKubectl(cluster) {
    const cwd = folderWith();
    const command = ['sh', '-c', 'cp "$KUBECONFIG" config && echo copied && exec sleep 600'];
    const interception = await intercept(cluster, { command, cwd, ready: 'copied' });
    const flags = ['--kubeconfig', join(cwd, 'config'), '--cache-dir', cwd, '-n', t.ns.name];
    const run = (line, options) => execa('kubectl', [...flags, ...line.split(' ')], { reject: false, ...options });
    return [interception, run, join(cwd, 'config')];
  }

  before(async () => {
    const containers = [fixtureContainer(await t.cluster.fixtureImage())];
    const spec = { containers, terminationGracePeriodSeconds: 0 };
    await t.ns.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec });
    [proxy, kubectl, kubeconfig] = await interceptKubectl(t.cluster);
  });

  it('loses the answer to a create, which the server has carried out', async () => {
    const lost = proxy.loseAnswer({ verb: 'create', resource: 'configmaps', name: 'once' });
    const { exitCode, stderr } = await kubectl('create configmap once');
    expect(exitCode).to.equal(1);
    expect(stderr, 'the error of HTTP/2').to.include('stream error');
    expect(await lost.reached()).to.include({ title: 'POST of configmaps/once', status: 201 });
    expect((await kubectl('create configmap once')).stderr).to.include('already exists');
  });

  it('is tried again after a 429, and fails with a 409', async () => {
    proxy.refuse({ verb: 'POST' }, { status: 429 });
    proxy.refuse({ verb: 'POST' }, { status: 409 });
    expect((await kubectl('create configmap refused')).stderr).to.include('kubeproof refused this POST');
    expect(proxy.requests({ name: 'refused' }).map(({ status }) => status)).to.eql([429, 409]);
  });

  it('holds a streaming list', async () => {
    await t.ns.apply(configMap('listed'));
    const hold = proxy.holdWatch({ resource: 'configmaps' });
    const query = 'watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true';
    const watch = semver.gte(t.cluster.version, '1.34.0') ? query : 'watch=1';
    const running = kubectl(`get --raw /api/v1/namespaces/${t.ns.name}/configmaps?${watch}&timeoutSeconds=1`);
    let printed = '';
    running.stdout.on('data', (chunk) => (printed += chunk));
    await retry.untilSuccess(() => expect(proxy.events({ name: 'listed' })).to.have.length(1));
    await proxy.waitUntilQuiet({}, { quietFor: 200 });
    expect(printed).to.equal('');
    await hold.release();
    expect((await running).stdout).to.include('"name":"listed"');
  });

  it("reads names from the server's protobuf", async () => {
    const client = new ApiClient(readLogin({ kubeconfig }));
    t.defer(() => client.close());
    const asked = { path: `/api/v1/namespaces/${t.ns.name}/secrets`, accept: 'application/vnd.kubernetes.protobuf' };
    const watch = await client.stream({ ...asked, query: { watch: true } });
    watch.on('error', () => undefined).resume();
    expect(watch.headers['content-type']).to.include('protobuf');
    await client.text({ ...asked, method: 'POST', body: { metadata: { generateName: 'made-' } } });

    const { name } = (await t.ns.all('Secret').get()).metadata;
    expect(proxy.requests({ name: 'made-' }).map(({ title }) => title)).to.eql([`POST of secrets/${name}`]);
    await retry.untilSuccess(() => expect(proxy.events({ namespace: t.ns.name, name })).to.have.length(1));
  });

  it('runs exec over WebSocket and SPDY', async () => {
    await waitUntilPodsAreReady(t.ns.pods());
    for (const KUBECTL_REMOTE_COMMAND_WEBSOCKETS of ['true', 'false']) {
      const options = { input: 'there and back', env: { KUBECTL_REMOTE_COMMAND_WEBSOCKETS } };
      expect(await kubectl('exec -i web -- cat', options)).to.include({ stdout: 'there and back', exitCode: 0 });
    }
    const upgrades = proxy.requests({ resource: 'pods/exec' }).map(({ method, status }) => `${method} ${status}`);
    expect(upgrades).to.eql(['GET 101', 'POST 101']);
  });

  it('gives a command the login of its handle, and another token only its own', async () => {
    const [, asAlice, config] = await interceptKubectl(t.cluster.as({ user: 'alice' }));
    expect(readFileSync(config, 'utf8')).not.to.include('client-key');
    expect((await asAlice('get secrets')).stderr).to.include('User "alice" cannot list');
    const { stdout: token } = await kubectl('create token default');
    expect((await kubectl(`get secrets --token ${token}`)).stderr).to.include(`${t.ns.name}:default" cannot list`);
  });
});
