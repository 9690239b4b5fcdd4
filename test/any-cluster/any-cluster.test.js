// The kind cluster plays one that is not kind's: its kubeconfig is renamed, so nothing leads from it to the nodes.
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { connectCluster, fixtureContainer, waitUntil, waitUntilReady } from 'kubeproof';
import { useCluster } from 'kubeproof/mocha';
import { intercept } from 'kubeproof/races';
import { create as createTar } from 'tar';
import { packagePath, runProgram } from '#framework/os/index';
import { startEchoController } from '../support/echo-controller.js';
import { docker, startRegistry } from './registry.js';

describe("a cluster that is not kind's", function () {
  this.timeout(600_000);
  const t = useCluster();
  const context = 'elsewhere';
  let folder, kubeconfig, registry, pullSecret, fixtureImage;

  const kubeproof = (args, env) =>
    runProgram(process.execPath, [packagePath('dist/framework/cli/main.js'), ...args], { env, check: false });

  async function connect(options) {
    const cluster = await connectCluster({ kubeconfig, context, ...options });
    t.defer(() => cluster.close());
    expect(cluster.provider).to.equal(undefined);
    return cluster;
  }

  const podOf = (image) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web', labels: { app: 'web' } },
    spec: { containers: [{ ...fixtureContainer(image), imagePullPolicy: 'Always' }] },
  });

  /** There is no arm64 base image offline. This image has only the architecture, which is all that a list reads. */
  async function loadArm64StandIn(tag) {
    const file = (name) => join(folder, name);
    await createTar({ cwd: folder, file: file('layer.tar') }, ['registry.yaml']);
    const digest = createHash('sha256')
      .update(readFileSync(file('layer.tar')))
      .digest('hex');
    const rootfs = { type: 'layers', diff_ids: [`sha256:${digest}`] };
    writeFileSync(file('image.json'), JSON.stringify({ os: 'linux', architecture: 'arm64', config: {}, rootfs }));
    writeFileSync(
      file('manifest.json'),
      JSON.stringify([{ Config: 'image.json', RepoTags: [tag], Layers: ['layer.tar'] }]),
    );
    await createTar({ cwd: folder, file: file('image.tar') }, ['manifest.json', 'image.json', 'layer.tar']);
    await docker('load', '--input', file('image.tar'));
    return t.defer(() => docker('rmi', tag));
  }

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), 'kubeproof-any-'));
    t.defer(() => rmSync(folder, { recursive: true }));
    kubeconfig = join(folder, 'kubeconfig');
    const renamed = readFileSync(t.cluster.kubeconfigPath, 'utf8').replaceAll(`kind-${t.cluster.name}`, context);
    writeFileSync(kubeconfig, renamed, { mode: 0o600 });
    registry = await startRegistry(t, folder);
    pullSecret = join(registry.dockerConfig, 'config.json');
    process.env.DOCKER_CONFIG = registry.dockerConfig;
    t.defer(() => delete process.env.DOCKER_CONFIG);

    const standIn = await loadArm64StandIn(`${(await kubeproof(['fixture'])).stdout.trim()}-arm64`);
    const pushed = await kubeproof(['fixture', '--registry', registry.prefix, '--arch', 'amd64,arm64']);
    await standIn.close();
    expect(pushed.exitCode, pushed.stderr).to.equal(0);
    fixtureImage = pushed.stdout.trim();
  });

  it('gets one fixture image for nodes of two architectures', async () => {
    const path = `team/kubeproof-fixture/manifests/${fixtureImage.split(':').at(-1)}`;
    const { manifests } = await registry.read(path, 'application/vnd.docker.distribution.manifest.list.v2+json');
    expect(manifests.map(({ platform }) => platform.architecture)).to.have.members(['amd64', 'arm64']);
  });

  it('cannot pull from the registry without the pull secret', async () => {
    const ns = await (await connect({ fixtureImage })).createNamespace();
    await ns.apply(podOf(fixtureImage));
    const isRefused = ({ status }) => /authoriz/i.test(status.containerStatuses?.[0].state.waiting?.message ?? '');
    await waitUntil(ns.pods(), (pods) => pods.some(isRefused));
  });

  it('runs a local image and the probe from the registry', async () => {
    const cluster = await connect({ registry: registry.prefix, pullSecret });
    const local = (await kubeproof(['fixture'])).stdout.trim();
    const image = await cluster.loadImage(local);
    expect(image.startsWith(`${registry.prefix}/`), image).to.equal(true);
    expect(await docker('images', '--quiet', image), 'the tag that was pushed').to.equal('');

    const ns = await cluster.createNamespace();
    const spec = { selector: { app: 'web' }, ports: [{ port: 80, targetPort: 8080 }] };
    const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec };
    await waitUntilReady(await ns.apply([podOf(image), service]));
    const traffic = await ns.traffic('http://web');
    expect(await (await ns.probe()).call(['http://web'])).to.have.nested.property('[0].pod', 'web');
    expect((await traffic.stop()).answeredBy).to.have.keys('web');
  });

  it('intercepts a workload, with a relay from the registry', async () => {
    const ns = await (await connect({ fixtureImage, pullSecret })).createNamespace();
    const proxy = await intercept(ns.cluster, { workload: await startEchoController(ns, 'Deployment') });
    const refusal = proxy.refuse({ verb: 'create', resource: 'configmaps' });

    await ns.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', labels: { echo: 'yes' } } });

    expect(await refusal.reached()).to.include({ name: 'a-echo' });
  });

  it('runs endpoints and job-replacement with no engine, and says why it skips the rest', async () => {
    const artifacts = packagePath('artifacts/any-cluster');
    const target = ['--kubeconfig', kubeconfig, '--context', context, '--artifacts', artifacts];
    const images = ['--fixture-image', fixtureImage, '--pull-secret', pullSecret];
    const env = {
      DOCKER_HOST: `unix://${join(folder, 'no-engine.sock')}`,
      KUBEPROOF_CACHE: join(folder, 'cache'),
      KUBEPROOF_SLOW: '',
    };

    const { exitCode, stdout, stderr } = await kubeproof(
      ['run', 'endpoints', 'job-replacement', ...target, ...images],
      env,
    );

    expect(exitCode, stdout + stderr).to.equal(0);
    const { tests } = JSON.parse(readFileSync(join(artifacts, 'results.json'), 'utf8'));
    const reasons = tests
      .filter(({ status }) => status === 'skipped')
      .map(({ skipReason }) => skipReason.split(';')[0]);
    console.log(`      ${tests.length - reasons.length} cases ran`);
    expect(tests.length - reasons.length).to.be.at.least(55);
    expect([...new Set(reasons)]).to.have.members([
      'slow',
      'disturbs the whole cluster',
      'needs a container beside the nodes',
      'needs a shell on the nodes',
    ]);
  });
});
