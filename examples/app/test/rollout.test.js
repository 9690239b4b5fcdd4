import { expect, use } from 'chai';
import { isServing, record, retry, waitUntilReady } from 'kubeproof';
import { kubeproofChai } from 'kubeproof/chai';
import { useNamespace } from 'kubeproof/mocha';

use(kubeproofChai);

describe('web', () => {
  const t = useNamespace();

  async function deploy(version) {
    // Where there is no registry, kubeproof names a base image that it has built.
    const args = { BASE: process.env.KUBEPROOF_BASE_IMAGE, VERSION: version };
    const image = await t.cluster.buildImage('.', { name: 'shop/web', args });
    await waitUntilReady(await t.ns.applyFile('deploy', { images: { 'shop/web': image } }));
  }

  async function servedVersion() {
    const [{ body, error }] = await (await t.ns.probe()).call(['http://web']);
    if (error) throw new Error(error);
    return JSON.parse(body).version;
  }

  it('rolls to a new build without dropping a request', async () => {
    await deploy('one');
    expect(await retry.untilSuccess(servedVersion)).to.equal('one');
    const history = await record(t.ns.pods('app=web'));
    const traffic = await t.ns.traffic('http://web');

    await deploy('two');

    const { sent, failedBy } = await traffic.stop();
    expect(sent).to.be.above(20);
    expect(failedBy).to.deep.equal({});
    expect(await servedVersion()).to.equal('two');
    await expect(history).to.always((pods) => pods.filter(isServing).length >= 2);
  });
});
