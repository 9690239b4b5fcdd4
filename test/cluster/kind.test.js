import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { connectCluster, retry, startCluster } from 'kubeproof';
import { useNamespace } from 'kubeproof/mocha';
import { GenericContainer, Wait } from 'testcontainers';
import { packagePath, runProgram } from '#framework/os/index';

describe('a kind cluster', () => {
  const t = useNamespace({ scope: 'suite' });

  it('is the one of the surrounding command, with a private kubeconfig', async () => {
    const cluster = await startCluster();
    t.defer(() => cluster.close());
    expect(cluster.kubeconfigPath).to.equal(process.env.KUBECONFIG);
    expect(statSync(cluster.kubeconfigPath).mode & 0o777).to.equal(0o600);

    const args = [packagePath('dist/framework/cli/main.js'), 'exec', 'kubectl', 'config', 'current-context'];
    expect((await runProgram(process.execPath, args)).stdout).to.equal(`kind-${cluster.name}\n`);
  });

  it('gives access to its nodes when connected to by kubeconfig', async () => {
    const cluster = await connectCluster({ kubeconfig: process.env.KUBECONFIG });
    t.defer(() => cluster.close());
    const [node] = cluster.nodeNames;
    const result = await cluster.execOnNode(node, ['sh', '-c', 'hostname; cat >&2; exit 3'], { stdin: '$x' });
    expect(result).to.deep.equal({ stdout: `${node}\n`, stderr: '$x', exitCode: 3 });
    expect((await cluster.execOnNode('absent', ['true']).catch((error) => error)).message).to.include('no kind node');
  });

  it('loads a rebuilt image under a new reference, and its own tag follows', async () => {
    const tag = `kubeproof-test/${randomUUID()}:dev`;
    const context = mkdtempSync(join(tmpdir(), 'image-'));
    t.defer(() => rmSync(context, { recursive: true }));
    async function buildAndLoad(edition) {
      const input = `FROM scratch\nCOPY Dockerfile /\nENV EDITION=${tag}-${edition}`;
      writeFileSync(join(context, 'Dockerfile'), input);
      const id = (await runProgram('docker', ['build', '--quiet', '--tag', tag, context])).stdout.trim();
      t.defer(() => runProgram('docker', ['rmi', '--force', id]));
      return t.cluster.loadImage(tag);
    }
    const first = await buildAndLoad('first');
    expect(await t.cluster.loadImage(tag)).to.equal(first);
    const second = await buildAndLoad('second');

    for (const node of t.cluster.nodeNames) {
      const rows = (await t.cluster.execOnNode(node, ['ctr', '-n', 'k8s.io', 'images', 'list'])).stdout.split('\n');
      const digestOf = (image) => rows.find((row) => row.includes(`/${image} `)).split(/\s+/)[2];
      expect(digestOf(tag)).to.equal(digestOf(second)).and.not.to.equal(digestOf(first));
    }
  });

  it('builds an image only when something that it is made from has changed', async () => {
    const [name, base] = ['app', 'base'].map((part) => `kubeproof-test/${part}-${randomUUID()}`);
    const context = mkdtempSync(join(tmpdir(), 'image-'));
    const write = (file, text) => writeFileSync(join(context, file), text);
    const makeBase = (edition) =>
      runProgram('docker', ['build', '--tag', base, '-'], { input: `FROM scratch\nENV BASE=${edition}` });
    const onNode = (...args) =>
      t.cluster.execOnNode(t.cluster.nodeNames.at(-1), ['ctr', '-n', 'k8s.io', 'images', ...args]);
    t.defer(() => rmSync(context, { recursive: true }));
    t.defer(() => runProgram('docker', ['rmi', '--force', name, base]));
    write('Dockerfile', 'ARG BASE\nFROM ${BASE}\nCOPY . /');
    write('.dockerignore', '*.log');
    await makeBase('first');
    const build = () => t.cluster.buildImage(context, { name, args: { BASE: base } });
    const first = await build();

    write('ignored.log', 'text');
    expect((await onNode('remove', `docker.io/${first}`)).stdout).to.include(first);
    expect(await build()).to.equal(first);
    expect((await onNode('list', '--quiet')).stdout).to.include(first);

    await makeBase('second');
    expect(await build())
      .to.match(new RegExp(`^${name}:kubeproof-`))
      .and.not.to.equal(first);

    write('Dockerfile', 'FROM scratch\nCOPY absent.txt /');
    expect((await build().catch((error) => error)).message).to.match(/could not be built[^]*absent\.txt/);
  });

  it('lets pods call an attached container, which is gone once closed', async () => {
    const definition = new GenericContainer(await t.cluster.fixtureImage())
      .withEnvironment({ POD_NAME: 'beside' })
      .withWaitStrategy(Wait.forListeningPorts());
    const { container, ips, close } = await t.cluster.attach(definition);
    const hosts = t.cluster.ipFamilies.map((family) =>
      family === 'IPv6' ? `[${ips.find((ip) => ip.includes(':'))}]` : ips[0],
    );
    const probe = await t.ns.probe();
    await retry.untilSuccess(async () => {
      const calls = await probe.call(hosts.map((host) => `http://${host}:8080`));
      expect(calls.map(({ pod, error }) => pod ?? error)).to.deep.equal(hosts.map(() => 'beside'));
    });

    await close();
    const { stdout } = await runProgram('docker', ['ps', '--all', '--quiet', '--filter', `id=${container.getId()}`]);
    expect(stdout).to.equal('');
  });
});
