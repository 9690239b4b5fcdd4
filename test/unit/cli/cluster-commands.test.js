import { expect } from 'chai';
import { inheritanceEnv } from '#framework/launch/inherited';
import { useUsualHost } from '../../support/usual-host.js';

describe('under an exec on an existing cluster', () => {
  const host = useUsualHost();

  function inside(context, args) {
    const config = {
      clusters: [
        { name: context, cluster: { server: 'https://127.0.0.1:1', 'certificate-authority-data': btoa('ours') } },
      ],
      users: [{ name: context, user: {} }],
      contexts: [{ name: context, context: { cluster: context, user: context } }],
    };
    return host.kubeproof(args, inheritanceEnv({ kubeconfig: host.write('config', JSON.stringify(config)), context }));
  }

  it("kubeconfig prints that cluster's file, unless another is named", async () => {
    expect((await inside('staging', ['kubeconfig'])).stdout).to.equal(`${host.path('config')}\n`);
    expect((await inside('staging', ['kubeconfig', '--cluster', 'other'])).stderr).to.include('no cluster other');
  });

  it("load goes to that cluster if it is kind's", async () => {
    host.set({ clusters: ['dev'], authority: 'ours', images: ['web'] });
    await inside('kind-dev', ['load', 'web']);
    expect(
      host
        .calls('docker exec')
        .map(({ line }) => line)
        .join('\n'),
    ).to.match(/dev-control-plane ctr .*images list/);
  });

  it('load refuses any other', async () => {
    const { exitCode, stderr } = await inside('staging', ['load', 'web']);
    expect(stderr).to.include('"staging" is not a kind cluster');
    expect(exitCode).to.equal(2);
  });
});
