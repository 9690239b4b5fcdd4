import { once } from 'node:events';
import { existsSync, renameSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { useUsualHost } from '../../support/usual-host.js';

const HEADER = 'kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n';

const kubeconfig = (name) =>
  JSON.stringify({
    'current-context': name,
    clusters: [{ name, cluster: { server: 'https://127.0.0.1:1', 'certificate-authority-data': btoa('ours') } }],
    users: [{ name, user: {} }],
    contexts: [name, 'other'].map((context) => ({ name: context, context: { cluster: name, user: name } })),
  });

describe('kubeproof with bad input', function () {
  this.timeout(60_000);
  const host = useUsualHost();

  async function expectRefusal(args, cause) {
    const { exitCode, stdout, stderr } = await host.kubeproof(args);
    expect(stderr).to.match(cause).and.to.include('fix: ');
    expect(stderr).not.to.match(/^\s+at /m);
    expect({ exitCode, stdout }).to.deep.equal({ exitCode: 2, stdout: '' });
    expect([host.state().clusters, host.records()]).to.deep.equal([[], []]);
  }

  for (const [command, cause] of [
    ['run nope', /no suite "nope"[^]*cni-race/],
    ['run --nope', /unknown option '--nope'/],
    ['run --shard 3/2', /shard "3\/2"/],
    ['run --repeat 0', /whole number/],
    ['run --grep (', /Invalid regular expression/],
    ['run --kubernetes 1.12', /"1.12" is not a Kubernetes version with a pinned[^]*1\.37/],
    ['run --config absent.yaml', /absent.yaml does not exist/],
    ['run --kubeconfig absent', /absent does not exist/],
    ['run --kubeconfig a --fresh', /cannot be used with/],
    ['up --node-image a --kubernetes 1.34.3', /brings its own Kubernetes/],
    ['up --config=', /not empty/],
    ['exec -- absent', /"absent" is not a program/],
    ['load web', /has no cluster/],
  ]) {
    it(`refuses "${command}" before it calls Docker`, async () => {
      await expectRefusal(command.split(' '), cause);
      expect(host.calls()).to.deep.equal([]);
    });
  }

  it('names the line of a kind config that is not YAML', async () => {
    await expectRefusal(
      ['up', '--config', host.write('c.yaml', `${HEADER}nodes: [`)],
      /c\.yaml cannot be used.* line 3/,
    );
  });

  it("passes on kind's verdict on a config", async () => {
    host.set({ kindError: 'ERROR: failed to create cluster: field nodez not found' });
    await expectRefusal(['up', '--config', host.write('c.yaml', `${HEADER}nodez: []`)], /c\.yaml:\n.*field nodez/);
  });

  it('removes a cluster in which no pod can run', async () => {
    host.set({ probeError: 'timed out waiting for the condition' });
    await expectRefusal(['up'], /a pod could not run/);
  });

  it('says that a start timed out, and does not blame the config', async () => {
    host.set({ kindError: 'ERROR: failed to init node with kubeadm\nThe API server is not healthy after 4m0.0s' });
    await expectRefusal(['up'], /did not start in time:[^]*not healthy after[^]*fix: run it again/);
  });

  it('says at once that the pod failed', async () => {
    host.set({ probeEnding: 'StartError' });
    await expectRefusal(['up'], /ended with:\s+StartError/);
  });

  it("gives Docker's error for a version that cannot be pulled", async () => {
    host.set({ pullError: 'manifest unknown' });
    await expectRefusal(['up', '--kubernetes', '1.34.99'], /kindest\/node:v1\.34\.99 .*\n.*manifest unknown/);
  });

  it('refuses a Kubernetes that the cgroups cannot start, before it pulls, and so does doctor', async () => {
    host.set({ cgroupVersion: '1' });
    await expectRefusal(['up', '--kubernetes', '1.37'], /refuses cgroup v1/);
    expect(host.calls('docker pull')).to.deep.equal([]);
    host.write('kubeproof.config.mjs', "export default { cluster: { kubernetes: '1.35' } }");
    expect((await host.kubeproof(['doctor'])).stdout).to.match(/^fail +project .*1\.35\.8 refuses cgroup v1/m);
  });

  it('says which kind a Kubernetes needs when that cannot be fetched', async () => {
    await expectRefusal(['up', '--kubernetes', '1.37'], /1\.37\.0 needs kind 0\.32\.0 or later.*curl was not found/);
  });

  it('says so when the API server is published where this process is not', async () => {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    host.set({ kubeconfig: `    server: https://127.0.0.1:${server.address().port}\n` });
    await once(server.close(), 'close');
    await expectRefusal(['up'], /on the Docker engine's machine, and not on this one/);
  });

  it('tells a Podman user the way that works', async () => {
    renameSync(host.path('bin/docker'), host.path('bin/podman'));
    await expectRefusal(['up'], /KIND_EXPERIMENTAL_PROVIDER=podman kind create cluster/);
  });

  it('names a configured engine that does not answer, and still writes the reports', async () => {
    host.set({ engineError: 'Cannot connect to the Docker daemon' });
    await expectRefusal(['run'], /docker\.sock \(from DOCKER_HOST\) does not answer/);
    expect(existsSync(host.path('artifacts/junit.xml'))).to.equal(true);
    expect((await host.kubeproof(['doctor'])).exitCode).to.equal(2);
  });

  describe('an existing cluster', () => {
    const printContexts = [
      'node',
      '-p',
      'JSON.parse(fs.readFileSync(process.env.KUBECONFIG)).contexts.map(c => c.name).join()',
    ];

    it("is refused if it is not kind's, unless its context is named", async () => {
      const file = host.write('config', kubeconfig('production'));
      await expectRefusal(['exec', '--kubeconfig', file, 'node'], /"production".* not a kind cluster/);
      const { stdout } = await host.kubeproof(['exec', '--kubeconfig', file, '--context', 'other', ...printContexts]);
      expect(stdout).to.equal('other\n');
    });

    it("counts as kind's by its certificate authority, not by its name", async () => {
      const args = ['exec', '--kubeconfig', host.write('config', kubeconfig('kind-dev')), ...printContexts];
      host.set({ clusters: ['dev'], authority: 'theirs' });
      expect((await host.kubeproof(args)).stderr).to.include('not a kind cluster');
      host.set({ authority: 'ours' });
      expect((await host.kubeproof(args)).stdout).to.equal('kind-dev\n');
    });
  });
});
