import { rmSync } from 'node:fs';
import { expect } from 'chai';
import { FakeCluster, Refusal } from '../../support/fake-cluster.js';
import { useUsualHost } from '../../support/usual-host.js';

describe('kubeproof doctor', function () {
  this.timeout(60_000);
  const host = useUsualHost();
  const choose = (cluster) => host.write('kubeproof.config.mjs', `export default ${JSON.stringify({ cluster })}`);

  async function expectRow(row, exitCode = 2) {
    const result = await host.kubeproof(['doctor']);
    expect(result.stdout).to.match(row);
    expect(result.exitCode, result.stdout).to.equal(exitCode);
  }

  // The recording kubectl and helm state no version.
  beforeEach(() => {
    for (const name of ['kubectl', 'helm']) host.write(`bin/${name}`, '#!/bin/sh\necho v1.0.0');
  });

  it('passes a usual host, and warns of an image that it cannot find', async () => {
    await expectRow(/^(?![^]*project)ok +engine +Docker 28/, 0);
    host.set({ pullError: 'no such host' });
    await expectRow(/^warn +project +kindest\/node:v1\.34\.3@.*no such host/m, 0);
  });

  it('fails where kind could not be fetched', async () => {
    rmSync(host.path('bin/kind'));
    await expectRow(/^fail +kind +kind cannot be fetched without curl/m);
  });

  it("fails for Podman under Docker's name, and for a rootless engine that kind refuses", async () => {
    host.set({ security: 'rootless', cgroupVersion: '1' });
    await expectRow(/^fail +engine +kind runs on rootless Docker only with cgroup v2/m);
    host.set({ dockerVersion: 'podman version 5.4.2' });
    await expectRow(/^fail +engine +docker here is podman[^]*--context kind-kind/m);
  });

  it('judges a named node image by its own Kubernetes', async () => {
    choose({ nodeImage: 'mine:v1.35.0' });
    host.set({ images: ['mine:v1.35.0'], cgroupVersion: '1' });
    await expectRow(/^fail +project .*1\.35\.0 refuses cgroup v1/m);
  });

  it('asks an existing cluster, and needs no engine for it', async () => {
    const fake = await FakeCluster.start();
    try {
      choose({ kubeconfig: fake.kubeconfig, context: fake.context });
      rmSync(host.path('bin/docker'));
      fake.intercept = ({ response }) => Boolean(response.end('{}'));
      await expectRow(/^ok +cache/m, 0);
      fake.intercept = () => Promise.reject(new Refusal(401, 'Unauthorized'));
      await expectRow(/^fail +project .*Unauthorized/m);
    } finally {
      fake.close();
    }
  });
});
