import { expect } from 'chai';
import { useNamespace } from 'kubeproof/mocha';
import { findUnmetNeed } from '#framework/harness/index';

describe('a NetworkPolicy', () => {
  const t = useNamespace();

  it('is found by trying to be ignored where applying one says so', async () => {
    const spec = { podSelector: {} };
    const { warnings } = await t.ns.apply({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'deny' },
      spec,
    });
    const { stdout } = await t.cluster.execOnNode(t.cluster.nodeNames[0], ['ls', '/usr/local/bin']);
    if (!stdout.includes('pod-network')) return expect(warnings).to.eql([]);

    expect(warnings.join()).to.include('enforces no NetworkPolicy');
    expect(await findUnmetNeed({ networkPolicy: true }, t.cluster)).to.include('a pod was still reached');
  });
});
