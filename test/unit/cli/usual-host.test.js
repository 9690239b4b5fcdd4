import { chmodSync, copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { expect } from 'chai';
import { retry } from '#framework/retry/index';
import { packagePath } from '#framework/os/index';
import { useUsualHost } from '../../support/usual-host.js';

const MAIN = packagePath('dist/framework/cli/main.js');
const OFFICIAL = 'kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48';

describe('kubeproof on a host with Docker', function () {
  this.timeout(120_000);
  const host = useUsualHost();
  const creations = () => host.calls('kind create').map(({ input }) => JSON.parse(input));
  const succeed = async (args, env) => {
    const result = await host.kubeproof(args, env);
    expect(result.exitCode, result.stderr).to.equal(0);
    return result;
  };

  it('pulls the pinned image, creates a cluster with a private kubeconfig, and says last how to remove it', async () => {
    const { stdout, stderr } = await succeed(['up']);
    const [name] = host.records();
    const kubeconfig = host.path('cache/clusters', name, 'kubeconfig');

    expect(host.calls('docker pull').map(({ line }) => line)).to.deep.equal([`docker pull --quiet -- ${OFFICIAL}`]);
    expect(host.calls('kind').map(({ line }) => line)).to.deep.equal([
      `kind create cluster --name ${name} --kubeconfig ${kubeconfig} --config -`,
    ]);
    expect(creations()[0].nodes.map(({ image }) => image)).to.deep.equal([OFFICIAL, OFFICIAL]);
    expect(creations()[0].kubeadmConfigPatches.join()).not.to.include('imageRepository');
    expect(statSync(kubeconfig).mode & 0o777).to.equal(0o600);
    expect(readdirSync(host.path('home'))).to.deep.equal([]);
    expect(stdout).to.equal('');
    expect(stderr.trim().split('\n').at(-1)).to.include('kubeproof down');
    expect((await succeed(['kubeconfig'])).stdout).to.equal(`${kubeconfig}\n`);
  });

  it('uses an image that was loaded by its tag, without pulling', async () => {
    host.set({ images: ['kindest/node:v1.34.3'] });
    await succeed(['up']);
    expect(host.calls('docker pull')).to.deep.equal([]);
    expect(creations()[0].nodes[0].image).to.equal('kindest/node:v1.34.3');
  });

  it('makes one cluster for two commands started at once, and another for other inputs or another project', async () => {
    await Promise.all([succeed(['up']), succeed(['up', '--kubernetes', 'v1.34.3', '--config', 'default'])]);
    expect(creations()).to.have.length(1);
    await succeed(['up', '--config', 'ipv4']);
    await succeed(['up'], { KUBEPROOF_PROJECT: host.path('other') });
    expect(host.records()).to.have.length(3);

    await succeed(['down']);
    expect(host.state().clusters).to.have.length(1);
    await succeed(['down', '--all']);
    expect([host.state().clusters, host.records()]).to.deep.equal([[], []]);
  });

  it('proves a restarted cluster again, and replaces one that has stopped or when told to', async () => {
    const probes = () => host.calls().filter(({ line }) => line.includes('terminated.reason'));
    await succeed(['up']);
    host.set({ startedAt: 'evening' });
    await succeed(['up']);
    await succeed(['up']);
    expect([creations().length, probes().length]).to.deep.equal([1, 2]);

    host.set({
      objects: 'Namespace /default\nNamespace /mesh\nDaemonSet kube-system/kindnet\nDaemonSet kube-system/agent',
      releases: 'Helm release mesh/base\nHelm release mesh/base\nHelm release mesh/cni',
    });
    expect((await succeed(['up', '--fresh'])).stderr)
      .to.include('a fresh one was asked for')
      .and.include(':\n  Helm release: mesh/base, mesh/cni\n  Namespace: mesh\n  DaemonSet: kube-system/agent\n');
    host.set({ nodeState: 'exited' });
    expect((await succeed(['up'])).stderr)
      .to.include('control-plane is exited')
      .and.include('cannot be asked what is on it');
    expect(creations()).to.have.length(3);
  });

  it('in CI removes a cluster after its last user, unless `up` made it', async () => {
    await succeed(['exec', '--', 'node', '-e', ''], { CI: 'true' });
    expect(host.state().clusters).to.deep.equal([]);
    await succeed(['up'], { CI: 'true' });
    await succeed(['exec', '--', 'node', '-e', ''], { CI: 'true' });
    expect(host.state().clusters).to.have.length(1);
  });

  it('neither removes nor replaces a cluster that a live command uses', async () => {
    const inner = `const run = (...args) => child_process.spawnSync('node', [${JSON.stringify(MAIN)}, ...args], { stdio: 'inherit' });
      console.log(run('down').status, run('exec', '--fresh', 'node', '-e', '').status)`;
    const { stdout, stderr } = await succeed(['exec', '--', 'node', '-e', inner]);
    expect(stdout).to.equal('2 0\n');
    expect(stderr).to.include('is in use by process');
    expect(creations()).to.have.length(2);
    expect(host.state().clusters).to.deep.equal([host.calls('kind create')[0].line.split(' ')[4]]);
  });

  it('gives a command its arguments as they are, its stdout and the cluster, and exits with its status', async () => {
    const script = 'console.log(JSON.stringify([process.argv[1], process.env.KUBECONFIG])); process.exit(7)';
    const { stdout, exitCode } = await host.kubeproof(['exec', '--', 'node', '-e', script, '$HOME; *']);
    expect(exitCode).to.equal(7);
    expect(JSON.parse(stdout)).to.deep.equal([
      '$HOME; *',
      host.path('cache/clusters', host.records()[0], 'kubeconfig'),
    ]);
  });

  it("gives a nested command the outer one's cluster, whatever the config file says", async () => {
    host.write('kubeproof.config.mjs', "export default { cluster: { kubernetes: '1.33.4' } }");
    await succeed(['exec', '--kubernetes', '1.31.4', 'node', MAIN, 'exec', 'node', '-e', '']);
    expect(creations().map(({ nodes }) => nodes[0].image)).to.deep.equal(['kindest/node:v1.31.4']);
  });

  it("lets the probe tolerate a config's own taints, and no others", async () => {
    host.set({ taints: 'node-role.kubernetes.io/control-plane node.kubernetes.io/not-ready pool pool' });
    await succeed(['up']);
    const { input } = host.calls().find(({ line }) => line.endsWith('--filename=-'));
    expect(JSON.parse(input).items[1].spec.tolerations).to.deep.equal([{ key: 'pool', operator: 'Exists' }]);
  });

  it('pins DNS and the provisioner to the control plane, whatever its taints, and remembers them', async () => {
    const patches = () => host.calls().flatMap(({ line }) => /deployment\/\S+ --patch (.*)/.exec(line)?.[1] ?? []);
    host.set({ taints: 'pool' });
    await succeed(['up']);
    expect(patches()).to.have.length(2);
    for (const { nodeSelector, tolerations } of patches().map((patch) => JSON.parse(patch).spec.template.spec)) {
      expect(nodeSelector).to.have.keys('node-role.kubernetes.io/control-plane');
      expect(tolerations.map(({ key }) => key)).to.include.members(['pool', 'node-role.kubernetes.io/control-plane']);
    }
    const record = JSON.parse(readFileSync(host.path('cache/clusters', host.records()[0], 'cluster.json'), 'utf8'));
    expect(record.addOns).to.include('local-path-provisioner');

    host.set({ addOns: 'coredns' });
    await succeed(['up', '--fresh']);
    expect(patches()).to.have.length(3);
  });

  it('quotes the provisioner when the first pod does not run', async () => {
    host.set({ probeError: 'timed out waiting for the condition', provisionerLog: 'failed to create the helper pod' });
    expect((await host.kubeproof(['up'])).stderr).to.include('failed to create the helper pod');
  });

  it('fetches a newer kind for a Kubernetes that needs one, unless the one on PATH will do', async () => {
    const curl = "#!/usr/bin/env node\nrequire('node:fs').writeFileSync(process.argv.at(-2), 'not kind');";
    chmodSync(host.write('bin/curl', curl), 0o755);
    host.set({ kindVersion: '0.32.0' });
    await succeed(['up', '--kubernetes', '1.37']);
    host.set({ kindVersion: '0.31.0' });
    await succeed(['up', '--kubernetes', '1.36']);

    const { stderr } = await host.kubeproof(['up', '--kubernetes', '1.37', '--fresh']);
    expect(stderr).to.match(
      /needs kind 0\.32\.0[^]*download\/v0\.33\.0\/[^]*not the pinned[^]*put a newer kind on PATH/,
    );

    const fetched = host.path('cache/tools/kind-0.33.0/kind');
    copyFileSync(host.path('bin/kind'), fetched);
    await succeed(['up', '--kubernetes', '1.37', '--fresh']);
    expect(host.calls('kind create').at(-1).path).to.equal(fetched);
  });

  it('falls back to IPv4 where the kind network has no IPv6, unless the config asks for IPv6', async () => {
    host.set({ withoutIpv6: true });
    expect((await succeed(['up'])).stderr).to.include('IPv4 only');
    expect(creations().map(({ networking }) => networking.ipFamily)).to.deep.equal(['dual', 'ipv4']);
    await succeed(['up', '--config', 'three-node']);
    const own = host.write(
      'kind.yaml',
      'kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnetworking: { ipFamily: dual }',
    );
    expect((await host.kubeproof(['up', '--config', own])).exitCode).to.equal(2);
  });

  it('leaves no node when interrupted while kind is making one', async () => {
    host.set({ hasSlowNode: true });
    const up = host.kubeproof(['up']);
    await retry.until(() => host.calls('docker run --detach').length > 0);
    process.kill(host.calls('kind create')[0].parent, 'SIGINT');
    expect((await up).exitCode).to.equal(130);
    await retry.until(() => !host.state().hasSlowNode);
    expect([host.state().clusters, host.records()]).to.deep.equal([[], []]);
  });

  it('finds the engine through the current Docker context', async () => {
    const endpoint = `unix://${host.path('desktop.sock')}`;
    mkdirSync(host.path('home/.docker'));
    host.write('home/.docker/config.json', '{ "currentContext": "desktop" }');
    host.set({ contextEndpoint: endpoint });
    await succeed(['up'], { DOCKER_HOST: undefined });
    const record = JSON.parse(readFileSync(host.path('cache/clusters', host.records()[0], 'cluster.json'), 'utf8'));
    expect(record.engine).to.include({ endpoint, isPrivate: false });
  });

  it('runs a command that is not helm although helm cannot be had', async () => {
    // Nor is there a curl on this PATH.
    rmSync(host.path('bin/helm'));
    expect((await succeed(['exec', '--', 'node', '-e', ''])).stderr).to.include('going on without helm');
    expect((await host.kubeproof(['exec', '--', 'helm', 'version'])).exitCode).to.equal(2);
  });

  it('reports tuning that kind ignored, and explains an image of another architecture', async () => {
    host.set({ kubeadmConfig: 'kind: ClusterConfiguration\napiVersion: kubeadm.k8s.io/v1beta4', images: ['web'] });
    expect((await succeed(['up'])).stderr).to.include('a patch of ClusterConfiguration was ignored');
    host.set({ importError: 'ctr: image might be filtered out' });
    expect((await host.kubeproof(['load', 'web'])).stderr).to.match(/built for amd64[^]*--platform linux\/arm64/);
  });

  it('names a damaged record, and replaces its cluster', async () => {
    await succeed(['up']);
    const file = host.write(`cache/clusters/${host.records()[0]}/cluster.json`, '{ "version": 1 }');
    expect((await succeed(['up'])).stderr).to.include(`${file} is damaged`);
    expect(creations()).to.have.length(2);
  });

  it('replaces a kept cluster, under the same name, when a file that it mounts has changed', async () => {
    const nodes = [{ extraMounts: [{ hostPath: host.write('policy.yaml', 'None') }] }];
    const config = host.write(
      'kind.yaml',
      JSON.stringify({ kind: 'Cluster', apiVersion: 'kind.x-k8s.io/v1alpha4', nodes }),
    );
    await succeed(['up', '--config', config]);
    host.write('policy.yaml', 'Metadata');
    expect((await succeed(['up', '--config', config])).stderr).to.include(
      'policy.yaml, which its config mounts, has changed',
    );
    await succeed(['up', '--config', config]);
    expect([creations().length, host.records().length]).to.deep.equal([2, 1]);
  });

  it('runs no pod when told not to, or while the nodes wait for a cloud provider', async () => {
    host.set({ probeError: 'timed out waiting for the condition' });
    await succeed(['up', '--skip-startup-check']);
    expect((await host.kubeproof(['up'])).stderr).to.match(/in time:[^]*fix: run it again/);
    host.set({ taints: 'node.cloudprovider.kubernetes.io/uninitialized' });
    expect((await succeed(['up'])).stderr).to.include('wait for a cloud provider');
  });

  it('refuses a record of a newer format, and leaves it alone', async () => {
    await succeed(['up']);
    host.write(`cache/clusters/${host.records()[0]}/cluster.json`, '{ "version": 2 }');
    for (const args of [['up'], ['down', '--all']]) {
      const { exitCode, stderr } = await host.kubeproof(args);
      expect(exitCode).to.equal(2);
      expect(stderr).to.include('cluster.json has version 2');
    }
    expect(host.state().clusters).to.have.length(1);
  });
});
