import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect } from 'chai';
import { findIgnoredPatches } from '#framework/kind/config';
import { completeConfig } from '#framework/kind/create';
import { planCluster, readRequest } from '#framework/kind/plan';

const HEADER = 'kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n';

describe('kind configs', () => {
  let folder;
  before(() => (folder = mkdtempSync(join(tmpdir(), 'kind-config-'))));
  after(() => rmSync(folder, { recursive: true }));

  function read(contents, options) {
    writeFileSync(join(folder, 'config.yaml'), contents);
    return readRequest({ config: join(folder, 'config.yaml'), ...options });
  }
  const plan = async (request, id = 'a') =>
    planCluster(await request, { endpoint: 'e' }, { id, reference: 'image', kubeadmPatch: 'from the image' });
  const patchesOf = async (request, version) =>
    (await completeConfig(await plan(request), version)).kubeadmConfigPatches;

  it('name the same cluster however they were saved, and another for another image', async () => {
    const text = `${HEADER}nodes:\n- role: control-plane\nkubeadmConfigPatches:\n- |\n  kind: A\n  b: c\n`;
    const windows = `\ufeff# a comment\r\n${text.replaceAll('\n', '\r\n')}`;
    const { name } = await plan(read(text));
    expect((await plan(read(windows))).name).to.equal(name);
    expect((await plan(read(Buffer.from(windows, 'utf16le')))).name).to.equal(name);
    expect((await plan(read(text), 'b')).name).not.to.equal(name);
  });

  it('keep labels as written, and get absolute mounts', async () => {
    const { config } = await read(`${HEADER}nodes:\n- labels: {tier: 1.10}\n  extraMounts: [{hostPath: data}]`);
    expect(config.nodes).to.deep.equal([{ labels: { tier: '1.10' }, extraMounts: [{ hostPath: resolve('data') }] }]);
  });

  it('may end in a document separator, and say no for false', async () => {
    const { config } = await read(`---\n${HEADER}networking: {disableDefaultCNI: no}\n---\n`);
    expect(config.networking).to.deep.equal({ disableDefaultCNI: false });
  });

  it('choose their own image unless an option does', async () => {
    const text = `${HEADER}nodes: [{role: control-plane, image: mine}]`;
    expect((await read(text)).image.nodeImage).to.equal('mine');
    const { image, config } = await read(text, { kubernetes: '1.33.4' });
    expect([image.nodeImage, config.nodes[0].image]).to.deep.equal([undefined, undefined]);
  });

  it("have their own patches applied after the tuning and the image's", async () => {
    const patches = await patchesOf(read(`${HEADER}kubeadmConfigPatches: [mine]`), '1.34.3');
    expect(patches[0]).to.include('unsafe-no-fsync');
    expect(patches.slice(-2)).to.deep.equal(['from the image', 'mine']);
  });

  it('name the back-off gate only where the kubelet has it and needs it', async () => {
    const hasGate = async (version) =>
      (await patchesOf(readRequest({}), version)).join().includes('CrashLoopBackOffMax');
    const versions = ['1.31.4', '1.32.3', '1.35.0', '1.36.1'];
    expect(await Promise.all(versions.map(hasGate))).to.deep.equal([false, true, true, false]);
  });

  it('get the same tuning from 1.36, in the form that kind converts', async () => {
    const patches = (await patchesOf(readRequest({}), '1.37.0')).join('\n');
    expect(patches)
      .to.include('unsafe-no-fsync')
      .and.include('maxContainerRestartPeriod')
      .and.not.include('apiVersion');
  });

  it('have each patch named that matches nothing', () => {
    const written = 'kind: ClusterConfiguration\napiVersion: k/v4\n---\nkind: InitConfiguration\napiVersion: k/v4';
    const config = {
      kubeadmConfigPatches: ['kind: ClusterConfiguration', 'kind: ClusterConfiguration\napiVersion: k/v3'],
      nodes: [{ kubeadmConfigPatches: ['kind: InitConfig'] }],
      kubeadmConfigPatchesJSON6902: [{ group: 'k', version: 'v4', kind: 'InitConfiguration' }],
    };
    expect(findIgnoredPatches(config, written)).to.eql([
      'a patch of ClusterConfiguration was ignored: it is for k/v3, and kind wrote k/v4',
      "a patch of InitConfig was ignored: kubeadm's config has no such part",
    ]);
  });

  it('have each patch named that kind or kubeadm drops although it matches', () => {
    const parts = ['Cluster', 'Init', 'Join', 'Kubelet'];
    const written = parts.map((part) => `kind: ${part}Configuration\napiVersion: k/v1beta4`).join('\n---\n');
    const ignored = (config) => findIgnoredPatches({ nodes: [], ...config }, written).join('\n');
    const flags = (header, extraArgs) => ({
      kubeadmConfigPatches: [`{ kind: ClusterConfiguration, ${header} apiServer: { extraArgs: ${extraArgs} } }`],
    });
    expect(ignored(flags('apiVersion: k/v1beta4,', '{ v: "4" }'))).to.include('as a list of names and values');
    expect(ignored(flags('apiVersion: k/v1beta4,', '[{ name: v, value: "4" }]'))).to.equal('');
    expect(ignored(flags('', '{ v: "4" }'))).to.equal('');

    const kubeadmConfigPatches = ['kind: JoinConfiguration', 'kind: KubeletConfiguration'];
    expect(ignored({ kubeadmConfigPatches })).to.equal('');
    expect(ignored({ nodes: [{ role: 'worker', kubeadmConfigPatches }, {}] })).to.equal(
      'a patch of KubeletConfiguration was ignored: kubeadm reads it only on the first control-plane node',
    );
    expect(ignored({ nodes: [{ kubeadmConfigPatches }] })).to.equal(
      'a patch of JoinConfiguration was ignored: kubeadm does not read it on the first control-plane node',
    );
  });

  it('keep leader election where there are several control planes', async () => {
    const several = read(`${HEADER}nodes: [{role: control-plane}, {role: control-plane}]`);
    expect((await patchesOf(several, '1.34.3')).join()).not.to.include('leader-elect');
    expect((await patchesOf(readRequest({}), '1.34.3')).join()).to.include('leader-elect');
  });

  for (const [contents, cause] of [
    ['', 'it must be a YAML mapping'],
    ['kind: Cluster', 'apiVersion'],
    [`${HEADER}---\n${HEADER}`, 'more than one'],
    [`${HEADER}nodes: 3`, 'nodes must be a list'],
    [`${HEADER}kubeadmConfigPatches: [{kind: A}]`, 'kubeadmConfigPatches[0] must be a string'],
    [`${HEADER}kind: Cluster`, 'unique'],
  ]) {
    it(`are refused with "${cause}"`, async () => {
      const error = await read(contents).catch((thrown) => thrown);
      expect(error.name).to.equal('SetupError');
      expect(error.message).to.include(cause).and.to.include('config.yaml');
    });
  }
});
